"""The note in a store of how its lessons were made. Lessons made otherwise cannot be mixed in."""

import time
from typing import Any

import msgspec

from filterd.config import ModelSettings
from filterd.errors import ConfigError
from filterd.store.journal import Position, Snapshot, new_version

VERSION = 1

Format = dict[str, Any]


def format_of(settings: ModelSettings) -> Format:
    return {"version": VERSION, "model": msgspec.json.decode(msgspec.json.encode(settings))}


def require_format(stored: bytes | None, wanted: Format) -> None:
    try:
        found = msgspec.json.decode(stored or b"", type=Format)
    except (msgspec.DecodeError, UnicodeError):
        return  # a new store, or one that has lost its note
    if found["version"] != VERSION:
        raise ConfigError(
            f"the store has format {found['version']}, and this filterd reads format {VERSION}; "
            "upgrade filterd"
        )
    differences = [
        f"{name} = {msgspec.json.encode(value).decode()}"
        for name, value in found["model"].items()
        if wanted["model"].get(name) != value
    ]
    if differences:
        raise ConfigError(
            f"the store was taught under other settings; put {', '.join(differences)} back under "
            "[model], or name a new store under [store] and teach it afresh"
        )


def empty_site(store_format: Format) -> dict[str, bytes]:
    """The fields of the site's record in a new store."""
    position = Position(0, new_version(), 0)
    return {
        "format": msgspec.json.encode(store_format),
        "snapshot": msgspec.msgpack.encode(Snapshot(position, time.time())),
        "head": msgspec.msgpack.encode(position),
    }
