"""Reports, and what they do to the models of every worker."""

import asyncio
import time
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filterd.config import Config, Limits, ModelSettings, StoreSettings, Thresholds
from filterd.engine import Engine, Outcome, Report, open_engine
from filterd.errors import ConfigError
from filterd.store.journal import Journal
from filterd.store.memory import MemoryRecords
from filterd.store.snapshots import compact
from filterd.verdict import SITE, Label, Result, Source
from tests.mail import make_mail

ALICE, BOB = "alice@example.org", "bob@example.org"
HAM, SPAM = Label.HAM, Label.SPAM
NEWS = make_mail("newsletter", 99)


async def report(engine, user, number, label, source=Source.HTTP, topic="newsletter"):
    return (await engine.learn(user, make_mail(topic, number), label, source)).outcome


async def teach(engine, user, label, numbers, source=Source.CLI):
    reports = (Report(make_mail(label, number), label) for number in numbers)
    return await engine.learn_many(user, reports, source)


async def teach_site(engine):
    for label in Label:
        await teach(engine, SITE, label, range(1000, 1120))


async def test_an_empty_store_is_unsure(engine):
    [verdict] = await engine.score(NEWS, [ALICE])
    assert (verdict.result, verdict.probability) == (Result.UNSURE, 0.5)


async def test_another_worker_sees_a_lesson_in_its_next_message(engine, new_engine):
    other = await new_engine()
    await teach_site(engine)
    await other.score(NEWS, [ALICE, BOB])
    for number in range(3):
        await report(engine, ALICE, number, SPAM)
        await report(engine, BOB, number, HAM)
        assert await other.score(NEWS, [ALICE, BOB]) == await engine.score(NEWS, [ALICE, BOB])
    for_alice, for_bob = await other.score(NEWS, [ALICE, BOB])
    assert (for_alice.result, for_alice.vouched) == (Result.SPAM, False)
    assert (for_bob.result, for_bob.vouched) == (Result.HAM, True)


async def test_repeating_changes_nothing_and_forgetting_is_exact(engine):
    await teach_site(engine)
    untaught = await engine.score(NEWS, [ALICE, BOB])
    assert await report(engine, ALICE, 1, HAM) is Outcome.LEARNED
    as_ham = await engine.score(NEWS, [ALICE, BOB])
    assert as_ham != untaught
    assert await report(engine, ALICE, 1, HAM) is Outcome.UNCHANGED
    assert await report(engine, ALICE, 1, SPAM) is Outcome.RELABELLED
    assert await report(engine, ALICE, 1, HAM) is Outcome.RELABELLED
    assert await engine.score(NEWS, [ALICE, BOB]) == as_ham
    assert await report(engine, ALICE, 1, None) is Outcome.FORGOTTEN
    assert await report(engine, ALICE, 1, None) is Outcome.UNCHANGED
    assert await engine.score(NEWS, [ALICE, BOB]) == untaught


async def test_an_import_never_overrules_a_person(engine):
    await report(engine, ALICE, 1, SPAM)
    await report(engine, ALICE, 2, SPAM, Source.IMPORT)
    await report(engine, ALICE, 2, SPAM)
    await report(engine, ALICE, 3, SPAM, Source.IMPORT)
    outcomes = [await report(engine, ALICE, number, HAM, Source.IMPORT) for number in (1, 2, 3)]
    assert outcomes == [Outcome.UNCHANGED, Outcome.UNCHANGED, Outcome.RELABELLED]


async def test_opposite_reports_from_several_workers_leave_one_lesson(engine, new_engine):
    workers = [engine, await new_engine(), await new_engine()]
    for number in range(8):
        await asyncio.gather(
            *(report(worker, ALICE, number, label) for worker in workers for label in Label)
        )
    assert len(await engine.accounts.lessons(ALICE)) == sum(await engine.site()) == 8
    assert await engine.audit.check() == []


async def test_a_check_is_clean_while_reports_arrive(engine, new_engine):
    other = await new_engine()

    async def keep_reporting():
        for number in range(60):
            await report(
                other, f"user{number % 7}@example.org", number % 9, [SPAM, None][number % 2]
            )

    await teach_site(engine)
    reporting = asyncio.create_task(keep_reporting())
    while not reporting.done():
        assert await engine.audit.check() == []
    await reporting


async def weights_of(engine, user):
    return {lesson.digest: lesson.weights for lesson in await engine.accounts.lessons(user)}


async def test_the_order_of_the_classes_does_not_matter(engine):
    await teach(engine, SITE, HAM, range(40))
    await teach(engine, SITE, SPAM, range(40))
    async with open_engine(Config(), MemoryRecords()) as by_single_reports:
        for label in SPAM, HAM:
            for number in range(40):
                await report(by_single_reports, SITE, number, label, topic=label)
        assert await weights_of(by_single_reports, SITE) != await weights_of(engine, SITE)
        await by_single_reports.upkeep.settle()
        assert await weights_of(by_single_reports, SITE) == await weights_of(engine, SITE)


async def test_refits_that_overlap_leave_the_weights_of_one(engine, new_engine):
    other, alone = await new_engine(), Engine(Config(), MemoryRecords())
    for label, count in (HAM, 20), (SPAM, 25):
        await teach(alone, SITE, label, range(count))
        for number in range(20):
            await report(engine, SITE, number, label, topic=label)

    refits = engine.upkeep._refits
    weigh_again = refits._weigh_again

    async def overtaken(*arguments):
        refits._weigh_again = weigh_again
        await other.upkeep._refits.settle(SITE)
        for number in range(20, 25):
            await report(other, SITE, number, SPAM, topic=SPAM)
        return await weigh_again(*arguments)

    refits._weigh_again = overtaken
    await engine.upkeep.settle()
    await other.upkeep.settle()
    assert await weights_of(engine, SITE) == await weights_of(alone, SITE)


async def test_a_batch_that_is_cut_short_counts_only_once_it_is_finished(engine):
    def cut_short():
        yield from (Report(make_mail("ham", number), HAM) for number in range(300))
        raise InterruptedError

    with pytest.raises(InterruptedError):
        await engine.learn_many(SITE, cut_short(), Source.CLI)
    assert await engine.site() == (0, 0)
    assert await engine.audit.check() == []
    await engine.upkeep.sweep()
    assert await engine.site() == (256, 0)


async def test_the_cap_drops_imports_first_and_keeps_both_classes(new_engine):
    engine = await new_engine(limits=Limits(user_lessons=20))
    await teach(engine, ALICE, HAM, range(100, 103))
    await teach(engine, ALICE, SPAM, range(4), Source.IMPORT)
    await teach(engine, ALICE, HAM, range(50), Source.IMPORT)
    kept = [(lesson.source, lesson.label) for lesson in await engine.accounts.lessons(ALICE)]
    assert (len(kept), kept.count((Source.CLI, HAM)), kept.count((Source.IMPORT, SPAM))) == (
        18,
        3,
        4,
    )
    assert await engine.audit.check() == []


async def test_erasing_leaves_no_trace_of_the_person(engine):
    await teach_site(engine)
    before = await engine.score(NEWS, [BOB])
    await report(engine, ALICE, 1, HAM)
    await engine.accounts.set_thresholds(ALICE, Thresholds(0.1, 0.2))
    assert await engine.accounts.erase(ALICE)
    assert await engine.score(NEWS, [BOB]) == before
    async for record in engine.records.names(""):
        async for page in engine.records.fields(record):
            assert "alice" not in record + repr(page)


async def test_a_user_can_move_their_thresholds(engine):
    await teach_site(engine)
    await engine.accounts.set_thresholds(ALICE, Thresholds(1e-15, 1e-15))
    verdicts = await engine.score(make_mail("ham", 1), [ALICE, BOB])
    assert [verdict.result for verdict in verdicts] == [Result.SPAM, Result.HAM]


async def test_the_evidence_adds_up_to_the_score(engine):
    await teach_site(engine)
    await report(engine, ALICE, 1, SPAM)
    explanation = await engine.explain(NEWS, ALICE)
    assert [explanation.verdict] == await engine.score(NEWS, [ALICE])
    total = explanation.base + sum(evidence.log_odds for evidence in explanation.evidence)
    assert total == pytest.approx(explanation.verdict.log_odds, abs=1e-4)
    assert any("garden" in one.text and one.user > 0 for one in explanation.evidence)


async def test_other_model_settings_are_refused_with_the_way_out(engine, new_engine):
    await report(engine, ALICE, 1, SPAM)
    other = await new_engine(model=ModelSettings("bernoulli"))
    for use in other.site, other.audit.rebuild:
        with pytest.raises(ConfigError, match='put kind = "weighted" back'):
            await use()


async def test_made_up_recipients_leave_the_cache_and_the_store_bounded():
    config = Config(store=StoreSettings(cache_bytes=129 << 20))
    async with open_engine(config, MemoryRecords()) as engine:
        for batch in range(5):
            await engine.score_in_transit(NEWS, [f"{batch}.{n}@example.org" for n in range(1000)])
        assert len(engine._cache._users) < 1000
        assert [name async for name in engine.records.names("")] == ["site"]


USERS = [ALICE, BOB, SITE]
users, labels = st.sampled_from(USERS), st.sampled_from([HAM, SPAM, None])
steps = st.one_of(
    st.tuples(st.just("report"), users, st.integers(0, 4), labels),
    st.tuples(st.just("batch"), users, st.lists(st.tuples(st.integers(0, 4), labels), max_size=4)),
    st.tuples(st.sampled_from(["erase", "age", "compact"]), users),
)


@settings(max_examples=15)
@given(st.lists(steps, min_size=4, max_size=16))
async def test_any_history_equals_a_rebuild_from_the_lessons_that_remain(new_store, history):
    config = Config(store=new_store(), limits=Limits(lesson_days=3))
    expected, day, started = {}, 0, time.time()
    async with open_engine(config) as engine, open_engine(config) as watcher:
        await watcher.site()
        for kind, user, *details in history:
            reports = {"report": [details], "batch": details and details[0]}.get(kind, [])
            day += kind == "age" and 2
            with patch("time.time", return_value=started + day * 86400):
                if kind == "report":
                    await report(engine, user, *details)
                elif kind == "batch":
                    batch = [Report(make_mail("newsletter", n), label) for n, label in reports]
                    await engine.learn_many(user, batch, Source.CLI)
                elif kind == "erase":
                    await engine.accounts.erase(user)
                    expected = {key: kept for key, kept in expected.items() if key[0] != user}
                elif kind == "age":
                    await engine.upkeep.sweep()
                    expected = {key: kept for key, kept in expected.items() if kept[1] >= day - 3}
                else:
                    await compact(Journal(engine.records))
            for number, label in reports:
                if expected.get((user, number), [None])[0] != label:
                    expected[user, number] = label, day

        for user in USERS:
            labels = [kept[0] for key, kept in expected.items() if key[0] == user and kept[0]]
            assert sorted(one.label for one in await engine.accounts.lessons(user)) == sorted(
                labels
            )
        assert await engine.audit.check() == []
        verdicts = await engine.score(NEWS, USERS)
        assert await watcher.score(NEWS, USERS) == verdicts
        await engine.audit.rebuild()
        assert await watcher.score(NEWS, USERS) == verdicts
