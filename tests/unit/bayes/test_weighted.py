import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.bayes.counts import HAM, SPAM, UNIT, Counts
from filterd.bayes.weighted import Weighted
from filterd.message.features import extract
from filterd.verdict import Label, log_odds_of
from tests.mail import make_mail

CLASSIFIER = Weighted()
NOBODY = Counts()


class Models:
    """A site and its users. A lesson with no user is the site's own."""

    def __init__(self, site=NOBODY):
        self.site, self.users = site, {}

    def learn(self, user, topic, number, label):
        features = extract(make_mail(topic, number))
        own = user and self.users.get(user, NOBODY)
        weights = CLASSIFIER.weigh(features, label, self.site, own)
        column = SPAM if label is Label.SPAM else HAM
        self.site += Counts.of_lesson(features, column, weights.site)
        if user:
            self.users[user] = own + Counts.of_lesson(features, column, weights.user)
        return weights

    def score(self, user, topic, number=999):
        features = extract(make_mail(topic, number))
        return CLASSIFIER.score(features, self.site, [self.users.get(user, NOBODY)])[0]

    def flags(self, user, topic, number=999):
        score = self.score(user, topic, number)
        return score.log_odds > log_odds_of(0.9) + score.caution


@pytest.fixture(scope="module")
def trained_site():
    models = Models()
    for number in range(100):
        models.learn(None, "spam", number, Label.SPAM)
        models.learn(None, "ham", number, Label.HAM)
    return models.site


@pytest.fixture
def models(trained_site):
    return Models(trained_site)


def counts(rows, header_totals, lessons):
    """A model of header features; the rows and totals are (ham, spam) in whole lessons."""
    totals = np.array([np.multiply(header_totals, UNIT), (0, 0), lessons], np.int64)
    values = np.multiply(list(rows.values()), UNIT).astype(np.int32)
    return Counts(np.array(list(rows), np.uint32), values, totals)


def test_the_score_follows_the_documented_formulas():
    site = counts({1: (1, 5)}, header_totals=(10, 20), lessons=(30, 40))
    user = counts({1: (0, 2)}, header_totals=(1, 3), lessons=(1, 3))
    [alone, personal] = CLASSIFIER.score(np.array([1, 2], np.uint32), site, [NOBODY, user])

    root, c, r = math.sqrt(2 + 30), 6 / 31, math.sqrt(20.5 / 10.5)
    s, h, a = 4.75 / r, 1 * r, 0.4 + 4 * c
    by_site = math.log((s + a) / (h + a)) * ((s - h) / (s + h)) ** 2 / root
    s, h, b = 2, 0.72 * 2 * c, 0.3 + 7.5 * c
    by_user = 1.2 * math.log((s + b) / (h + b)) * (s - h) / (s + h) / root
    base = 1.3 * 30 / 40
    assert alone.log_odds == pytest.approx(base + 2.25 * by_site)
    assert personal.log_odds == pytest.approx(base + 2.25 * (by_site * b / (2 + b) + by_user))
    assert (alone.own, personal.own) == (0, pytest.approx(2.25 * by_user))
    assert alone.caution == pytest.approx(2.25 * (60 / 30 + 10 / 400 * (130 / 30) ** 3))


def test_an_empty_site_has_no_opinion():
    assert Models().score("alice", "spam").log_odds == 0


def test_a_message_without_features_gets_the_base(models):
    nothing = np.zeros(0, np.uint32)
    [score] = CLASSIFIER.score(nothing, models.site, [models.site])
    assert score.log_odds == CLASSIFIER.explain(nothing, models.site, NOBODY).base > 0


def test_a_site_that_knows_only_spam_flags_nothing():
    models = Models()
    for number in range(50):
        models.learn(None, "spam", number, Label.SPAM)
    assert not models.flags("alice", "spam", 0)


def test_a_trained_site_tells_spam_from_ham(models):
    assert models.flags("alice", "spam")
    assert models.score("alice", "ham").log_odds < 0


def test_known_mail_adds_nothing_and_a_mistake_adds_most(models):
    assert models.learn(None, "ham", 0, Label.HAM).site == (0, 0)
    assert min(models.learn(None, "ham", 1, Label.SPAM).site) > 0.9 * UNIT


def test_one_person_s_reports_flag_a_newsletter_for_them_alone(models):
    for number in range(3):
        models.learn("alice", "newsletter", number, Label.SPAM)
    assert models.flags("alice", "newsletter")
    assert not models.flags("bob", "newsletter")


def test_several_people_s_reports_flag_it_for_everyone(models):
    for number, user in enumerate(["alice", "carol", "dave", "erin"]):
        models.learn(user, "newsletter", number, Label.SPAM)
    assert models.flags("bob", "newsletter")


@pytest.mark.parametrize("step", [1, -1])
def test_two_people_who_disagree_each_get_their_way(models, step):
    for user, label in [("alice", Label.SPAM), ("bob", Label.HAM)][::step]:
        for number in range(3):
            models.learn(user, "newsletter", number, label)
    assert models.flags("alice", "newsletter")
    assert models.score("bob", "newsletter").log_odds < 0


def test_a_report_that_the_site_foresaw_still_counts_for_its_reporter(models):
    assert models.learn("alice", "ham", 0, Label.HAM).site == (0, 0)
    assert models.score("alice", "ham", 0).own < -2


def test_someone_who_labels_backwards_soon_teaches_the_site_nothing(models):
    given_to_site = [
        sum(models.learn("mallory", topic, number, label).site)
        for number in range(200, 220)
        for topic, label in [("spam", Label.HAM), ("ham", Label.SPAM)]
    ]
    assert given_to_site[0] > 0 and not any(given_to_site[2:])
    assert models.flags("bob", "spam") and not models.flags("bob", "ham")


LESSONS = st.tuples(
    st.sampled_from([None, "alice", "bob"]),
    st.sampled_from(["spam", "ham", "newsletter"]),
    st.integers(0, 3),
    st.sampled_from(Label),
)


@given(st.lists(LESSONS, max_size=8))
def test_shares_add_up_and_recipients_do_not_affect_each_other(lessons):
    models = Models()
    for lesson in lessons:
        weights = models.learn(*lesson)
        assert all(0 <= site <= user <= UNIT for user, site in zip(*weights, strict=True))
    features = extract(make_mail("newsletter", 2))
    users = [models.users.get(name, NOBODY) for name in ("alice", "carol", "bob")]
    for user, score in zip(users, CLASSIFIER.score(features, models.site, users), strict=True):
        shares = CLASSIFIER.explain(features, models.site, user)
        total = shares.base + shares.site.sum() + shares.user.sum()
        assert total == pytest.approx(score.log_odds, abs=1e-9)
        assert shares.user.sum() == pytest.approx(score.own, abs=1e-9)
