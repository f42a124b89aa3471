"""Bytes that cannot be read, a file that is swapped, clocks that disagree, and awkward timing."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from filterd.config import Config, Limits
from filterd.engine import open_engine
from filterd.errors import StoreError
from filterd.store import snapshots
from filterd.store.journal import Journal
from filterd.verdict import Label, Reason, Source
from tests.daemon import wait_until
from tests.mail import make_mail

ALICE, BOB = "alice@example.org", "bob@example.org"
NEWS = make_mail("newsletter", 99)
DAMAGE = {"junk": lambda _: b"\xc1junk", "cut": lambda value: value[:-1]}
on_one_store = pytest.mark.parametrize("new_store", ["sqlite"], indirect=True)


@pytest.fixture
async def engine(engine):
    """It has a snapshot, and journal entries after that."""
    for number, user in enumerate([ALICE, BOB, ALICE, BOB]):
        await engine.learn(user, make_mail("newsletter", number), Label.SPAM, Source.HTTP)
        if number == 1:
            await snapshots.compact(Journal(engine.records))
    return engine


async def spoil(engine, record, prefix, damage):
    async for page in engine.records.fields(record, prefix):
        if page:
            await engine.records.write(record, {max(page): DAMAGE[damage](page[max(page)])})


@on_one_store
@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    "field",
    [
        *(f"site {name}" for name in ["format", "head", "snapshot", "chunk", "entry", "mark"]),
        *(f"model:{ALICE} {name}" for name in ["version", "state", "counts", "recent", "outbox"]),
    ],
)
async def test_unreadable_counts_are_not_scored_on_and_are_rebuilt(
    engine, new_engine, field, damage
):
    whole = await engine.score(NEWS, [ALICE, BOB])
    await spoil(engine, *field.split(), damage)
    fresh = await new_engine()
    for verdict, right in zip(await fresh.score_in_transit(NEWS, [ALICE, BOB]), whole, strict=True):
        assert verdict == right or verdict.reason is Reason.DAMAGED
    if await fresh.audit.check():
        await fresh.audit.rebuild()
    assert await fresh.score(NEWS, [ALICE, BOB]) == whole
    await fresh.learn(ALICE, NEWS, Label.SPAM, Source.HTTP)
    assert await fresh.audit.check() == []


@on_one_store
@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("field", ["l:", "f:"])
async def test_an_unreadable_lesson_costs_only_itself(engine, field, damage):
    await spoil(engine, f"model:{ALICE}", field, damage)
    assert f"the counts of {ALICE} differ from their lessons" in await engine.audit.check()
    await engine.audit.rebuild()
    assert await engine.audit.check() == []
    assert await engine.site() == (0, 3)


async def test_an_unreadable_lease_has_lapsed(engine, monkeypatch):
    monkeypatch.setattr(snapshots, "_HEARTBEAT_SECONDS", 0)
    await engine.records.write("site", {"lease": b"\xc1junk"})
    await engine.audit.rebuild()
    assert await engine.audit.check() == []


async def test_a_host_with_a_wrong_clock_does_not_take_a_lease_that_is_in_use(engine, monkeypatch):
    """Or two hosts would break off each other's rebuilds for ever."""
    journal = Journal(engine.records)

    async def take():
        async with snapshots.leased(journal):
            pass

    monkeypatch.setattr(snapshots, "time", SimpleNamespace(time=lambda: time.time() - 60))
    async with snapshots.leased(journal) as lease:
        monkeypatch.undo()
        taking = asyncio.create_task(take())
        while not taking.done():
            await asyncio.sleep(0.5)
            await lease.write({})
    assert isinstance(taking.exception(), snapshots.BusyError)


async def test_a_report_that_arrives_during_a_rename_is_kept(engine, monkeypatch):
    restore = engine.accounts.restore

    async def restore_and_report(*arguments):
        await restore(*arguments)
        monkeypatch.undo()
        await engine.learn(ALICE, NEWS, Label.SPAM, Source.HTTP)

    monkeypatch.setattr(engine.accounts, "restore", restore_and_report)
    await engine.accounts.rename(ALICE, "new@example.org")
    assert len(await engine.accounts.lessons("new@example.org")) == 3
    assert await engine.accounts.show(ALICE) is None


@pytest.mark.parametrize("replaced", [False, True])
async def test_no_report_is_acknowledged_into_a_deleted_file(tmp_path, replaced):
    config = Config(state_dir=tmp_path)
    async with open_engine(config) as engine:
        await engine.learn(ALICE, NEWS, Label.SPAM, Source.HTTP)
        for path in tmp_path.glob("filterd.db*"):
            path.unlink()
        if replaced:
            (tmp_path / "filterd.db").touch()
        with pytest.raises(StoreError, match="restart filterd"):
            await engine.learn(BOB, NEWS, Label.SPAM, Source.HTTP)


@on_one_store
@pytest.mark.parametrize("slow_record", ["site", "model:"], ids=["the store", "one Cluster node"])
async def test_the_breaker_stays_open_while_the_store_is_too_slow(
    new_engine, monkeypatch, slow_record
):
    engine = await new_engine(limits=Limits(scoring_seconds=0.1))
    await engine.site()
    read = engine.records.read

    async def read_slowly(*reads):
        if any(record.startswith(slow_record) for record, _ in reads):
            await asyncio.sleep(0.2)
            if slow_record != "site":
                raise StoreError("no answer in time")
        return await read(*reads)

    monkeypatch.setattr(engine.records, "read", read_slowly)
    await engine.score_in_transit(NEWS, [ALICE])
    await asyncio.sleep(1)
    assert engine.breaker.is_open
    monkeypatch.undo()
    await asyncio.to_thread(wait_until, lambda: not engine.breaker.is_open)


@on_one_store
async def test_the_sweep_gets_past_an_unreadable_user_whom_no_mail_reaches(engine):
    await spoil(engine, f"model:{ALICE}", "state", "junk")
    await engine.upkeep.sweep()
    assert await engine.audit.check() == []
