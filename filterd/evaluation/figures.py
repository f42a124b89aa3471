"""The report's six figures: what each one plots, and how to read it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from filterd.bayes import densities
from filterd.config import Thresholds
from filterd.evaluation import curves
from filterd.evaluation.charts import Axis, Chart
from filterd.evaluation.measures import Measures, Scores, Trial, percent_text, scores_of
from filterd.verdict import Label, log_odds_of

_CURVE_POINTS = 400
_MOST_BINS = 60
_TAIL = 0.005  # of each class may lie off each end of the axis, so that outliers do not squash it


class Figure(NamedTuple):
    title: str
    caption: str
    chart: Chart | None  # None where the caption says why there is nothing to draw
    legend: Mapping[str, str] = {}  # style: name


def figures(trials: Sequence[Trial], measures: Measures, thresholds: Thresholds) -> list[Figure]:
    scores = {label: scores_of(trials, label) for label in Label}
    return [
        _roc(scores[Label.HAM], scores[Label.SPAM], measures),
        _learning(trials),
        _calibration(trials),
        *_distributions({label: own for label, own in scores.items() if len(own)}, thresholds),
    ]


def _roc(ham: Scores, spam: Scores, measures: Measures) -> Figure:
    if not measures.ham_flagged or not measures.spam_missed:
        return Figure("ROC curve", measures.why_unranked, None)
    chart = Chart(
        Axis.rare("Ham flagged", len(ham)), Axis.rare("Spam caught", len(spam)).mirrored()
    )
    chart.area("accent", *curves.roc(ham, spam))
    flagged, caught = measures.ham_flagged.percent, 100 - measures.spam_missed.percent
    tip = f"{percent_text(flagged)} of ham flagged, {percent_text(caught)} of spam caught"
    chart.dot("ink", flagged, caught, tip)
    return Figure(
        "ROC curve",
        "What each threshold would catch, and at what cost. The axes are stretched near the "
        "perfect corner, top left.",
        chart,
        {"accent": "any threshold", "ink round": "the verdicts given"},
    )


def _learning(trials: Sequence[Trial]) -> Figure:
    points = curves.learning(trials)
    chart = Chart(
        Axis.count("Messages scored", len(trials)),
        Axis.rare("Errors so far", len(trials)),
    )
    legend = {}
    for style, name, estimates in (
        ("spam", "spam missed", {end: so_far.spam_missed for end, so_far in points.items()}),
        ("ham", "ham flagged", {end: so_far.ham_flagged for end, so_far in points.items()}),
        ("accent", "ranking error", {end: so_far.ranking_error for end, so_far in points.items()}),
    ):
        if known := {end: estimate.percent for end, estimate in estimates.items() if estimate}:
            final = known[len(trials)]
            chart.line(style, list(known), list(known.values()))
            chart.dot(style, len(trials), final, f"{name}: {percent_text(final)}")
            legend[style] = name
    caption = "Each measure from the first message to that point, so early mistakes fade slowly."
    return Figure("Learning curves", caption, chart, legend)


def _calibration(trials: Sequence[Trial]) -> Figure:
    chart = Chart(
        Axis.linear("Probability given", 0, 100, "%"), Axis.linear("Was spam", 0, 100, "%")
    )
    chart.line("guide", [0, 100], [0, 100])
    for messages, predicted, observed in curves.calibration(trials):
        chart.line("accent whisker", [predicted] * 2, [observed.low, observed.high])
        tip = f"{percent_text(observed.percent)} spam among {messages:,}"
        chart.dot("accent", predicted, observed.percent, tip)
    return Figure(
        "Calibration",
        "Messages in ten groups by their probability. Where it is honest, the bars cross the "
        "diagonal.",
        chart,
        {"accent round": "share of spam, with its interval"},
    )


def _distributions(scores: Mapping[Label, Scores], thresholds: Thresholds) -> Iterator[Figure]:
    unsure = log_odds_of(thresholds.ham), log_odds_of(thresholds.spam)
    ends = np.concatenate(
        [unsure, *(np.quantile(own, [_TAIL, 1 - _TAIL]) for own in scores.values())]
    )
    x = Axis.linear("Score (log-odds)", ends.min() - 1, ends.max() + 1)
    low, high = x.ticks[0], x.ticks[-1]
    grid, step = np.linspace(low, high, _CURVE_POINTS, retstep=True)
    legend = {label.value: label.value for label in scores} | {"unsure": "unsure band"}

    def chart_up_to(title: str, top: float, unit: str = "") -> Chart:
        chart = Chart(x, Axis.linear(title, 0, top, unit))
        chart.band("unsure", *unsure)
        return chart

    def density_chart(xs: Scores, heights: Mapping[Label, Scores]) -> Chart:
        chart = chart_up_to("Density", max(own.max() for own in heights.values()))
        for label, own in heights.items():
            chart.area(label, xs, own)
        return chart

    chart = chart_up_to("At or below", 100, "%")
    for label, own in scores.items():
        shares = 100 * densities.empirical_cdf(own, grid)
        chart.line(label, grid.repeat(2)[1:], shares.repeat(2)[:-1])
    caption = "The share of each class that scored no higher. The wider the gap, the better."
    yield Figure("Empirical CDF", caption, chart, legend)

    bins = min(_MOST_BINS, 8 + math.isqrt(sum(map(len, scores.values()))))
    bins -= bins % (len(x.ticks) - 1)  # so that every tick is an edge
    edges, width = np.linspace(low, high, bins + 1, retstep=True)
    bars = {
        label: densities.histogram_density(own, edges).repeat(2) for label, own in scores.items()
    }
    caption = f"The share of each class in each bin, divided by the bin width of {width:.3g}."
    yield Figure("Histogram density", caption, density_chart(edges.repeat(2)[1:-1], bars), legend)

    # A kernel narrower than the grid would fall between its points.
    bandwidths = {
        label: max(densities.silverman_bandwidth(own), 2 * float(step))
        for label, own in scores.items()
    }
    smooth = {
        label: densities.kernel_density(own, grid, bandwidths[label])
        for label, own in scores.items()
    }
    used = " and ".join(f"{bandwidth:.3g} for {label}" for label, bandwidth in bandwidths.items())
    caption = f"The same scores, smoothed with a Gaussian kernel of bandwidth {used}."
    yield Figure("Kernel estimate", caption, density_chart(grid, smooth), legend)
