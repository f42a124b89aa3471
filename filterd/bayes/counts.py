"""The shapes of a model: sorted arrays, which are exact, and a table, which is fast."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

# A message's 32-bit hashes, sorted. The top bit is the part: 0 for header, 1 for body.
Features = NDArray[np.uint32]
# One row a feature; the columns are HAM and SPAM; the unit is 1/UNIT of a lesson.
Pairs = NDArray[np.integer]
# One row a part with the sums of its lessons' weights, then the row LESSONS, which counts them.
Totals = NDArray[np.int64]

HAM, SPAM = 0, 1
UNIT = 256
PARTS = 2
LESSONS = PARTS
_PART_STARTS = np.array([0, 1 << 31], np.uint32)

# At 100,000 lessons, collisions cost 2 to 5% in ranking error; at 22 bits they cost 10 to 30%.
SLOT_BITS = 24
TABLE_BYTES = (1 << SLOT_BITS) * 2 * 4
_SLOT_SHIFT = 32 - SLOT_BITS
_LESSON_FEATURES = 800  # in a usual message


def part_bounds(features: Features) -> list[int]:
    """Part p is features[bounds[p] : bounds[p + 1]]."""
    return [*features.searchsorted(_PART_STARTS).tolist(), len(features)]


def no_features() -> Features:
    return np.zeros(0, np.uint32)


def no_totals() -> Totals:
    return np.zeros((PARTS + 1, 2), np.int64)


class Model(Protocol):
    @property
    def totals(self) -> Totals:
        """A new array after each change, so it also tells whether the model has changed."""

    def lookup(self, features: Features) -> Pairs:
        """A new array with the counts of each feature; zeros for one that is unknown."""


class Site(Model, Protocol):
    """A model that changes are added to, with +=."""

    @property
    def nbytes(self) -> int: ...

    def __iadd__(self, change: "Counts", /) -> "Site": ...


@dataclass(frozen=True, slots=True, eq=False)
class Counts:
    """Counts, or a change to them, as sorted distinct features with a row of values each."""

    keys: Features = field(default_factory=no_features)
    values: Pairs = field(default_factory=lambda: np.zeros((0, 2), np.int32))
    totals: Totals = field(default_factory=no_totals)

    @classmethod
    def of_lesson(cls, features: Features, column: int, weights: Sequence[int]) -> "Counts":
        """What one lesson adds. A feature that is repeated counts each time."""
        totals = no_totals()
        totals[:, column] = *weights, 1
        if not any(weights):
            return cls(totals=totals)
        values = np.zeros((len(features), 2), np.int32)
        bounds = part_bounds(features)
        for part, weight in enumerate(weights):
            values[bounds[part] : bounds[part + 1], column] = weight
        return _merge_repeats(features, values, totals)

    @classmethod
    def sum(cls, terms: Iterable["Counts"]) -> "Counts":
        terms = list(terms) or [cls()]
        totals = reduce(np.add, [term.totals for term in terms])
        filled = [term for term in terms if len(term.keys)]
        if len(filled) <= 1:
            only = (filled or terms)[0]
            return cls(only.keys, only.values, totals)
        keys = np.concatenate([term.keys for term in filled])
        values = np.concatenate([term.values for term in filled], dtype=np.int32)
        # Sorting each key with its row number in the low bits is far quicker than argsort.
        tagged = np.empty((len(keys), 2), "<u4")
        tagged[:, 0], tagged[:, 1] = np.arange(len(keys), dtype=np.uint32), keys
        whole_rows(tagged).sort(kind="stable" if len(filled) <= 4 else None)  # it merges runs
        return _merge_repeats(tagged[:, 1], values.take(tagged[:, 0], axis=0), totals)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts.sum([self, other])

    __iadd__ = __add__

    def __neg__(self) -> "Counts":
        return Counts(self.keys, np.negative(self.values, dtype=np.int32), -self.totals)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Counts)
            and np.array_equal(self.keys, other.keys)
            and np.array_equal(self.values, other.values)
            and np.array_equal(self.totals, other.totals)
        )

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.values.nbytes

    def lookup(self, features: Features) -> Pairs:
        if not len(self.keys):
            return np.zeros((len(features), 2), np.int32)
        rows = self.keys.searchsorted(features)
        found = self.keys.take(rows, mode="clip") == features
        pairs = whole_rows(self.values).take(rows, mode="clip")
        pairs *= found
        return pairs.view(self.values.dtype).reshape(-1, 2).astype(np.int32, copy=False)

    def between(self, first: int, last: int) -> "Counts":
        """The counts of the features from first to last, without totals."""
        start = self.keys.searchsorted(np.uint32(first))
        end = self.keys.searchsorted(np.uint32(last), side="right")
        return Counts(self.keys[start:end], self.values[start:end])


@dataclass(frozen=True, slots=True)
class Layers:
    """Counts in two layers, so that a small change need not rewrite a large model."""

    base: Counts = field(default_factory=Counts)
    recent: Counts = field(default_factory=Counts)
    totals: Totals = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "totals", self.base.totals + self.recent.totals)

    def __add__(self, change: Counts) -> "Layers":
        recent = self.recent + change
        # Folding near the geometric mean of a lesson and the base makes the least work over time.
        if len(recent.keys) ** 2 > 2 * _LESSON_FEATURES * len(self.base.keys):
            return Layers(self.base + recent)
        return Layers(self.base, recent)

    @property
    def nbytes(self) -> int:
        return self.base.nbytes + self.recent.nbytes

    def lookup(self, features: Features) -> Pairs:
        pairs = self.base.lookup(features)
        return pairs + self.recent.lookup(features) if len(self.recent.keys) else pairs


class Table:
    """Counts indexed by a feature's top bits, so that a lookup costs the same at any size."""

    nbytes = TABLE_BYTES

    def __init__(self) -> None:
        self._values = np.zeros((1 << SLOT_BITS, 2), np.int32)
        self.totals = no_totals()

    def __iadd__(self, change: Counts) -> Self:
        slots = change.keys >> _SLOT_SHIFT
        for column in HAM, SPAM:
            np.add.at(self._values[:, column], slots, change.values[:, column].astype(np.int32))
        self.totals = self.totals + change.totals
        return self

    def lookup(self, features: Features) -> Pairs:
        return self._values.take(features >> _SLOT_SHIFT, axis=0)


def whole_rows(pairs: Pairs) -> NDArray[np.unsignedinteger]:
    """A view with each row as one number, as numpy is slow along so short an axis."""
    return pairs.view(f"<u{2 * pairs.itemsize}")[:, 0]


def _merge_repeats(keys: Features, values: Pairs, totals: Totals) -> Counts:
    """Add up the rows of equal keys, and drop the rows that come to nothing."""
    is_last = np.empty(len(keys), np.bool_)
    is_last[:-1], is_last[-1:] = keys[1:] != keys[:-1], True
    lasts = is_last.nonzero()[0]
    if len(lasts) < len(keys):
        # Differences of running sums, which stay exact even if those wrap round.
        running = values.cumsum(axis=0, dtype=np.int32).take(lasts, axis=0)
        keys, values = keys[lasts], running.copy()
        values[1:] -= running[:-1]
    used = (whole_rows(values) != 0).nonzero()[0]
    if len(used) < len(keys):
        keys, values = keys[used], values.take(used, axis=0)
    return Counts(np.ascontiguousarray(keys), values, totals)
