"""A stream of labelled mail, and the index file that lists one: `spam|ham PATH [USER]` a line."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from filterd.address import Directory
from filterd.errors import InputError
from filterd.verdict import SITE, Label

_FORMAT = 'write "spam PATH" or "ham PATH", then the user if there is one'
_QUOTED_CHARACTERS = 200


class Arrival(NamedTuple):
    label: Label
    user: str
    read: Callable[[], bytes]  # a stream may be larger than memory


def read_index(index: Path, directory: Directory) -> list[Arrival]:
    """Every line is checked now, so that a fault in the last one wastes no replay."""
    try:
        text = index.read_text(encoding="utf-8-sig", errors="surrogateescape")
    except IsADirectoryError:
        raise InputError(f"{index}: a folder, not an index; use --spam and --ham") from None
    except OSError as error:
        raise InputError(f"{index}: {error.strerror}") from None
    if "\0" in text:
        raise InputError(f"{index}: not UTF-8 text; save it as UTF-8")
    arrivals = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line and not line.startswith("#"):
            try:
                arrivals.append(_parse(line, index.parent, directory))
            except InputError as error:
                raise InputError(f"{index}: line {number}: {error}") from None
    if not arrivals:
        raise InputError(f"{index}: lists no mail; on each line {_FORMAT}")
    return arrivals


def _parse(line: str, folder: Path, directory: Directory) -> Arrival:
    word, *rest = line.split(maxsplit=1)
    try:
        label = Label(word.lower())
    except ValueError:
        raise InputError(f"{_quote(word)} is no label; {_FORMAT}") from None
    if not rest:
        raise InputError(f"the path is missing; {_FORMAT}")
    # A path may hold spaces, so the last word is a user only where the whole names no file.
    for name, *user in rest, rest[0].rsplit(maxsplit=1):
        path = folder / name.strip('"')
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            return Arrival(label, directory.require(*user) if user else SITE, partial(_read, path))
    raise InputError(f"there is no file {_quote(name)}; paths are relative to the index")


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _quote(text: str) -> str:
    return repr(text[:_QUOTED_CHARACTERS])
