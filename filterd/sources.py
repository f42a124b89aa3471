"""Read mail from a message, an mbox, a Maildir, a folder or standard input, a message at a time.

What cannot be read comes back as Unreadable, and the reading goes on.
"""

# A Path object for each file would cost as much as reading it.
# ruff: noqa: PTH112, PTH113, PTH123

import codecs
import os
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

STDIN = "-"
MAX_MESSAGE_BYTES = 256 << 20
_CHUNK_BYTES = 64 << 10
MAILDIR_PARTS = ("cur", "new")

# RFC 4155: the sender and a date. Some writers leave the date out, and then a header follows.
_FROM_LINE = (
    rb"From (?:[^\n]{0,400}[A-Z][a-z]{2},? +(?:\w{3} +\d\d?|\d\d? \w{3} \d{4}) +\d\d?:\d\d"
    rb"[^\n]{0,80}\n|\S{0,400} {0,9}\r?\n(?=[\w-]{1,80}:))"
)
_FROM_LINE_BYTES = 1024
_MBOX_START = re.compile(rb"\s*From (?! *:)[^\n]*\n")
_MBOX_SEPARATOR = re.compile(rb"\n" + _FROM_LINE)
_QUOTED_FROM = re.compile(rb"\n>(>*From )")
# gzip, bzip2, xz, zstd and Dovecot's own forms. Learning such bytes would spoil a model.
_PACKED = (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"Dovecot-LZ4", b"CRYPTED\x03")
_TOO_LARGE = f"is over {MAX_MESSAGE_BYTES >> 20} MiB, the most that is read as one message"


class Mail(NamedTuple):
    source: str  # the path; in an mbox of several messages, PATH:NUMBER
    data: bytes


class Unreadable(NamedTuple):
    source: str
    cause: str


def read_mail(path: Path | str) -> Iterator[Mail | Unreadable]:
    """Every message at the path, in the order of their names."""
    name = os.fspath(path)
    if name == STDIN:
        yield from _read_stream(STDIN, sys.stdin.buffer)
    elif os.path.isdir(name):
        yield from _read_folder(name)
    else:
        yield from _read_file(name)


def read_message(path: str, flags: int = 0) -> Mail | Unreadable:
    """A Maildir's file: one message, whatever its lines start with. The flags are os.open's."""
    try:
        with open(os.open(path, os.O_RDONLY | flags), "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > MAX_MESSAGE_BYTES:
                return Unreadable(path, _TOO_LARGE)
            return as_mail(path, file.readall() or b"")
    except OSError as error:
        return unreadable(path, error)


def is_maildir(entries: Iterable[os.DirEntry[str]]) -> bool:
    names = {entry.name for entry in entries}
    return "cur" in names or {"new", "tmp"} <= names


def list_folder(path: str) -> list[os.DirEntry[str]]:
    with os.scandir(path) as entries:
        return sorted(entries, key=lambda entry: entry.name)


def unreadable(source: str, error: OSError) -> Unreadable:
    return Unreadable(source, error.strerror or str(error))


def _read_folder(path: str, one_message_a_file: bool = False) -> Iterator[Mail | Unreadable]:
    try:
        entries = list_folder(path)
    except OSError as error:
        yield unreadable(path, error)
        return
    maildir = is_maildir(entries)
    for entry in entries:
        if maildir:  # beside cur and new lie indexes and other mailboxes, Junk among them
            if entry.name in MAILDIR_PARTS:
                yield from _read_folder(entry.path, one_message_a_file=True)
        elif entry.name.startswith("."):
            continue
        elif entry.is_dir(follow_symlinks=False):
            yield from _read_folder(entry.path)
        elif not (entry.is_file(follow_symlinks=False) or os.path.isfile(entry)):
            yield Unreadable(entry.path, "is no plain file, and a link to a folder is not followed")
        elif one_message_a_file:
            yield read_message(entry.path)
        else:
            yield from _read_file(entry.path)


def _read_file(path: str) -> Iterator[Mail | Unreadable]:
    try:
        with open(path, "rb", buffering=8192) as file:
            yield from _read_stream(path, file)
    except OSError as error:
        yield unreadable(path, error)


def _read_stream(source: str, file: BinaryIO) -> Iterator[Mail | Unreadable]:
    head = file.read(_CHUNK_BYTES)
    rest = iter(lambda: file.read(_CHUNK_BYTES), b"") if len(head) == _CHUNK_BYTES else ()
    head = head.removeprefix(codecs.BOM_UTF8)
    if start := _MBOX_START.match(head):
        messages = _split_mbox(chain([head[start.end() - 1 :]], rest))
        first, second = next(messages), next(messages, ...)
        if second is ...:
            yield as_mail(source, first)
        else:
            for number, message in enumerate(chain([first, second], messages), 1):
                yield as_mail(f"{source}:{number}", message)
        return
    chunks, size = [head], len(head)
    for chunk in rest:
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_MESSAGE_BYTES:
            yield Unreadable(source, _TOO_LARGE)
            return
    yield as_mail(source, b"".join(chunks))


def _split_mbox(chunks: Iterable[bytes]) -> Iterator[bytes | None]:
    """The messages, with None for one that is too large.

    The buffer always starts with the line end of the current message's From line.
    """
    buffer, searched, too_large = bytearray(), 0, False
    for chunk in chunks:
        buffer += chunk
        start = 0
        while separator := _MBOX_SEPARATOR.search(buffer, max(start, searched)):
            yield None if too_large else _unquote(buffer[start : separator.start() + 1])
            start, too_large = separator.end() - 1, False
        if len(buffer) - start > MAX_MESSAGE_BYTES:
            start, too_large = len(buffer) - _FROM_LINE_BYTES, True
        del buffer[:start]
        searched = len(buffer) - _FROM_LINE_BYTES
    yield None if too_large else _unquote(buffer)


def _unquote(entry: bytearray) -> bytes:
    """Undo what the mbox added: a > before each From, and an empty line at the end."""
    padding = 2 if entry.endswith(b"\n\r\n") else 1 if entry.endswith(b"\n\n") else 0
    if b">From " in entry:
        entry = bytearray(_QUOTED_FROM.sub(rb"\n\1", entry))
    return bytes(memoryview(entry)[1 : len(entry) - padding])


def as_mail(source: str, data: bytes | None) -> Mail | Unreadable:
    if data is None:
        return Unreadable(source, _TOO_LARGE)
    if not data or data.isspace():
        return Unreadable(source, "is empty")
    if data.startswith(_PACKED):
        return Unreadable(source, "is compressed or encrypted; unpack it, or use import --doveadm")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return Unreadable(source, "is UTF-16 text; save the message as it was received")
    if b"\n" not in data and b"\r" in data:
        return Unreadable(source, "ends its lines with CR alone; save it with LF or CRLF")
    return Mail(source, data)
