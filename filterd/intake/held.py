"""A message while filterd handles it: in memory if small, else in a file that has no name."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from random import getrandbits
from typing import IO

from filterd.config import Config
from filterd.message.features import PREFIX_BYTES
from filterd.message.headers import HeaderFilter, fold_guard

CHUNK_BYTES = 256 * 1024  # also the most that stays in memory


class HeldMessage:
    """Takes any amount of input without raising, because a client must be read to the end.

    After `finish`, the message is whole unless `too_big` or `disk_error` is set.
    """

    def __init__(self, config: Config) -> None:
        self.id = f"{getrandbits(48):012x}"
        self.size = 0
        self.too_big = False
        self.disk_error: OSError | None = None
        self._config = config
        self._filter = HeaderFilter(config.shadow)
        self._prefix = bytearray()
        self._pieces: list[bytes] = []
        self._file: IO[bytes] | None = None

    @property
    def prefix(self) -> bytes:
        """What scoring reads: the start of the message as delivered, below our own fields."""
        return self.fold_guard + self._prefix

    @property
    def fold_guard(self) -> bytes:
        return fold_guard(self._prefix)

    @property
    def flagged_earlier(self) -> bool:
        return self._filter.flagged_earlier

    def append(self, data: bytes) -> None:
        self.size += len(data)
        self.too_big = self.size > self._config.limits.message_bytes
        if self.too_big or self.disk_error:
            self.close()
            return
        self._extend_prefix(self._filter.feed(data))
        self._pieces.append(data)
        if self.size > CHUNK_BYTES:
            try:
                self._spill()
            except OSError as error:
                self.disk_error = error

    def finish(self) -> None:
        self._extend_prefix(self._filter.feed(b"", last=True))

    def as_received(self) -> Iterable[bytes]:
        """The message in pieces. Several readers can be at work at once."""
        return self._read(self._file) if self._file else (b"".join(self._pieces),)

    def without_our_fields(self) -> Iterable[bytes]:
        return self._filtered() if self._filter.changed else self.as_received()

    def close(self) -> None:
        self._pieces.clear()
        if self._file:
            self._file.close()

    def _extend_prefix(self, data: bytes) -> None:
        self._prefix += data[: PREFIX_BYTES - len(self._prefix)]

    def _spill(self) -> None:
        if not self._file:
            # Not the system's temporary folder, which is often memory under another name.
            folder = self._config.state_dir
            folder.mkdir(mode=0o750, parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        unwritten = memoryview(b"".join(self._pieces))
        self._pieces.clear()
        while unwritten:  # a disk that fills up takes a part without complaint
            unwritten = unwritten[self._file.write(unwritten) :]

    def _read(self, file: IO[bytes]) -> Iterator[bytes]:
        for offset in range(0, self.size, CHUNK_BYTES):
            chunk = os.pread(file.fileno(), CHUNK_BYTES, offset)
            if len(chunk) < min(CHUNK_BYTES, self.size - offset):
                raise OSError("the temporary file is shorter than what was written to it")
            yield chunk

    def _filtered(self) -> Iterator[bytes]:
        header_filter = HeaderFilter(self._config.shadow)
        yield from map(header_filter.feed, self.as_received())
        yield header_filter.feed(b"", last=True)
