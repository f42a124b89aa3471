"""Weigh a reporter's lessons one after another, each against the models as the last left them."""

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from filterd.bayes.classifier import Classifier
from filterd.bayes.counts import LESSONS, SLOT_BITS, Features, Model, Pairs, part_bounds
from filterd.store.lessons import COLUMN, Lesson, Taught
from filterd.verdict import Label


def weighed(classifier: Classifier, taught: Taught, site: Model, user: Model | None) -> Taught:
    lesson, features = taught
    weights = classifier.weigh(features, lesson.label, site, user)
    return Taught(replace(lesson, weights=weights), features)


def features_in(lessons: Iterable[Taught]) -> Features:
    keys = np.concatenate([taught.features for taught in lessons])
    keys.sort()
    return np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])


class _Rows:
    """Where features are in the drafts. One search serves every lookup for a lesson."""

    def __init__(self, keys: Features) -> None:
        self.keys = keys
        self._last = keys, np.zeros(0, np.int32)
        # A guess by a feature's top bits is mostly right, and far quicker than a binary search.
        bits = min(len(keys).bit_length() + 2, SLOT_BITS)
        self._shift, self._guesses = 32 - bits, np.zeros(1 << bits, np.int32)
        self._guesses[keys >> self._shift] = np.arange(len(keys), dtype=np.int32)

    def of(self, features: Features) -> NDArray[np.int32]:
        if features is not self._last[0]:
            rows = self._guesses.take(features >> self._shift)
            wrong = (self.keys.take(rows) != features).nonzero()[0]
            rows[wrong] = self.keys.searchsorted(features[wrong])
            self._last = features, rows
        return self._last[1]


class _Draft:
    """A copy of a model, cut down to some features, that can be changed in place."""

    def __init__(self, model: Model, rows: _Rows) -> None:
        self._rows = rows
        self._values = model.lookup(rows.keys).astype(np.int32, copy=False)
        self.totals = model.totals.copy()

    def lookup(self, features: Features) -> Pairs:
        # Below zero where a lesson was taken out that its reporter had just forgotten.
        return np.maximum(self._values.take(self._rows.of(features), axis=0), 0)

    def add(self, features: Features, label: Label, weights: Sequence[int], sign: int) -> None:
        column = COLUMN[label]
        self.totals = self.totals.copy()
        self.totals[LESSONS, column] += sign
        if any(weights):
            rows, bounds = self._rows.of(features), part_bounds(features)
            for part, weight in enumerate(weights):
                in_part = rows[bounds[part] : bounds[part + 1]]
                np.add.at(self._values[:, column], in_part, np.int32(sign * weight))
                self.totals[part, column] += sign * weight


class Fitting:
    """`keys` holds every feature of the lessons to come. The site's own lessons have no user."""

    def __init__(
        self, classifier: Classifier, keys: Features, site: Model, user: Model | None
    ) -> None:
        rows = _Rows(keys.view())
        self._classifier = classifier
        self._site, self._user = _Draft(site, rows), _Draft(user, rows) if user else None

    def take_out(self, taught: Taught) -> None:
        self._add(*taught, sign=-1)

    def weigh(self, taught: Taught) -> Taught:
        """The lesson with its new weights. It then counts for the lessons that follow."""
        taught = weighed(self._classifier, taught, self._site, self._user)
        self._add(*taught, sign=+1)
        return taught

    def _add(self, lesson: Lesson, features: Features, sign: int) -> None:
        if lesson.weights:
            self._site.add(features, lesson.label, lesson.weights.site, sign)
            if self._user:
                self._user.add(features, lesson.label, lesson.weights.user, sign)
