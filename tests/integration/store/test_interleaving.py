"""Reports and mail at once, on a store whose calls take effect and return in any order."""

import asyncio
import random
from collections import Counter

import pytest

from filterd.config import Config
from filterd.engine import open_engine
from filterd.store.memory import MemoryRecords
from filterd.verdict import Label, Source
from tests.mail import make_mail

USERS = [f"user{number}@example.org" for number in range(6)]


class Unhurried(MemoryRecords):
    def __init__(self, seed):
        super().__init__()
        self._chance, self.failed_writes = random.Random(seed), 0

    async def dawdle(self):
        for _ in range(self._chance.choice([0, 1, 3, 20])):
            await asyncio.sleep(0)

    async def read(self, *reads):
        found = []
        for read in reads:
            await self.dawdle()
            found += await super().read(read)
        await self.dawdle()
        return found

    async def write(self, *arguments, **options):
        await self.dawdle()
        written = await super().write(*arguments, **options)
        self.failed_writes += not written
        await self.dawdle()
        return written


async def report(engine, user, number):
    label = Label.SPAM if number % 2 else Label.HAM
    await engine.learn(user, make_mail("newsletter", number), label, Source.HTTP)


@pytest.mark.parametrize("seed", range(8))
async def test_every_worker_sees_each_acknowledged_lesson_once(seed):
    records, acknowledged = Unhurried(seed), Counter()

    async def teach(engine, user):
        for number in range(10):
            await report(engine, user, number)
            acknowledged[user] += 1

    async def watch(engine, user):
        while acknowledged.total() < 10 * len(USERS):
            own, everyone = acknowledged[user], acknowledged.total()
            engine._cache.discard(USERS[everyone % len(USERS)])  # as a full cache would
            [model] = await engine._cache.fresh([user])
            assert model.state.lessons >= own
            assert engine._cache.site.totals[-1].sum() >= everyone

    async with open_engine(Config(), records) as one, open_engine(Config(), records) as other:
        await one.site()
        await asyncio.gather(
            *(teach(other if user == USERS[0] else one, user) for user in USERS),
            *(watch(engine, user) for engine in (one, other) for user in USERS[:3]),
        )
        assert await one.site() == await other.site() == (30, 30)
        assert await records.read(("site", ["drift"])) == [[None]]
        assert await one.audit.check() == []


async def test_one_workers_reports_do_not_race_for_the_journal():
    records = Unhurried(0)
    async with open_engine(Config(), records) as engine:
        for user in USERS:
            await report(engine, user, 0)
        await asyncio.gather(*(report(engine, user, 1) for user in USERS))
    assert records.failed_writes == 0


async def test_a_model_that_was_read_before_a_report_does_not_replace_the_newer_one():
    records, user = MemoryRecords(), USERS[0]
    read, write, reported = records.read, records.write, asyncio.Event()
    looking = []

    async def late_read(*reads):
        records.read, found = read, await read(*reads)
        await reported.wait()
        return found

    async def write_during_a_look(*arguments, **options):
        records.write, records.read = write, late_read
        engine._cache.discard(user)
        looking.append(asyncio.create_task(engine._cache.fresh([user])))
        while records.read is late_read:
            await asyncio.sleep(0)
        return await write(*arguments, **options)

    async with open_engine(Config(), records) as engine:
        await report(engine, user, 0)
        records.write = write_during_a_look
        await report(engine, user, 1)
        reported.set()
        await looking[0]
        [model] = await engine._cache.fresh([user])
        assert model.state.lessons == 2
