"""Rows on many users, a large site and a long run, where filterd is held against itself."""

import asyncio
import signal
import statistics
import time
from contextlib import asynccontextmanager
from functools import partial
from itertools import cycle, islice

import numpy as np
from msgspec import msgpack
from msgspec.structs import replace
from redis import Redis

from filterd.bayes.classifier import Weights
from filterd.store.journal import MARK, RECORD, Journal
from filterd.store.lessons import Taught
from filterd.store.reporters import MODEL_FIELDS, PAGE, record_of
from filterd.store.snapshots import compact
from filterd.verdict import SITE
from tests.bench.bench import Row
from tests.bench.clients import flood, paced
from tests.bench.rigs import REPORTS, SITE_LESSONS, USERS, filterd_rig
from tests.bench.samples import SMALL

_CROWD = 10_000
_CROWD_BYTES = 2 << 30  # a crowd of large models is cut to this, still 30 times the cache
_LARGE_SITE = 100_000
_NEW_FEATURES = 0.1  # the share of a made-up lesson's features that no other lesson has
_LEAST_WEIGHTS = Weights((4, 4), (4, 4))  # real ones are mostly 0, which makes a smaller model
_DELAY_SECONDS = 2


async def users(bench):
    for reports, target in {REPORTS: 1.3, 500: 2}.items():
        async with filterd_rig(bench.new_folder(), bench.samples, reports=reports) as rig:
            await rig.wait_for_sweep()
            crowd = _copy_users(rig)

            def scanning(users, rig=rig):
                async def cost(samples):
                    await flood(rig.scans(samples[: 5 * USERS], users=users))  # to fill the cache
                    return await rig.cost(rig.scans(samples, users=users))

                return cost

            few, many = await bench.take_turns(
                [scanning(rig.users), scanning(crowd)], partial(bench.samples.take, SMALL, 1500)
            )
        work = f"{len(crowd):,} users with {reports} reports each"
        yield Row(work, "µs", many, f"{USERS} users", few, target)


def _copy_users(rig):
    """Copies of the trained users' counts, without their lessons, which scoring does not read."""
    crowd, size = [], 0
    with Redis(port=rig.redis.port) as redis:
        models = [redis.hmget(f"filterd:{record_of(user)}", MODEL_FIELDS) for user in rig.users]
        for model in islice(cycle(models), _CROWD):
            user, fields = (
                f"copy{len(crowd)}@example.org",
                dict(zip(MODEL_FIELDS, model, strict=True)),
            )
            redis.hset(f"filterd:{record_of(user)}", mapping=fields)
            redis.hset(f"filterd:{RECORD}", MARK + user, fields["version"])
            crowd.append(user)
            size += sum(map(len, model))
            if size > _CROWD_BYTES:
                break
    return crowd


@asynccontextmanager
async def large_rig(folder, samples):
    """Its site is filled up with its own first lessons, each time with some features changed."""
    chance = np.random.default_rng(0)

    def changed(lesson, features):
        fresh = chance.integers(1 << 32, size=len(features), dtype=np.uint32)
        features = np.where(chance.random(len(features)) < _NEW_FEATURES, fresh, features)
        lesson = replace(lesson, digest=chance.bytes(32), weights=_LEAST_WEIGHTS)
        return Taught(lesson, np.sort(features))

    async with filterd_rig(folder, samples) as rig:
        rig.daemon.stop()
        async with rig.engine() as engine:
            lessons = cycle([one async for one in engine.accounts.lessons_with_features(SITE)])
            for _ in range((_LARGE_SITE - SITE_LESSONS) // PAGE):
                page = [changed(*next(lessons)) for _ in range(PAGE)]
                await engine.accounts.restore(SITE, page, None)
            await compact(Journal(engine.records))
        rig.start()
        await rig.wait_for_sweep()
        yield rig


async def site(bench):
    def working(rig):
        async def cost(samples):
            scans, reports = rig.scans(samples), rig.reports(samples[::10])
            tens = [[*scans[10 * at : 10 * at + 10], report] for at, report in enumerate(reports)]
            return 1.1 * await rig.cost([job for ten in tens for job in ten])

        return cost

    async with filterd_rig(bench.new_folder(), bench.samples) as usual:
        small, large = await bench.take_turns(
            [working(usual), working(await bench.rig(large_rig))],
            partial(bench.samples.take, SMALL, 2000),
        )
    work = f"site of {_LARGE_SITE:,} lessons, 1 report in 10"
    yield Row(work, "µs", large, f"site of {SITE_LESSONS:,}", small, 1.5)


async def delay(bench):
    """Each server is at half of its own full load, which is measured just before."""
    ours, theirs = await bench.rig(large_rig), await bench.rspamd()

    async def nothing():
        await asyncio.sleep(_DELAY_SECONDS)

    async def compaction():
        await flood(ours.reports(bench.samples.take(SMALL, 1)))  # for the journal to hold something
        async with ours.engine() as engine:
            journal = Journal(engine.records)
            aged = False
            while not aged:  # which must wait for any compaction that is under way
                await asyncio.sleep(0.2)
                snapshot, _ = await journal.ends()
                old = replace(snapshot, time=0.0)  # so old that a new one is due
                expect = {"snapshot": msgpack.encode(snapshot), "lease": None}
                put = {"snapshot": msgpack.encode(old)}
                aged = await engine.records.write(RECORD, put, expect=expect)
            while (now := await journal.ends())[0] == old and now[1] != old.position:
                await asyncio.sleep(0.2)

    async def reload():
        before = set(ours.daemon.workers())
        ours.daemon.process.send_signal(signal.SIGHUP)
        while before & set(ours.daemon.workers()):
            await asyncio.sleep(0.2)

    def during(rig, event):
        async def percentile_99(samples):
            jobs, started = rig.scans(samples), time.perf_counter()
            await flood(jobs)
            rate = len(jobs) / (time.perf_counter() - started) / 2
            happening = asyncio.create_task(event())
            delays = await paced(cycle(jobs), rate, until=happening.done)
            await happening
            return 1000 * statistics.quantiles(delays, n=100)[-1]

        return percentile_99

    events = {"": nothing, ", compacting": compaction, ", loading": reload}
    scan, *delays = await bench.take_turns(
        [during(theirs, nothing), *(during(ours, event) for event in events.values())],
        partial(bench.samples.take, SMALL, 1000),
        warm_up=False,
    )
    for name, found in zip(events, delays, strict=True):
        yield Row(f"99th percentile at half load{name}", "ms", found, "rspamd scan", scan, 1)


async def memory(bench):
    """With a crowd that keeps the cache full, and one report for every hundred messages."""
    async with filterd_rig(bench.new_folder(), bench.samples) as rig:
        await rig.wait_for_sweep()
        crowd, [worker], sizes = _copy_users(rig), rig.daemon.workers(), []
        for _ in range(bench.long_run // 1000):
            samples = bench.samples.take(SMALL, 1000)
            rig.verify(await flood([*rig.reports(samples[:10]), *rig.scans(samples, users=crowd)]))
            sizes.append(worker.memory_info().rss / 1e6)
        allowed = 100 + rig.config.store.cache_bytes / 1e6
    tenth = len(sizes) // 10
    early, late = statistics.median(sizes[tenth : 2 * tenth]), statistics.median(sizes[-tenth:])
    yield Row("worker's memory, peak", "MB", [max(sizes)], "100 MB + cache", [allowed], 1)
    work = f"worker's memory after {bench.long_run:,} messages"
    yield Row(work, "MB", [late], "after a tenth", [early], 1.05)
