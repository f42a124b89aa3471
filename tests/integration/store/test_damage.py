"""Crashes between two writes, and stores that lose what they were given."""

import asyncio
from itertools import count
from unittest.mock import patch

import pytest

from filterd.engine import Report
from filterd.errors import DamagedModelError, StoreError
from filterd.store import snapshots
from filterd.store.journal import Journal
from filterd.verdict import SITE, Label, Reason, Result, Source
from tests.mail import make_mail

ALICE = "alice@example.org"
NEWS = make_mail("newsletter", 99)


@pytest.fixture
async def engine(engine):
    for user in SITE, ALICE:
        reports = [Report(make_mail(label, n), label) for n in range(5) for label in Label]
        await engine.learn_many(user, reports, Source.CLI)
    return engine


async def contents(records, record):
    return {name: value async for page in records.fields(record) for name, value in page.items()}


async def replace_record(records, record, fields):
    await records.write(record, fields, drop=(await contents(records, record)).keys() - fields)


def crashing(records, after_writes):
    write, writes = records.write, count()

    async def write_or_crash(*arguments, **options):
        if next(writes) >= after_writes:
            raise StoreError("crashed")
        return await write(*arguments, **options)

    return patch.object(records, "write", write_or_crash)


@pytest.mark.parametrize("writes", [0, 1])
async def test_a_report_cut_short_is_refused_and_its_repeat_counts_once(engine, new_engine, writes):
    with crashing(engine.records, writes), pytest.raises(StoreError):
        await engine.learn(ALICE, NEWS, Label.SPAM, Source.HTTP)
    other = await new_engine()
    for worker in engine, other:
        await worker.learn(ALICE, NEWS, Label.SPAM, Source.HTTP)
        assert await other.site() == (10, 11)
    assert await other.audit.check() == []


async def test_a_report_cut_short_is_finished_by_the_sweep(engine):
    with crashing(engine.records, 1), pytest.raises(StoreError):
        await engine.learn(ALICE, NEWS, Label.SPAM, Source.HTTP)
    await engine.upkeep.sweep()
    assert await engine.site() == (10, 11)


async def test_a_compaction_may_crash_at_any_write(engine, new_engine, monkeypatch):
    monkeypatch.setattr(snapshots, "_CHUNK_FEATURES", 1000)
    monkeypatch.setattr(snapshots, "_LEASE_SECONDS", 0)
    for writes in range(12):
        await engine.learn(ALICE, make_mail("newsletter", writes), Label.SPAM, Source.HTTP)
        with crashing(engine.records, writes):
            await asyncio.gather(snapshots.compact(Journal(engine.records)), return_exceptions=True)
        assert await engine.audit.check() == []
    assert len((await Journal(engine.records).ends())[0].starts) > 1
    assert await (await new_engine()).score(NEWS, [ALICE]) == await engine.score(NEWS, [ALICE])


async def test_the_journal_is_folded_and_then_dropped(engine, monkeypatch):
    monkeypatch.setattr(snapshots, "_LEAST_JOURNAL_BYTES", 0)
    monkeypatch.setattr(snapshots, "_GRACE_SECONDS", 0)
    for _ in "fold", "drop":
        await engine.upkeep.mend()
    assert not any(name.startswith("entry") for name in await contents(engine.records, "site"))
    assert await engine.audit.check() == []


@pytest.mark.parametrize("lost", [None, "head", "snapshot", "entry:1"])
async def test_a_lost_site_is_not_scored_on_and_is_rebuilt(engine, new_engine, lost):
    whole = await engine.score(NEWS, [ALICE])
    await (
        engine.records.write("site", {}, drop=[lost])
        if lost
        else replace_record(engine.records, "site", {})
    )
    fresh = await new_engine()
    [verdict] = await fresh.score_in_transit(NEWS, [ALICE])
    assert (verdict.result, verdict.reason) == (Result.UNSCORED, Reason.DAMAGED)
    with pytest.raises(DamagedModelError):
        await fresh.learn(ALICE, NEWS, Label.SPAM, Source.HTTP)
    assert await fresh.audit.check() != []
    await fresh.upkeep.mend()
    assert await fresh.score(NEWS, [ALICE]) == whole


async def test_a_user_with_lost_counts_alone_is_unscored(engine, new_engine):
    whole = await engine.score(NEWS, [ALICE])
    await engine.records.write(f"model:{ALICE}", {}, drop=["counts"])
    fresh = await new_engine()
    verdicts = await fresh.score_in_transit(NEWS, [ALICE, SITE])
    assert [verdict.reason for verdict in verdicts] == [Reason.DAMAGED, None]
    assert await fresh.audit.check() == [f"the counts of {ALICE} differ from their lessons"]
    await fresh.audit.rebuild()
    assert await fresh.score(NEWS, [ALICE]) == whole


async def test_an_evicted_user_leaves_the_site_too(engine):
    await replace_record(engine.records, f"model:{ALICE}", {})
    assert await engine.audit.check() == ["the site's counts differ from the sum of all lessons"]
    await engine.upkeep.sweep()
    await engine.upkeep.mend()
    assert await engine.site() == (5, 5)
    assert await engine.audit.check() == []


@pytest.mark.parametrize(("record", "spams"), [("site", 13), (f"model:{ALICE}", 11)])
async def test_a_failover_that_takes_one_record_back_is_mended(engine, record, spams):
    earlier = await contents(engine.records, record)
    for number in range(2):
        await engine.learn(ALICE, make_mail("newsletter", number), Label.SPAM, Source.HTTP)
    await replace_record(engine.records, record, earlier)
    await engine.learn(ALICE, NEWS, Label.SPAM, Source.HTTP)
    await engine.upkeep.mend()
    assert await engine.site() == (10, spams)
    assert await engine.audit.check() == []


async def test_a_worker_notices_a_history_that_forked(engine, new_engine):
    earlier = {name: await contents(engine.records, name) for name in ("site", f"model:{ALICE}")}
    await engine.learn(ALICE, NEWS, Label.SPAM, Source.HTTP)
    for name, fields in earlier.items():
        await replace_record(engine.records, name, fields)
    other = await new_engine()
    for number in range(2):
        await other.learn(ALICE, make_mail("newsletter", number), Label.HAM, Source.HTTP)
        assert await engine.score(NEWS, [ALICE]) == await other.score(NEWS, [ALICE])
