"""How wrong a replay was: ranking error, ham flagged and spam missed, each with its interval."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from filterd.verdict import Label, Result

CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)

Scores = NDArray[np.float64]


class Trial(NamedTuple):
    """What a message was, and what the engine said before it was told."""

    label: Label
    log_odds: float
    result: Result
    user: str = ""

    def __str__(self) -> str:
        return f"{self.label} {self.log_odds!r} {self.result}"  # repr keeps every digit


@dataclass(frozen=True, slots=True)
class Estimate:
    """A share and its confidence interval, in percent."""

    percent: float
    low: float
    high: float

    @classmethod
    def wilson(cls, share: float, samples: float) -> Self:
        """Wilson's score interval, which stays honest for rare events and small samples."""
        spread = _Z * math.sqrt(share * (1 - share) * samples + _Z**2 / 4)
        centre, scale = share * samples + _Z**2 / 2, samples + _Z**2
        low = (centre - spread) / scale if share > 0 else 0.0
        high = (centre + spread) / scale if share < 1 else 1.0
        return cls(100 * share, 100 * low, 100 * high)


class Headline(NamedTuple):
    """A measure in words, for the terminal and the report."""

    name: str
    value: str
    interval: str
    basis: str


@dataclass(frozen=True, slots=True)
class Measures:
    """A figure is None where the stream lacks a class that it needs."""

    hams: int
    spams: int
    ranking_error: Estimate | None
    ham_flagged: Estimate | None
    spam_missed: Estimate | None  # not flagged, so unsure counts as missed
    verdicts: dict[Label, dict[Result, int]]

    @property
    def why_unranked(self) -> str:
        absent = "spam" if self.hams else "ham" if self.spams else "mail"
        return f"The stream cannot be ranked: no {absent} was scored, and ranking needs both kinds."

    def headlines(self) -> list[Headline]:
        flagged = self.verdicts[Label.HAM][Result.SPAM]
        missed = self.spams - self.verdicts[Label.SPAM][Result.SPAM]
        return [
            _headline("Ranking error", self.ranking_error, "of ham-spam pairs in the wrong order"),
            _headline("Ham flagged", self.ham_flagged, f"{flagged:,} of {self.hams:,} called spam"),
            _headline("Spam missed", self.spam_missed, f"{missed:,} of {self.spams:,} not flagged"),
        ]

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | ({} if self.ranking_error else {"note": self.why_unranked})


def _headline(name: str, estimate: Estimate | None, basis: str) -> Headline:
    if estimate is None:
        return Headline(name, "n/a", "", "nothing to measure it on")
    interval = f"{percent_text(estimate.low)} to {percent_text(estimate.high)}"
    return Headline(name, percent_text(estimate.percent), interval, basis)


def measure(trials: Iterable[Trial]) -> Measures:
    trials = list(trials)
    verdicts = {
        label: dict.fromkeys([Result.HAM, Result.UNSURE, Result.SPAM], 0) for label in Label
    }
    for trial in trials:
        verdicts[trial.label][trial.result] += 1
    ham, spam = scores_of(trials, Label.HAM), scores_of(trials, Label.SPAM)
    return Measures(
        hams=len(ham),
        spams=len(spam),
        ranking_error=ranking_error(ham, spam),
        ham_flagged=rate(verdicts[Label.HAM][Result.SPAM], len(ham)),
        spam_missed=rate(len(spam) - verdicts[Label.SPAM][Result.SPAM], len(spam)),
        verdicts=verdicts,
    )


def scores_of(trials: Iterable[Trial], label: Label) -> Scores:
    """The log-odds of one class, sorted."""
    return np.sort(np.array([trial.log_odds for trial in trials if trial.label == label], float))


def rate(count: int, total: int) -> Estimate | None:
    return Estimate.wilson(count / total, total) if total else None


def ranking_error(ham: Scores, spam: Scores) -> Estimate | None:
    """(1-ROCA)%: the share of ham-spam pairs in the wrong order; a tie is half wrong.

    Both arrays are sorted. Pairs share messages, so they are far from independent: the interval
    is that of as many independent samples as would give DeLong's variance (Biometrics 44, 1988).
    """
    if not len(ham) or not len(spam):
        return None
    wrong_by_ham, wrong_by_spam = _share_below(spam, ham), 1 - _share_below(ham, spam)
    error = float(wrong_by_ham.mean())
    samples: float = min(len(ham), len(spam))  # the worst case, for when there is no spread to see
    if samples > 1:
        variance = wrong_by_ham.var(ddof=1) / len(ham) + wrong_by_spam.var(ddof=1) / len(spam)
        if variance:
            samples = float(error * (1 - error) / variance)
    return Estimate.wilson(error, samples)


def _share_below(scores: Scores, limits: Scores) -> Scores:
    below = scores.searchsorted(limits, "left") + scores.searchsorted(limits, "right")
    return below / (2 * len(scores))


def percent_text(percent: float) -> str:
    """Three significant digits, and never an exponent."""
    return np.format_float_positional(percent, 3, fractional=False, trim="-") + "%"
