"""The one hasher: from spans of text to features, with no Python object for each word.

Stored counts are keyed by what this file computes, so none of its constants may ever change.
"""

import hashlib
import zlib
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Features = NDArray[np.uint32]
Hashes = NDArray[np.uint64]
Offsets = NDArray[np.intp]

WORD_BYTES = 16  # a longer word is hashed on its start
_PADDING = b" " * WORD_BYTES
_WINDOW = np.dtype((np.void, WORD_BYTES))
# Row n keeps the first n bytes of a window.
_MASKS = np.frombuffer(
    b"".join((b"\xff" * n).ljust(WORD_BYTES, b"\0") for n in range(WORD_BYTES + 1)), _WINDOW
)
# As arrays, which numpy takes faster than scalars.
_FIRST_HALF = np.array(0x9E3779B97F4A7C15, np.uint64)
_SECOND_HALF = np.array(0xC2B2AE3D27D4EB4F, np.uint64)
_CHAIN = np.array(0xD6E8FEB86659FD93, np.uint64)
_SPREAD = np.array(0xBF58476D1CE4E5B9, np.uint64)


class Part(IntEnum):
    """A feature's top bit."""

    HEADER = 0
    BODY = 1


class Token(NamedTuple):
    """What a feature stands for."""

    family: str
    text: str


@dataclass(frozen=True, slots=True)
class Family:
    """A kind of feature. The same text has another hash in each family."""

    name: str
    part: Part = Part.BODY
    salt: int = field(init=False)

    def __post_init__(self) -> None:
        salt = hashlib.sha256(self.name.encode()).digest()[:4]
        object.__setattr__(self, "salt", self.part << 31 | int.from_bytes(salt) >> 1)


def find_words(text: bytes) -> tuple[Offsets, Offsets]:
    """The start and length of each word. Spaces and control characters part words."""
    in_word = np.frombuffer(b" %b " % text, np.uint8) > 32
    edges = (in_word[1:] != in_word[:-1]).nonzero()[0]
    starts = edges[::2]
    return starts, edges[1::2] - starts


def hash_spans(text: bytes, starts: Offsets, lengths: Offsets) -> Hashes:
    windows = np.ndarray(len(text) + 1, _WINDOW, text + _PADDING, strides=1)
    halves = windows[starts].view("<u8") & _MASKS.take(lengths, mode="clip").view("<u8")
    halves ^= halves >> 29  # a product never carries the last bytes down, so this does
    hashes: Hashes = halves[::2] * _FIRST_HALF + halves[1::2] * _SECOND_HALF
    return hashes


def hash_strings(strings: list[bytes]) -> Hashes:
    """For a few strings that count in full, however long."""
    return np.array(list(map(zlib.crc32, strings)), np.uint64)


def chain(first: Hashes, second: Hashes) -> Hashes:
    """The hash of each first followed by its second. Chain again for longer n-grams."""
    return first * _CHAIN + second


def to_features(hashes: Hashes, salts: int | Features) -> Features:
    """A feature for each hash, in the same order, given its family's salt."""
    features: Features = (hashes * _SPREAD >> 33).astype(np.uint32)
    features ^= salts
    return features


def distinct(features: Features) -> Features:
    """Sorted and without repeats; several times as fast as np.unique at this size."""
    ordered = np.sort(features)
    is_first = np.ones(len(ordered), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
    return ordered.compress(is_first)
