"""Two things at once, each test holding one of them at its worst moment."""

import asyncio

import pytest

from filterd.engine import Report
from filterd.engine.refits import Refits
from filterd.store.reporters import Reporters, record_of
from filterd.verdict import Label, Source
from tests.mail import make_mail

ALICE, BOB = "alice@example.org", "bob@example.org"
NEWS = make_mail("newsletter", 1)


@pytest.fixture
def after(monkeypatch):
    """Runs `interruption` once, when a call whose first argument passes `when` is about to end."""

    def arrange(owner, name, interruption, when=lambda _: True):
        original = getattr(owner, name)

        async def interrupted(first, *arguments, **options):
            result = await original(first, *arguments, **options)
            if when(first):
                monkeypatch.setattr(owner, name, original)
                await interruption()
            return result

        monkeypatch.setattr(owner, name, interrupted)

    return arrange


def report(engine, user, label, message=NEWS):
    return engine.learn(user, message, label, Source.HTTP)


def is_alice(record):
    return record == record_of(ALICE)


async def test_a_report_that_loses_the_race_for_the_journal_still_reaches_the_site(
    engine, new_engine, after
):
    other = await new_engine()
    after(engine.records, "write", lambda: report(other, BOB, Label.HAM), is_alice)
    await report(engine, ALICE, Label.SPAM)
    assert await other.site() == (1, 1)


async def test_a_first_report_that_is_erased_midway_stays_out_of_the_site(
    engine, new_engine, after
):
    other = await new_engine()

    async def erase():
        assert await other.accounts.erase(ALICE)
        await engine.site()

    after(engine.records, "write", erase, is_alice)
    await report(engine, ALICE, Label.SPAM)
    assert await other.site() == (0, 0)
    assert await other.audit.check() == []


async def test_a_slow_read_does_not_put_an_older_model_in_the_cache(engine, new_engine, after):
    await report(engine, ALICE, Label.HAM, make_mail("ham", 1))
    has_read, may_answer, mail = asyncio.Event(), asyncio.Event(), []
    write = engine.records.write

    async def hold_the_answer():
        has_read.set()
        await may_answer.wait()

    async def write_once_mail_has_read(*arguments, **options):
        engine.records.write = write
        engine._cache.discard(ALICE)  # as a full cache would
        after(engine.records, "read", hold_the_answer)
        mail.append(asyncio.create_task(engine.score(NEWS, [ALICE])))
        await has_read.wait()
        return await write(*arguments, **options)

    engine.records.write = write_once_mail_has_read
    await report(engine, ALICE, Label.SPAM)
    may_answer.set()
    await mail[0]
    assert await engine.score(NEWS, [ALICE]) == await (await new_engine()).score(NEWS, [ALICE])


@pytest.mark.parametrize("label", [None, Label.HAM])
async def test_a_refit_does_not_undo_a_report_that_came_meanwhile(engine, new_engine, after, label):
    other = await new_engine()
    after(Refits, "_weigh_again", lambda: report(other, ALICE, label))
    await engine.learn_many(ALICE, [Report(NEWS, Label.SPAM)], Source.CLI)
    assert [one.label for one in await engine.accounts.lessons(ALICE)] == [label] * bool(label)
    assert await engine.audit.check() == []


async def test_expiry_spares_a_lesson_that_was_reported_anew_meanwhile(engine, after, monkeypatch):
    with monkeypatch.context() as long_ago:
        long_ago.setattr("time.time", lambda: 1e9)
        await report(engine, ALICE, Label.SPAM)
    after(Reporters, "lessons", lambda: report(engine, ALICE, Label.HAM))
    await engine.upkeep.sweep()
    assert [one.label for one in await engine.accounts.lessons(ALICE)] == [Label.HAM]
