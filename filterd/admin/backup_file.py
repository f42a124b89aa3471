"""The backup's format: a line that names it, then MessagePack frames, then a checksum.

Each frame has its length in front, as four big-endian bytes. The first is a Header and the rest
are Slices. A length of zero ends them, and the SHA-256 of all that came before ends the file.
"""

import hashlib
from collections.abc import Iterator
from typing import IO, Any

from msgspec import DecodeError, Struct, msgpack

from filterd.config import Thresholds
from filterd.errors import InputError
from filterd.store.lessons import Lesson

MAGIC = b"filterd backup "
VERSION = 1
MAX_FRAME_BYTES = 256 << 20
_FIRST_LINE = MAGIC + b"%d\n" % VERSION


class Header(Struct, frozen=True):
    filterd: str  # the release that wrote it
    created: float
    store_format: dict[str, Any]


class Slice(Struct, frozen=True):
    """Some of one reporter's lessons, each with its packed features."""

    user: str
    thresholds: Thresholds | None
    lessons: list[tuple[Lesson, bytes]]


class Writer:
    def __init__(self, file: IO[bytes], header: Header) -> None:
        self._file, self._checksum = file, hashlib.sha256()
        self._write(_FIRST_LINE)
        self.add(header)

    def add(self, frame: Header | Slice) -> None:
        packed = msgpack.encode(frame)
        self._write(len(packed).to_bytes(4))
        self._write(packed)

    def finish(self) -> None:
        self._write(bytes(4))
        self._file.write(self._checksum.digest())
        self._file.flush()

    def _write(self, data: bytes) -> None:
        self._checksum.update(data)
        self._file.write(data)


class Reader:
    """Raises InputError on any damage, at the latest when `slices` comes to its end."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name = file, name
        first_line = file.readline(len(_FIRST_LINE) + 8)
        if not first_line.startswith(MAGIC):
            raise InputError(f"{name} is no filterd backup; name a file that filterd backup wrote")
        version = first_line.removeprefix(MAGIC).strip()
        if version.isdigit() and int(version) > VERSION:
            raise InputError(f"{name} has backup format {int(version)}; upgrade filterd to read it")
        self._checksum = hashlib.sha256(first_line)
        self.header: Header = self._decode(self._frame(), Header)

    def slices(self) -> Iterator[Slice]:
        while frame := self._frame():
            yield self._decode(frame, Slice)
        checksum = self._checksum.digest()
        if self._read(len(checksum)) != checksum or self._file.read(1):
            raise self._damage("fails its checksum")

    def _frame(self) -> bytes:
        length = int.from_bytes(self._read(4))
        if length > MAX_FRAME_BYTES:
            raise self._damage("is damaged")
        return self._read(length)

    def _read(self, length: int) -> bytes:
        data = self._file.read(length)
        if len(data) < length:
            raise self._damage("is cut short")
        self._checksum.update(data)
        return data

    def _decode(self, frame: bytes, kind: type) -> Any:
        try:
            return msgpack.decode(frame, type=kind)
        except (DecodeError, UnicodeDecodeError):
            raise self._damage("is damaged") from None

    def _damage(self, fault: str) -> InputError:
        return InputError(f"{self._name} {fault}; copy it again, or use another backup")
