"""Counts and features as bytes. All numbers are little-endian, and reading copies nothing."""

import numpy as np

from filterd.bayes.counts import PARTS, Counts, Features

_TOTALS_BYTES = (PARTS + 1) * 2 * 8


def pack_features(features: Features) -> bytes:
    return features.astype("<u4", copy=False).tobytes()


def unpack_features(packed: bytes) -> Features:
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
    width, start = packed[_TOTALS_BYTES], _TOTALS_BYTES + 8
    size = (len(packed) - start) // (4 + 2 * width)
    return Counts(
        np.ndarray(size, "<u4", packed, start),
        np.ndarray((size, 2), f"<i{width}", packed, start + 4 * size),
        np.ndarray((PARTS + 1, 2), "<i8", packed),
    )
