import json

import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

from filterd.bayes.textbook import LESSONS_NEEDED
from filterd.config import Config, ModelSettings
from filterd.engine import Report, open_engine
from filterd.store.memory import MemoryRecords
from filterd.verdict import SITE, Label, Result, Source
from tests.daemon import Daemon
from tests.mail import make_mail

ALICE = "alice@example.org"


def lessons(count):
    return [Report(make_mail(label, n), label) for label in Label for n in range(count)]


def text_of(message):
    header, _, body = message.decode().partition("\r\n\r\n")
    return header.partition("Subject:")[2].partition("\r\n")[0] + " " + body


@pytest.mark.parametrize(
    ("kind", "peer"), [("bernoulli", BernoulliNB), ("multinomial", MultinomialNB)]
)
async def test_the_engine_scores_and_explains_as_scikit_learn_does(kind, peer):
    site, own = lessons(10), Report(make_mail("newsletter", 0), Label.SPAM)
    unseen = make_mail("newsletter", 1)
    taught = [*site, own, own]  # a user's lesson is in their model and in the site's
    words = CountVectorizer(token_pattern=r"\w+", ngram_range=(1, 2))
    rows = words.fit_transform(text_of(message) for message, _ in taught)
    model = peer(class_prior=[11 / 24, 13 / 24]).fit(rows, [label.value for _, label in taught])
    [[ham, spam]] = model.predict_joint_log_proba(words.transform([text_of(unseen)]))

    config = Config(model=ModelSettings(kind=kind, ngrams=2))
    async with open_engine(config, MemoryRecords()) as engine:
        await engine.learn_many(SITE, site, Source.CLI)
        await engine.learn(ALICE, *own, Source.CLI)
        [verdict] = await engine.score(unseen, [ALICE])
        explanation = await engine.explain(unseen, ALICE)
        assert await engine.audit.check() == []
    assert verdict.log_odds == pytest.approx(spam - ham)
    parts = {evidence.text: evidence.log_odds for evidence in explanation.evidence}
    assert explanation.base + sum(parts.values()) == pytest.approx(verdict.log_odds)
    assert parts["garden weekly"] > 0


@pytest.mark.parametrize("kind", ["bernoulli", "multinomial"])
async def test_a_model_that_knows_too_little_never_says_spam(kind):
    *most, last = lessons(LESSONS_NEEDED)
    unseen = make_mail("spam", 9999)
    async with open_engine(Config(model=ModelSettings(kind=kind)), MemoryRecords()) as engine:
        await engine.learn_many(SITE, most, Source.CLI)
        [early] = await engine.score(unseen, [ALICE])
        explained = await engine.explain(unseen, ALICE)
        await engine.learn(SITE, *last, Source.CLI)
        [late] = await engine.score(unseen, [ALICE])
    assert (early.result, late.result) == (Result.UNSURE, Result.SPAM)
    assert early.probability > 0.999
    assert json.loads(json.dumps(explained.as_json(5), allow_nan=False))["verdict"] == "unsure"


def test_the_daemon_scores_with_stems_that_a_command_taught(tmp_path):
    with Daemon(tmp_path, '[model]\nkind = "multinomial"\nstemmer = "english"') as daemon:
        daemon.teach_site(LESSONS_NEEDED)
        answers = [
            daemon.http("POST", f"/v1/users/{ALICE}/score", b"Subject: " + words + b"\n\n")[1]
            for words in (b"winners claiming prizes", b"reviewing budgets")
        ]
    assert [json.loads(answer)["verdict"] for answer in answers] == ["spam", "ham"]
