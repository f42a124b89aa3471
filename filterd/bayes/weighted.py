"""Naive Bayes in which a lesson weighs as much as it surprised the model.

Evidence is summed to a figure z, for the site and for the user. docs/classifier.md has the
formulas; a change to a constant needs a replay before and after, and tests/bench/habits.py.
"""

import math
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

Floats = NDArray[np.float32]

# The site's evidence. Counts are in 1/UNIT of a lesson.
SITE_PRIOR, SITE_PRIOR_IF_COMMON = 0.4 * UNIT, 4 * UNIT
ONE_VOICE = 0.25 * UNIT  # taken off each spam count: one person's report flags nothing for others
LEAST_SPAM_KEPT = 0.05
CLASS_PRIOR = 0.5 * UNIT
SHORT_MESSAGE = 30  # added to the number of features, so that a few cannot be decisive

# A user's evidence.
USER_PRIOR, USER_PRIOR_IF_COMMON = 0.3 * UNIT, 7.5 * UNIT
UNREPORTED_HAM = 0.72  # assumed for each spam beyond their hams, as people hardly report ham
USER_GAIN = 1.2

# A lesson's weight.
MARGIN = 0.75  # learning goes on until z is this far on the right side
OWN_PART = 1 / 3  # how much of a part's weight comes from its own z, and not the message's
OWN_MODEL = 0.3  # the weight of a report that only the site's model could foresee
LEAST_WEIGHT = 0.01
# The site's share of a user's lesson rises with the site's own belief in the label, as a logistic
# curve: its floor, slope and midpoint. Spam that the site would not flag stays within ONE_VOICE.
SHARE_CURVES = {Label.SPAM: (0.25, 4, 0.5), Label.HAM: (0.05, 2, -0.5)}
DISTRUST = 400  # how fast the share falls once the user's model contradicts the site's

# From z to a verdict. Reports are mostly mistakes, and no fair sample to calibrate these on.
SLOPE, OFFSET = 2.25, 1.3
OFFSET_LESSONS = 10  # of the rarer class, at which half of the offset applies
CAUTION_HAMS = 60  # with this many hams, spam needs a z that is higher by 1
LOPSIDED_HAMS, LOPSIDED_SPAMS = 130, 400  # and by 1 more with these hams and so many more spams

_TINY = 1e-6  # makes 0/0 come to 0


class Weighted:
    def __init__(self) -> None:
        self._last: _SiteReading | None = None

    def new_site(self) -> Table:
        return Table()

    def score(self, features: Features, site: Model, users: Sequence[Model]) -> list[Score]:
        reading = self._read(features, site)
        shared, caution = _base(site) + SLOPE * _sum(reading.evidence), _caution(site)
        scores = [Score(shared, 0.0, caution)] * len(users)
        taught = [index for index, user in enumerate(users) if any(user.totals.tolist()[LESSONS])]
        if taught:
            own = reading.of_users([users[index] for index in taught])
            sums = zip(taught, _sums(own.evidence), _sums(own.overruled), strict=True)
            for index, said, overruled in sums:
                scores[index] = Score(shared + SLOPE * (said - overruled), SLOPE * said, caution)
        return scores

    def explain(self, features: Features, site: Model, user: Model) -> Shares:
        reading = self._read(features, site)
        own = reading.of_users([user])
        by_site = reading.evidence.astype(np.float64) - own.overruled[0]
        return Shares(_base(site), SLOPE * by_site, SLOPE * own.evidence[0].astype(np.float64))

    def weigh(self, features: Features, label: Label, site: Model, user: Model | None) -> Weights:
        reading = self._read(features, site)
        sign = 1 if label is Label.SPAM else -1
        if user is None:
            units = _in_units(_surprises(sign, reading.sums_by_part(reading.evidence)))
            return Weights(units, units)
        own = reading.of_users([user])
        together = reading.evidence + own.evidence[0] - own.overruled[0]
        weights = _surprises(sign, reading.sums_by_part(together))
        least = OWN_MODEL * _surprise(sign, _sum(own.evidence[0]))
        belief = sign * _sum(reading.evidence)
        share = _share(label, belief, agreement=_sum(own.leaning()[0] * reading.evidence))
        return Weights(
            user=_in_units([max(weight, least) for weight in weights]),
            site=_in_units(weights, share),
        )

    def _read(self, features: Features, site: Model) -> "_SiteReading":
        """A report is scored and then weighed, so the last reading is kept while it is true."""
        last = self._last
        if not (last and last.features is features and last.totals is site.totals):
            last = self._last = _SiteReading(features, site)
        return last


class _SiteReading:
    """What the site's model makes of each feature. All recipients share it."""

    def __init__(self, features: Features, site: Model) -> None:
        self.features, self.totals = features, site.totals
        self._last: _UserReadings | None = None
        self._bounds = part_bounds(features)
        self.sizes = [self._bounds[part + 1] - self._bounds[part] for part in range(PARTS)]
        by_part = [
            (
                math.sqrt((totals[SPAM] + CLASS_PRIOR) / (totals[HAM] + CLASS_PRIOR)),
                totals[SPAM] + totals[HAM] + UNIT,
                1 / math.sqrt(size + SHORT_MESSAGE),
            )
            for totals, size in zip(site.totals[:PARTS].tolist(), self.sizes, strict=True)
        ]
        balance, total, self.scale = np.array(by_part, np.float32).T.repeat(self.sizes, axis=1)
        counts = site.lookup(features).astype(np.float32)
        ham, spam = counts[:, HAM], counts[:, SPAM]
        self.commonness = (ham + spam) / total
        spam = np.maximum(spam - ONE_VOICE, spam * LEAST_SPAM_KEPT) / balance
        prior = SITE_PRIOR + SITE_PRIOR_IF_COMMON * self.commonness
        log_ratio, purity = _compare(ham * balance, spam, prior)
        self.evidence = log_ratio * purity * purity * self.scale

    def of_users(self, users: Sequence[Model]) -> "_UserReadings":
        last = self._last
        if not (last and len(users) == 1 and last.totals is users[0].totals):
            last = _UserReadings(self, users)
            self._last = last if len(users) == 1 else None
        return last

    def sums_by_part(self, evidence: Floats) -> list[float]:
        return [_sum(evidence[self._bounds[p] : self._bounds[p + 1]]) for p in range(PARTS)]


class _UserReadings:
    """What some users' models make of each feature: a row for each user."""

    def __init__(self, site: _SiteReading, users: Sequence[Model]) -> None:
        self.totals = users[0].totals
        counts = np.array([user.lookup(site.features) for user in users], np.float32)
        self._ham, self._spam = counts[..., HAM], counts[..., SPAM]
        unreported = [
            [
                UNREPORTED_HAM * max(part[SPAM] - part[HAM], 0)
                for part in user.totals[:PARTS].tolist()
            ]
            for user in users
        ]
        assumed = np.array(unreported, np.float32).repeat(site.sizes, axis=1) * site.commonness
        prior = USER_PRIOR + USER_PRIOR_IF_COMMON * site.commonness
        log_ratio, purity = _compare(self._ham + assumed, self._spam, prior)
        self.evidence = log_ratio * purity * (USER_GAIN * site.scale)
        # The better a user's reports know a feature, the less of the site's evidence stands.
        known = self._ham + self._spam
        self._known_and_prior = known + prior
        self.overruled = known / self._known_and_prior * site.evidence

    def leaning(self) -> Floats:
        """From -1, where the user's reports are sure of ham, to 1."""
        leaning: Floats = (self._spam - self._ham) / self._known_and_prior
        return leaning


def _compare(ham: Floats, spam: Floats, prior: Floats) -> tuple[Floats, Floats]:
    """Naive Bayes's log-likelihood ratio, and how far the counts are from even, from 0 to 1."""
    return np.log((spam + prior) / (ham + prior)), abs(spam - ham) / (spam + ham + _TINY)


def _surprise(sign: int, z: float) -> float:
    return probability_of(MARGIN - sign * z)


def _surprises(sign: int, z_by_part: list[float]) -> list[float]:
    """The discriminative frequency estimate (Su et al., ICML 2008): known mail adds nothing."""
    of_message = (1 - OWN_PART) * _surprise(sign, sum(z_by_part))
    return [of_message + OWN_PART * _surprise(sign, z) for z in z_by_part]


def _share(label: Label, belief: float, agreement: float) -> float:
    """Someone whose reports run against the site's teaches their own model, and nobody else's."""
    floor, slope, midpoint = SHARE_CURVES[label]
    share = floor + (1 - floor) * probability_of(slope * (belief - midpoint))
    return share * math.exp(DISTRUST * min(agreement, 0))


def _in_units(weights: list[float], share: float = 1) -> tuple[int, ...]:
    return tuple(round(UNIT * share * one) if one >= LEAST_WEIGHT else 0 for one in weights)


def _base(site: Model) -> float:
    """A site that lacks either class has no reason to lean, so an empty one reads 0."""
    rarer: int = min(site.totals[LESSONS].tolist())
    return OFFSET * rarer / (rarer + OFFSET_LESSONS)


def _caution(site: Model) -> float:
    """Ham of a kind that the site has not met looks like spam, the more so the more spam it has."""
    lessons: list[int] = site.totals[LESSONS].tolist()
    hams = max(lessons[HAM], 1)
    lopsided = min(max(lessons[SPAM] - hams, 0) / LOPSIDED_SPAMS, 1)
    return SLOPE * (CAUTION_HAMS / hams + lopsided * (LOPSIDED_HAMS / hams) ** 3)


def _sum(evidence: Floats) -> float:
    return float(np.add.reduce(evidence, dtype=np.float64))


def _sums(evidence: Floats) -> list[float]:
    sums: list[float] = np.add.reduce(evidence, axis=1, dtype=np.float64).tolist()
    return sums
