"""Naive Bayes as the textbooks give it: every lesson counts as 1, and counts are smoothed.

The dictionary is the site's words, or its most frequent ones. Other words are ignored.
A user's counts are added to the site's.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from filterd.bayes.classifier import Score, Shares, Weights
from filterd.bayes.counts import (
    HAM,
    LESSONS,
    PARTS,
    SPAM,
    UNIT,
    Counts,
    Features,
    Layers,
    Model,
    Pairs,
)
from filterd.config import ModelSettings
from filterd.verdict import Label

# On little mail the log-odds run into the hundreds and are often wrong, so no margin is safe:
# nothing is spam until the site knows this many messages of each class.
LESSONS_NEEDED = 200
# With normalise_length, every message is scored as if it had this many words.
NORMAL_LENGTH = 20

Floats = NDArray[np.float64]


class Dictionary:
    """The words that count, and the sums over all of them that every score needs."""

    def __init__(self, site: Counts, size: int | None) -> None:
        self.site = site
        self.words = site if size is None or size >= len(site.keys) else _most_frequent(site, size)

    def __len__(self) -> int:
        return len(self.words.keys)

    def shared_with(self, user: Counts) -> tuple[Pairs, Pairs]:
        """The site's counts and the user's, for the user's words that are in the dictionary."""
        site_counts = self.words.lookup(user.keys)
        known = site_counts.any(axis=1)
        return site_counts[known], user.values[known]

    @cached_property
    def occurrences(self) -> Floats:
        """For each class, the sum of all the counts."""
        return np.array([self.words.values[:, column].sum() / UNIT for column in (HAM, SPAM)])

    @cached_property
    def spectrum(self) -> list[NDArray[np.intp]]:
        """For each class, how many words are in 0, 1, 2... of its messages."""
        return [np.bincount(self.words.values[:, column] // UNIT) for column in (HAM, SPAM)]


def _most_frequent(site: Counts, size: int) -> Counts:
    frequency = np.add(site.values[:, HAM], site.values[:, SPAM], dtype=np.int64) // UNIT
    rank = frequency << 32 | site.keys  # the hash breaks ties, so that every worker agrees
    rows = np.sort(rank.argpartition(-size)[-size:])
    return Counts(site.keys[rows], site.values[rows], site.totals)


class Terms(NamedTuple):
    base: float
    words: Floats  # one for each feature of the message

    @property
    def log_odds(self) -> float:
        return self.base + float(self.words.sum())


class Textbook(ABC):
    """What the two models share. They need exact counts, so the site is never a Table."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._latest = Dictionary(Counts(), None)

    def new_site(self) -> Counts:
        return Counts()

    def score(self, features: Features, site: Model, users: Sequence[Model]) -> list[Score]:
        caution = 0.0 if site.totals[LESSONS].min() >= LESSONS_NEEDED else math.inf
        alone = self._terms(features, site, Counts()).log_odds
        scores = []
        for user in users:
            log_odds = self._terms(features, site, user).log_odds if user.totals.any() else alone
            scores.append(Score(log_odds, log_odds - alone, caution))
        return scores

    def explain(self, features: Features, site: Model, user: Model) -> Shares:
        alone, together = self._terms(features, site, Counts()), self._terms(features, site, user)
        return Shares(together.base, alone.words, together.words - alone.words)

    def weigh(self, features: Features, label: Label, site: Model, user: Model | None) -> Weights:
        return Weights(user=(UNIT,) * PARTS, site=(UNIT,) * PARTS)

    def _terms(self, features: Features, site: Model, user: Model) -> Terms:
        dictionary = self._latest
        if dictionary.site is not site:  # Counts never change, so the same object has the same sums
            dictionary = self._latest = Dictionary(
                cast(Counts, site), self._settings.dictionary_size
            )
        messages = site.totals[LESSONS] + user.totals[LESSONS]
        prior = math.log((messages[SPAM] + 1) / (messages[HAM] + 1))
        site_counts = dictionary.words.lookup(features)
        known = site_counts.any(axis=1)
        words = np.zeros(len(features))
        if not len(dictionary):
            return Terms(prior, words)
        own = user.base + user.recent if isinstance(user, Layers) else cast(Counts, user)
        counts = (site_counts / UNIT + own.lookup(features) / UNIT)[known]
        absent, words[known] = self._evidence(counts, len(features), dictionary, own)
        return Terms(prior + absent, words)

    @abstractmethod
    def _evidence(self, counts: Floats, length: int, dictionary: Dictionary, user: Counts) -> Terms:
        """What the words that a message lacks say together, and what each known word says."""


class Bernoulli(Textbook):
    """A message is the set of dictionary words that it holds, and the set that it lacks."""

    def _evidence(self, counts: Floats, length: int, dictionary: Dictionary, user: Counts) -> Terms:
        smoothing = self._settings.smoothing
        messages = dictionary.site.totals[LESSONS] + user.totals[LESSONS]

        def log_present(counts: Floats, column: int) -> Floats:
            return np.log((counts + smoothing) / float(messages[column] + 2 * smoothing))

        def log_absent(counts: Floats, column: int) -> Floats:
            return log_present(messages[column] - counts, column)

        site_counts, user_counts = (pairs / UNIT for pairs in dictionary.shared_with(user))
        absent = []
        for column in HAM, SPAM:
            # Words with equal counts have equal terms, so the site's sum is over counts. Then the
            # user's words are corrected, and the words that are present are taken out.
            spectrum = dictionary.spectrum[column]
            before, added = site_counts[:, column], user_counts[:, column]
            absent.append(
                (spectrum * log_absent(np.arange(len(spectrum), dtype=float), column)).sum()
                + (log_absent(before + added, column) - log_absent(before, column)).sum()
                - log_absent(counts[:, column], column).sum()
            )
        present = log_present(counts[:, SPAM], SPAM) - log_present(counts[:, HAM], HAM)
        return Terms(float(absent[SPAM] - absent[HAM]), present)


class Multinomial(Textbook):
    """A message is a sequence of draws from its class's words, so every occurrence counts."""

    def _evidence(self, counts: Floats, length: int, dictionary: Dictionary, user: Counts) -> Terms:
        smoothing = self._settings.smoothing
        _, user_counts = dictionary.shared_with(user)
        occurrences = dictionary.occurrences + user_counts.sum(axis=0) / UNIT
        likelihood = np.log((counts + smoothing) / (occurrences + smoothing * len(dictionary)))
        scale = NORMAL_LENGTH / length if self._settings.normalise_length and length else 1
        return Terms(0.0, scale * (likelihood[:, SPAM] - likelihood[:, HAM]))
