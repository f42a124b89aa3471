"""The numbers behind the report's ROC curve, learning curves and calibration plot."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from filterd.bayes.densities import empirical_cdf
from filterd.evaluation.measures import Estimate, Measures, Scores, Trial, measure
from filterd.verdict import Label, probability_of

LEARNING_POINTS = 60
CALIBRATION_BINS = 10


class Bin(NamedTuple):
    messages: int
    predicted: float  # the mean probability, in percent
    observed: Estimate  # how many were spam


def roc(ham: Scores, spam: Scores) -> tuple[Scores, Scores]:
    """The percentages of ham and of spam that lie above each threshold, from none to all."""
    thresholds = np.unique(np.concatenate([ham, spam, [-np.inf]]))[::-1]
    return 100 - 100 * empirical_cdf(ham, thresholds), 100 - 100 * empirical_cdf(spam, thresholds)


def learning(trials: Sequence[Trial]) -> dict[int, Measures]:
    """The measures of the first n messages, for evenly spaced n."""
    ends = np.linspace(0, len(trials), LEARNING_POINTS + 1).round().astype(int)
    return {end: measure(trials[:end]) for end in np.unique(ends[ends > 0]).tolist()}


def calibration(trials: Sequence[Trial]) -> list[Bin]:
    """Messages grouped by their probability, in bins of equal width. Empty bins are left out."""
    probabilities = np.array([probability_of(trial.log_odds) for trial in trials])
    is_spam = np.array([trial.label == Label.SPAM for trial in trials])
    numbers = np.minimum(probabilities * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    bins = []
    for number in np.unique(numbers):
        inside = numbers == number
        messages = int(inside.sum())
        observed = Estimate.wilson(float(is_spam[inside].mean()), messages)
        bins.append(Bin(messages, 100 * float(probabilities[inside].mean()), observed))
    return bins
