"""Naive Bayes in which a lesson weighs as much as it surprised the model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from filterd.bayes.classifier import Score, Shares, Weights
from filterd.bayes.counts import (
    HAM,
    LESSONS,
    PARTS,
    SPAM,
    UNIT,
    Features,
    Model,
    Table,
    part_bounds,
)
from filterd.verdict import Label, probability_of

Floats = NDArray[np.float64]

SLOPE = 2.25
OFFSET = 1.3


class Weighted:
    def new_site(self) -> Table:
        return Table()

    def score(self, features: Features, site: Model, users: Sequence[Model]) -> list[Score]:
        reading = _Reading(features, site)
        shared = _base(site) + SLOPE * float(reading.site.sum())
        caution = SLOPE * 60 / max(int(site.totals[LESSONS, HAM]), 1)
        owns = [SLOPE * float(reading.user(user).sum()) for user in users]
        return [Score(shared + own, own, caution) for own in owns]

    def explain(self, features: Features, site: Model, user: Model) -> Shares:
        reading = _Reading(features, site)
        return Shares(_base(site), SLOPE * reading.site, SLOPE * reading.user(user))

    def weigh(
        self, features: Features, label: Label, site: Model, user: Model | None
    ) -> Weights:
        reading = _Reading(features, site)
        evidence = reading.site + reading.user(user) if user else reading.site
        parts = [float(evidence[part].sum()) for part in reading.parts]
        against = -1 if label is Label.SPAM else 1
        weights = [
            (probability_of(against * sum(parts)) + probability_of(against * z)) / 2 for z in parts
        ]
        share = 1.0
        if user:
            share = 0.5 if label is Label.HAM else min(0.5, probability_of(reading.site.sum()))
        return Weights(_in_units(weights, 1), _in_units(weights, share))


class _Reading:
    def __init__(self, features: Features, site: Model) -> None:
        self.features = features
        bounds = part_bounds(features)
        self.parts = [slice(bounds[part], bounds[part + 1]) for part in range(PARTS)]
        self.sizes = np.diff(bounds)
        self.scale = (1 / np.sqrt(self.sizes + 10)).repeat(self.sizes)
        ham, spam = site.lookup(features).T / UNIT
        totals = site.totals[:PARTS] / UNIT
        self.common = (ham + spam) / (totals.sum(axis=1) + 1).repeat(self.sizes)
        self.site = self._evidence(ham, np.maximum(spam - 0.25, spam / 20), totals, 0.5)

    def user(self, user: Model) -> Floats:
        if not user.totals.any():
            return np.zeros(len(self.features))
        ham, spam = user.lookup(self.features).T / UNIT
        totals = user.totals[:PARTS] / UNIT
        unreported = np.maximum(totals[:, SPAM] - totals[:, HAM], 0)
        totals[:, HAM] += unreported
        ham += unreported.repeat(self.sizes) * self.common
        return self._evidence(ham, spam, totals, 0.2 + 10 * self.common)

    def _evidence(self, ham: Floats, spam: Floats, totals: Floats, prior: Floats | float) -> Floats:
        ratio = np.sqrt((totals[:, SPAM] + 2) / (totals[:, HAM] + 2)).repeat(self.sizes)
        s, h = spam / ratio, ham * ratio
        evidence: Floats = np.log((s + prior) / (h + prior)) * abs(s - h) / (s + h + 1e-12)
        return evidence * self.scale


def _base(site: Model) -> float:
    known = int(site.totals[LESSONS].min())
    return OFFSET * known / (known + 10)


def _in_units(weights: list[float], share: float) -> tuple[int, ...]:
    return tuple(round(weight * share * UNIT) if weight >= 0.01 else 0 for weight in weights)
