import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

from filterd.bayes.counts import HAM, SPAM, UNIT, Counts
from filterd.bayes.textbook import LESSONS_NEEDED, NORMAL_LENGTH, Bernoulli, Multinomial
from filterd.config import ModelSettings
from filterd.verdict import probability_of

WORDS = np.arange(40, dtype=np.uint32) + (1 << 31)


def features(row):
    """A message that holds word i as often as row[i] says."""
    return WORDS[: len(row)].repeat(row)


def counts(rows, labels):
    pairs = zip(rows, labels, strict=True)
    return Counts.sum(Counts.of_lesson(features(row), label, (UNIT, UNIT)) for row, label in pairs)


def classifier(kind, **options):
    model = {"bernoulli": Bernoulli, "multinomial": Multinomial}[kind]
    return model(ModelSettings(kind=kind, **options))


def score(model, row, site, user=None):
    return model.score(features(row), site, [user or Counts()])[0]


def sample(kind, messages, seed):
    chance = np.random.default_rng(seed)
    labels = (np.arange(messages) % 3 == 0).astype(int)
    rates = np.random.default_rng(0).exponential(0.5, (2, len(WORDS)))
    rows = chance.poisson(rates[labels])
    return np.minimum(rows, 1) if kind == "bernoulli" else rows, labels


def sklearn_log_odds(kind, smoothing, rows, labels, unseen):
    prior = (np.bincount(labels) + 1) / (len(labels) + 2)
    model = {"bernoulli": BernoulliNB, "multinomial": MultinomialNB}[kind]
    joint = (
        model(alpha=smoothing, class_prior=prior).fit(rows, labels).predict_joint_log_proba(unseen)
    )
    return joint[:, SPAM] - joint[:, HAM]


def test_six_hams_and_no_spam_give_ham_a_prior_of_seven_eighths():
    site = counts([[0]] * 6, [HAM] * 6)
    assert 1 - probability_of(score(classifier("bernoulli"), [0], site).log_odds) == pytest.approx(
        7 / 8
    )


def test_a_word_that_no_ham_holds_has_a_chance_of_one_in_hams_plus_two():
    site = counts([[0]] * 6 + [[1]], [HAM] * 6 + [SPAM])
    shares = classifier("bernoulli").explain(features([1]), site, Counts())
    assert shares.site == pytest.approx([math.log((2 / 3) / (1 / (6 + 2)))])


def test_absent_words_count():
    # can, do, each, something, understand, when
    site = counts([[1, 1, 1, 0, 0, 0], [1, 0, 1, 0, 1, 0], [0, 1, 0, 1, 0, 1]], [HAM, HAM, SPAM])
    ham = 3 / 5 * 3 / 4 * 2 / 4 * (1 - 3 / 4) * 1 / 4 * 2 / 4 * (1 - 1 / 4)
    spam = 2 / 5 * 1 / 3 * 2 / 3 * (1 - 1 / 3) * 2 / 3 * 1 / 3 * (1 - 2 / 3)
    found = score(classifier("bernoulli"), [1, 1, 0, 1, 1, 0], site)
    assert found.log_odds == pytest.approx(math.log(spam / ham))


@pytest.mark.parametrize("kind", ["bernoulli", "multinomial"])
@pytest.mark.parametrize("smoothing", [1.0, 0.1])
@pytest.mark.parametrize("size", [None, 1, 12, 1000])
@pytest.mark.parametrize("own_lessons", [0, 7])
def test_scores_are_scikit_learns(kind, smoothing, size, own_lessons):
    rows, labels = sample(kind, 30, seed=1)
    own_rows, own_labels = sample(kind, own_lessons, seed=2)
    unseen, _ = sample(kind, 6, seed=3)
    frequency = rows.sum(axis=0)
    dictionary = [word for word in frequency.argsort(kind="stable")[::-1] if frequency[word]][:size]
    expected = sklearn_log_odds(
        kind,
        smoothing,
        np.vstack([rows, own_rows])[:, dictionary],
        np.concatenate([labels, own_labels]),
        unseen[:, dictionary],
    )
    model = classifier(kind, smoothing=smoothing, dictionary_size=size)
    site, user = counts(rows, labels), counts(own_rows, own_labels)
    assert [score(model, row, site, user).log_odds for row in unseen] == pytest.approx(expected)


def test_length_normalisation_is_scikit_learn_on_scaled_counts():
    rows, labels = sample("multinomial", 200, seed=1)
    unseen, _ = sample("multinomial", 6, seed=3)
    scaled = NORMAL_LENGTH * unseen / unseen.sum(axis=1, keepdims=True)
    model, site = classifier("multinomial", normalise_length=True), counts(rows, labels)
    expected = sklearn_log_odds("multinomial", 1.0, rows, labels, scaled)
    assert [score(model, row, site).log_odds for row in unseen] == pytest.approx(expected)
    assert [score(model, row * 3, site).log_odds for row in unseen] == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["bernoulli", "multinomial"])
def test_a_changed_site_is_never_scored_with_the_old_ones_sums(kind):
    rows, labels = sample(kind, 20, seed=1)
    model = classifier(kind)
    for end in 0, 5, 20, 5:
        site = counts(rows[:end], labels[:end])
        assert score(model, rows[0], site) == score(classifier(kind), rows[0], site)


def test_an_empty_model_is_undecided():
    assert score(classifier("multinomial"), [3, 1], Counts()).log_odds == 0


@pytest.mark.parametrize(("hams", "spams", "ready"), [(0, 0, True), (-1, 9, False), (9, -1, False)])
def test_nothing_is_spam_until_the_site_knows_both_classes(hams, spams, ready):
    labels = [HAM] * (LESSONS_NEEDED + hams) + [SPAM] * (LESSONS_NEEDED + spams)
    site = counts([[label] for label in labels], labels)
    assert score(classifier("bernoulli"), [1], site).caution == (0 if ready else math.inf)


ROW = st.lists(st.integers(0, 3), min_size=5, max_size=5)
LESSON_LIST = st.lists(st.tuples(ROW, st.sampled_from([HAM, SPAM])), max_size=5)


@settings(max_examples=40)
@given(st.sampled_from(["bernoulli", "multinomial"]), LESSON_LIST, LESSON_LIST, ROW)
def test_the_shares_add_up_to_the_score(kind, site_lessons, own_lessons, row):
    most = 1 if kind == "bernoulli" else 3
    site, user = (
        counts([np.minimum(row, most) for row, _ in lessons], [label for _, label in lessons])
        for lessons in (site_lessons, own_lessons)
    )
    model, row = classifier(kind), np.minimum(row, most)
    shares, found = model.explain(features(row), site, user), score(model, row, site, user)
    assert shares.base + shares.site.sum() + shares.user.sum() == pytest.approx(found.log_odds)
    assert found.log_odds - found.own == pytest.approx(score(model, row, site).log_odds)
