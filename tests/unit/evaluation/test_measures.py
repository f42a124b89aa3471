import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from filterd.evaluation import curves
from filterd.evaluation.measures import Trial, measure, percent_text, ranking_error, rate
from filterd.verdict import Label, Result, log_odds_of

SCORES = st.lists(st.integers(-4, 4), min_size=1, max_size=12).map(lambda some: np.sort(some) * 1.0)


@settings(max_examples=40)
@given(SCORES, SCORES)
def test_ranking_error_is_the_area_above_the_roc_curve(ham, spam):
    area = roc_auc_score([0] * len(ham) + [1] * len(spam), [*ham, *spam])
    found = ranking_error(ham, spam)
    assert found.percent == pytest.approx(100 - 100 * area)
    assert 0 <= found.low <= found.percent <= found.high <= 100
    flagged, caught = curves.roc(ham, spam)
    assert np.trapezoid(caught, flagged) == pytest.approx(10_000 * area)


def test_the_interval_holds_the_true_ranking_error_about_as_often_as_it_says():
    chance, truth = np.random.default_rng(1), 100 * stats.norm.cdf(-2.5 / 2**0.5)
    found = [
        ranking_error(np.sort(chance.normal(0, 1, 400)), np.sort(chance.normal(2.5, 1, 200)))
        for _ in range(500)
    ]
    assert 0.92 < np.mean([one.low <= truth <= one.high for one in found]) < 0.98


def test_a_perfect_small_sample_does_not_claim_perfection():
    found = ranking_error(np.arange(10.0), np.arange(10.0, 30))
    assert (found.percent, found.low, found.high) == (0, 0, rate(0, 10).high)


@pytest.mark.parametrize(("count", "total"), [(0, 10), (3, 4150), (7, 7), (1, 2)])
def test_a_rate_has_wilsons_interval(count, total):
    low, high = stats.binomtest(count, total).proportion_ci(method="wilson")
    found = rate(count, total)
    assert (found.low, found.high) == pytest.approx((100 * low, 100 * high))


def test_unsure_spam_is_missed_and_unsure_ham_is_not_flagged():
    results = Result.HAM, Result.UNSURE, Result.UNSURE, Result.SPAM
    found = measure(Trial(label, 0.0, result) for label in Label for result in results)
    assert (found.ham_flagged.percent, found.spam_missed.percent) == (25, 75)


def test_one_class_cannot_be_ranked():
    found = measure([Trial(Label.HAM, 1.0, Result.SPAM)]).as_json()
    assert found["ranking_error"] is found["spam_missed"] is None
    assert found["ham_flagged"]["percent"] == 100
    assert "cannot be ranked: no spam" in found["note"]


def test_a_written_score_loses_no_digit():
    score = float(np.nextafter(1 / 3, 1))
    label, written, result = str(Trial(Label.SPAM, score, Result.UNSURE)).split()
    assert (label, float(written), result) == ("spam", score, "unsure")


def test_calibration_compares_probability_with_the_share_of_spam():
    labels = [Label.SPAM, Label.HAM, Label.HAM, Label.HAM]
    trials = [Trial(label, log_odds_of(0.35), Result.HAM) for label in labels]
    low, high = curves.calibration([*trials, Trial(Label.SPAM, 900.0, Result.SPAM)])
    assert (low.messages, low.predicted, low.observed.percent) == pytest.approx((4, 35, 25))
    assert (high.messages, high.predicted, high.observed.percent) == (1, 100, 100)


def test_learning_measures_each_beginning_of_the_stream():
    trials = [Trial(Label.SPAM, 0.0, Result.HAM), Trial(Label.SPAM, 5.0, Result.SPAM)]
    missed = {end: so_far.spam_missed.percent for end, so_far in curves.learning(trials).items()}
    assert missed == {1: 100, 2: 50}


def test_percentages_have_three_digits_and_no_exponent():
    shown = [percent_text(value) for value in (0.0, 0.000012345, 3.14159, 100.0)]
    assert shown == ["0%", "0.0000123%", "3.14%", "100%"]
