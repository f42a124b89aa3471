"""Counts and features as bytes. All numbers are little-endian."""

from collections.abc import Callable
from struct import Struct
from typing import TypeVar

import numpy as np
from msgspec import DecodeError, msgpack

from filterd.bayes.counts import PARTS, Counts, Features, Pairs, whole_rows
from filterd.errors import DamagedModelError

_TOTALS_BYTES = (PARTS + 1) * 2 * 8
_SHAPE = Struct("<III")  # of counts: the rows, the width of a value, the rows that need more
_NARROW = {1: "u1", 2: "<i2", 4: "<i4"}
_TOP_BYTES = 256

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


def squeeze_features(features: Features) -> bytes:
    """A fifth smaller than packed, in the Elias-Fano code, which relies on their being sorted.

    The low three bytes of each; then a bitmap with a 1 for each, and a 0 where the top byte rises.
    """
    size, packed = len(features), pack_features(features)
    bitmap = np.zeros(size + _TOP_BYTES, np.bool_)
    bitmap[np.arange(size) + (features >> 24)] = True
    return np.ndarray(size, "V3", packed, strides=4).tobytes() + np.packbits(bitmap).tobytes()


def unsqueeze_features(squeezed: bytes) -> Features:
    size = max(8 * len(squeezed) - _TOP_BYTES, 0) // 25
    ones = np.unpackbits(np.frombuffer(squeezed, np.uint8)[3 * size :]).view(np.bool_).nonzero()[0]
    if len(ones) != size or len(squeezed) < _TOP_BYTES // 8:
        raise UnreadableError
    features: Features = np.ndarray(size, "<u4", squeezed, strides=3).copy()
    features.view(np.uint8)[3::4] = ones - np.arange(size)
    return features


def pack_counts(counts: Counts) -> bytes:
    """The totals, the shape, the keys, narrow values, and in full the few rows that do not fit."""
    values = counts.values.astype("<i4", copy=False)
    for narrow_type in _NARROW.values():
        narrow = values.astype(narrow_type)
        wide = (whole_rows(narrow.astype("<i4")) != whole_rows(values)).nonzero()[0]
        if len(wide) <= len(values) // 8:
            break
    shape = _SHAPE.pack(len(values), narrow.itemsize, len(wide))
    arrays = counts.keys.astype("<u4", copy=False), narrow, wide.astype("<u4"), values[wide]
    return b"".join([counts.totals.astype("<i8").tobytes(), shape, *(a.tobytes() for a in arrays)])


def unpack_counts(packed: bytes) -> Counts:
    """Copies everything, so that a cached model does not keep the bytes too."""
    keys_at = _TOTALS_BYTES + _SHAPE.size
    size, width, wide = _SHAPE.unpack(packed[_TOTALS_BYTES:keys_at].ljust(_SHAPE.size))
    rows_at = keys_at + size * (4 + 2 * width)
    if width not in _NARROW or len(packed) != rows_at + 12 * wide:
        raise UnreadableError
    narrow = np.ndarray((size, 2), _NARROW[width], packed, keys_at + 4 * size)
    values: Pairs = narrow.astype(np.int32 if width == 4 else np.int16)
    if wide:
        rows = np.ndarray(wide, "<u4", packed, rows_at)
        in_full = np.ndarray((wide, 2), "<i4", packed, rows_at + 4 * wide)
        if rows.max() >= size:
            raise UnreadableError
        if not np.array_equal(in_full.astype(np.int16), in_full):
            values = values.astype(np.int32)
        whole_rows(values)[rows] = whole_rows(in_full.astype(values.dtype))
    totals = np.ndarray((PARTS + 1, 2), "<i8", packed).copy()
    return Counts(np.ndarray(size, "<u4", packed, keys_at).copy(), values, totals)
