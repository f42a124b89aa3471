"""Mailboxes that are Maildirs on this machine.

Links inside one are passed over: an import often runs as root, and the folder is its owner's.
"""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from filterd.admin.importing.mailbox import Entry
from filterd.errors import InputError
from filterd.sources import (
    MAILDIR_PARTS,
    Mail,
    Unreadable,
    is_maildir,
    list_folder,
    read_message,
    unreadable,
)

_PLACEHOLDER = re.compile(r"\{(user|domain)\}")
_NOT_WANTED = frozenset("DT")  # the flags of a draft and of a deleted message


@dataclass(frozen=True, slots=True)
class Maildir:
    owner: str
    name: str

    def entries(self) -> Iterator[Entry | Unreadable]:
        return _entries_below(self.name, "INBOX")

    def read(self, entries: Sequence[Entry]) -> Iterator[tuple[Entry, Mail | Unreadable]]:
        for entry in entries:
            mail = read_message(entry.place, os.O_NOFOLLOW | os.O_NONBLOCK)
            if isinstance(mail, Mail) or os.access(entry.place, os.F_OK):
                yield entry, mail


def maildir_of(owner: str, path: str) -> Maildir:
    if not is_maildir(list_folder(path)):
        raise InputError(f"{path} is no Maildir; name the folder that holds cur and new")
    return Maildir(owner, str(Path(path).absolute()))


def find_maildirs(pattern: str) -> list[Maildir]:
    """The Maildirs that fit a path like /var/vmail/{domain}/{user}/Maildir."""
    pieces = _PLACEHOLDER.split(str(Path(pattern).absolute()))
    literals, names = pieces[::2], pieces[1::2]
    if "user" not in names:
        raise InputError(f"{pattern} does not say whose it is; put {{user}} in it, or add --user")
    shape = re.compile("([^/]+)".join(map(re.escape, literals)))
    maildirs = []
    for path in sorted(glob.glob("*".join(map(glob.escape, literals)))):  # noqa: PTH207
        if (match := shape.fullmatch(path)) and _may_be_maildir(path):
            parts = dict(zip(names, match.groups(), strict=True))
            user, domain = parts["user"], parts.get("domain")
            maildirs.append(
                Maildir(f"{user}@{domain}" if domain and "@" not in user else user, path)
            )
    if not maildirs:
        raise InputError(f"no Maildir fits {pattern}; check the path, and that you may read it")
    return maildirs


def _may_be_maildir(path: str) -> bool:
    try:
        return is_maildir(list_folder(path))
    except PermissionError:
        return True  # so that the import names it
    except OSError:
        return False


def _entries_below(path: str, folder: str) -> Iterator[Entry | Unreadable]:
    """Sub-folders may be dotted names beside cur (Maildir++), or folders within folders."""
    try:
        children = [child for child in list_folder(path) if child.is_dir(follow_symlinks=False)]
        for child in children:
            if child.name in MAILDIR_PARTS:
                yield from _entries_in(child.path, folder)
            elif child.name != "tmp":
                yield from _entries_below(child.path, f"{folder}/{_decode(child.name.lstrip('.'))}")
    except OSError as error:
        yield unreadable(error.filename or path, error)


def _entries_in(path: str, folder: str) -> Iterator[Entry]:
    with os.scandir(path) as files:
        for file in files:
            identity, _, flags = file.name.partition(":2,")
            if not file.name.startswith(".") and _NOT_WANTED.isdisjoint(flags):
                try:
                    if file.is_file(follow_symlinks=False):
                        yield Entry(folder, identity, file.stat().st_mtime, "S" in flags, file.path)
                except FileNotFoundError:
                    continue  # its owner has just moved it


def _decode(name: str) -> str:
    """RFC 3501 section 5.1.3: UTF-7, with & for + and a comma for /."""
    return re.sub(
        r"&([A-Za-z0-9+,]*)-",
        lambda run: (
            f"+{run[1]}-".replace(",", "/").encode().decode("utf-7", "replace") if run[1] else "&"
        ),
        name,
    )
