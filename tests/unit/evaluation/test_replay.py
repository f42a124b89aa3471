from functools import partial

import pytest

from filterd.config import Config, StoreSettings
from filterd.evaluation.replay import Feedback, replay
from filterd.evaluation.streams import Arrival
from filterd.verdict import SITE, Label, Result
from tests.mail import make_mail


def arrival(topic, number, label=None, user=SITE):
    return Arrival(Label(label or topic), user, partial(make_mail, topic, number))


def mixed(pairs):
    return [arrival(topic, number) for number in range(pairs) for topic in ("spam", "ham")]


@pytest.mark.parametrize(
    ("feedback", "expected"),
    [
        ("all", "ham/ham ham/unsure ham/spam spam/ham spam/unsure spam/spam"),
        ("errors", "ham/spam spam/ham spam/unsure"),
        ("spam-only", "spam/ham spam/unsure"),
        ("none", ""),
    ],
)
def test_what_each_kind_of_feedback_reports(feedback, expected):
    cases = [(label, result) for label in Label for result in list(Result)[:3]]
    assert [
        "/".join(case) for case in cases if Feedback(feedback).reports(*case)
    ] == expected.split()


async def test_a_message_is_scored_before_it_is_learned():
    first, again = await replay(Config(), [arrival("spam", 0)] * 2)
    assert first.log_odds == 0 < again.log_odds


async def test_without_feedback_nothing_is_learned():
    assert {trial.log_odds for trial in await replay(Config(), mixed(3), Feedback.NONE)} == {0}


async def test_warm_mail_teaches_the_site_whoever_it_was_for_and_is_not_scored():
    stream = mixed(11)
    addressed = [one._replace(user="alice@example.org") for one in stream[:20]] + stream[20:]
    spam, ham = await replay(Config(), addressed, Feedback.NONE, warm=20)
    assert ham.log_odds < 0 < spam.log_odds
    assert [spam, ham] == await replay(Config(), stream, Feedback.NONE, warm=20)


async def test_each_user_teaches_their_own_model():
    issues = [
        arrival("newsletter", number, label, user)
        for number in range(4)
        for label, user in (("spam", "alice@example.org"), ("ham", "bob@example.org"))
    ]
    *_, alice, bob = await replay(Config(), mixed(20) + issues, warm=40)
    assert bob.log_odds < 0 < alice.log_odds


async def test_the_configured_store_is_never_opened(tmp_path):
    config = Config(store=StoreSettings(url=f"sqlite://{tmp_path}/filterd.db"))
    assert await replay(config, mixed(3)) == await replay(config, mixed(3))
    assert not list(tmp_path.iterdir())
