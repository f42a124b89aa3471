"""Write every lesson and threshold to one file, and bring them back into any kind of store.

Counts are left out: they are the sum of the lessons.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import msgspec

from filterd import __version__
from filterd.admin.backup_file import MAGIC, Header, Reader, Slice, Writer
from filterd.admin.progress import Progress
from filterd.engine import Engine
from filterd.errors import ConfigError, DamagedModelError, InputError
from filterd.store.format import require_format
from filterd.store.lessons import Taught
from filterd.store.packing import pack_features, unpack_features
from filterd.verdict import SITE

STREAM = "-"
SLICE_BYTES = 8 << 20  # of features; each slice is one write to the store


@dataclass(slots=True)
class Contents:
    users: set[str] = field(default_factory=set)
    lessons: int = 0

    def add(self, piece: Slice) -> None:
        self.users |= {piece.user} - {SITE}
        self.lessons += len(piece.lessons)


async def back_up(engine: Engine, destination: str, progress: Progress) -> Contents:
    await engine.site()  # refuses a store that was taught under other settings
    users = [SITE, *sorted([name async for name in engine.accounts.names()])]
    contents = Contents()
    with _writing(destination) as file, progress("Backing up", len(users)) as advance:
        writer = Writer(file, Header(__version__, time.time(), engine.store_format))
        for user in users:
            async for piece in _slices_of(engine, user):
                writer.add(piece)
                contents.add(piece)
            advance(1)
        writer.finish()
    return contents


async def _slices_of(engine: Engine, user: str) -> AsyncIterator[Slice]:
    if not (account := await engine.accounts.show(user)):
        return
    piece, size = Slice(user, account.thresholds, []), 0
    async for lesson, features in engine.accounts.lessons_with_features(user):
        if size >= SLICE_BYTES:
            yield piece
            piece, size = Slice(user, account.thresholds, []), 0
        piece.lessons.append((lesson, pack_features(features)))
        size += features.nbytes
    yield piece


async def restore(engine: Engine, source: str, replace: bool, progress: Progress) -> Contents:
    """Nothing changes until the whole file has been read and found sound."""
    with _reading(source) as file:
        reader, contents = Reader(file, source), Contents()
        for piece in reader.slices():
            contents.add(piece)
        _require_settings(source, reader.header, engine)
        try:
            await _make_room(engine, replace, progress)
        except DamagedModelError:
            if not replace:
                raise
            await engine.audit.rebuild()  # a lesson can be taken out only of sound counts
            await _make_room(engine, replace, progress)
        file.seek(0)
        with progress("Restoring", contents.lessons) as advance:
            for piece in Reader(file, source).slices():
                lessons = [Taught(one, unpack_features(packed)) for one, packed in piece.lessons]
                await engine.accounts.restore(piece.user, lessons, piece.thresholds)
                advance(len(lessons))
    await engine.upkeep.mend()  # compacts the site, as there may be no daemon to do it
    return contents


def _require_settings(source: str, header: Header, engine: Engine) -> None:
    try:
        require_format(msgspec.json.encode(header.store_format), engine.store_format)
    except ConfigError as error:
        raise InputError(f"{source} does not fit these settings: {error}") from None


async def _make_room(engine: Engine, replace: bool, progress: Progress) -> None:
    users = [name async for name in engine.accounts.names()]
    if await engine.accounts.show(SITE):
        users.append(SITE)
    if users and not replace:
        raise InputError("the store already has lessons; add --replace to discard them")
    with progress("Erasing", len(users)) as advance:
        for user in users:
            await engine.accounts.erase(user)
            advance(1)


@contextmanager
def _writing(destination: str) -> Iterator[IO[bytes]]:
    """The file appears whole or not at all, and only its owner may read it."""
    if destination == STREAM:
        if sys.stdout.isatty():
            raise InputError("a backup is not text; name a file, or pipe it somewhere")
        yield sys.stdout.buffer
        return
    path = Path(destination).resolve()
    if path.exists() and not _is_replaceable(path):
        raise InputError(f"{destination} exists and is no backup; choose another name")
    try:
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".filterd-")
    except OSError as error:
        raise InputError(f"{path.parent}: {error.strerror}; choose another folder") from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)  # or a power cut could undo the rename
    finally:
        os.close(folder)


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return MAGIC.startswith(file.read(len(MAGIC)))


@contextmanager
def _reading(source: str) -> Iterator[IO[bytes]]:
    """The file is read twice, so a pipe is copied first."""
    with Path("/dev/stdin" if source == STREAM else source).open("rb") as file:
        if file.seekable():
            yield file
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            yield copy
