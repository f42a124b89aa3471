"""Counts and features as bytes. All numbers are little-endian, and reading copies nothing."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from msgspec import DecodeError, msgpack

from filterd.bayes.counts import PARTS, Counts, Features
from filterd.errors import DamagedModelError

_TOTALS_BYTES = (PARTS + 1) * 2 * 8


Value = TypeVar("Value")


class UnreadableError(DamagedModelError):
    def __init__(self) -> None:
        super().__init__("the store has bytes that cannot be read; run `filterd check --rebuild`")


def decoder(kind: type[Value]) -> Callable[[bytes], Value]:
    decode = msgpack.Decoder(kind).decode

    def decode_or_refuse(packed: bytes) -> Value:
        try:
            return decode(packed)
        except (DecodeError, UnicodeError):
            raise UnreadableError from None

    return decode_or_refuse


def pack_features(features: Features) -> bytes:
    return features.astype("<u4", copy=False).tobytes()


def unpack_features(packed: bytes) -> Features:
    if len(packed) % 4:
        raise UnreadableError
    return np.frombuffer(packed, "<u4")


def pack_counts(counts: Counts) -> bytes:
    """The totals, the width of a value, the keys, and the values in the narrowest width."""
    narrow = counts.values.astype("<i2")
    values = narrow if np.array_equal(narrow, counts.values) else counts.values.astype("<i4")
    return b"".join(
        [
            counts.totals.astype("<i8", copy=False).tobytes(),
            values.itemsize.to_bytes(8, "little"),
            pack_features(counts.keys),
            values.tobytes(),
        ]
    )


def unpack_counts(packed: bytes) -> Counts:
    start = _TOTALS_BYTES + 8
    width = int.from_bytes(packed[_TOTALS_BYTES:start], "little")
    size, spare = divmod(len(packed) - start, 4 + 2 * width)
    if spare or width not in (2, 4):
        raise UnreadableError
    return Counts(
        np.ndarray(size, "<u4", packed, start),
        np.ndarray((size, 2), f"<i{width}", packed, start + 4 * size),
        np.ndarray((PARTS + 1, 2), "<i8", packed),
    )
