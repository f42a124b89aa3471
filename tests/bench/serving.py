"""Rows on the daemon's ways in, beside rspamd."""

import asyncio
import statistics
from functools import partial
from itertools import chain, cycle

from filterd.verdict import Label
from tests.bench.bench import Row
from tests.bench.meter import redis_bytes
from tests.bench.rigs import REPORTS, USERS, filterd_rig
from tests.bench.samples import KINDS, SMALL

_RECIPIENTS = 50
_REFIT_SECONDS = 2


def _scanning(rig, *way):
    return lambda samples: rig.cost(rig.scans(samples, *way))


def _reporting(rig):
    """With the labels in turn, so that no burst calls for a refit."""

    async def cost(batches):
        mixed = [zip((one.message for one in batch), cycle(Label)) for batch in batches]
        return statistics.mean([await rig.cost(rig.reports(batch)) for batch in mixed])

    return cost


def _bursting(rig):
    return lambda samples: rig.cost(
        rig.reports([(message, Label.SPAM) for message, _ in samples]), _REFIT_SECONDS
    )


async def proxy(bench):
    ours, theirs = await bench.filterd(), await bench.rspamd()
    ways = "smtp", "lmtp", "smtp_once", "spamd", "http"
    for kind in KINDS:
        scan, smtp, lmtp, once, spamd, http = await bench.take_turns(
            [_scanning(theirs), *(_scanning(ours, way) for way in ways)],
            partial(bench.samples.take, kind, 1000 if kind == SMALL else 400),
        )
        yield Row(f"SMTP proxy, {kind}", "µs", smtp, "rspamd scan", scan, 0.5)
        yield Row(f"LMTP proxy, {kind}", "µs", lmtp, "rspamd scan", scan, 0.5)
        yield Row(f"SMTP, a connection each, {kind}", "µs", once, "rspamd scan", scan, None)
        yield Row(f"spamd, {kind}", "µs", spamd, "SMTP proxy", smtp, 1)
        yield Row(f"HTTP score, {kind}", "µs", http, "SMTP proxy", smtp, 1)


async def report(bench):
    theirs = await bench.rspamd()
    # A rig of its own, as the reports make the users' models grow.
    async with filterd_rig(bench.new_folder(), bench.samples) as ours:
        for kind in KINDS:
            supply = partial(bench.samples.take_in_batches, kind, 200 if kind == SMALL else 80)
            learned, reported = await bench.take_turns(
                [_reporting(theirs), _reporting(ours)], supply
            )
            yield Row(f"HTTP report, {kind}", "µs", reported, "rspamd learn", learned, 0.5)
    async with filterd_rig(bench.new_folder(), bench.samples) as ours:
        supply = partial(
            bench.samples.take, SMALL, min(15 * USERS, len(bench.samples.of_kind[SMALL]))
        )
        learned, reported = await bench.take_turns([_bursting(theirs), _bursting(ours)], supply)
        yield Row(
            "bursts of reports, refits included", "µs", reported, "rspamd learn", learned, None
        )


async def recipients(bench):
    rig = await bench.filterd()
    users = [f"member{number}@example.org" for number in range(_RECIPIENTS)]
    lessons = bench.samples.to_teach(REPORTS)  # the same for all, so that they agree
    await rig.teach(dict.fromkeys(users, lessons))

    def sending(client, users):
        return lambda samples: rig.cost(
            [(client, client.prepare(message, *users)) for message, _ in samples]
        )

    for name, client in {"SMTP": rig.smtp, "LMTP": rig.lmtp}.items():
        one, many = await bench.take_turns(
            [sending(client, users[:1]), sending(client, users)],
            partial(bench.samples.take, SMALL, 200),
        )
        yield Row(f"{name} to {_RECIPIENTS} recipients", "µs", many, "to one", one, 10)


async def redis(bench):
    """What Redis grows by for each user who reports, at whatever stage the journal then is."""
    theirs = await bench.rspamd()
    async with filterd_rig(bench.new_folder(), bench.samples, users=0) as ours:
        await asyncio.sleep(4)  # for the journal's replaced entries to go
        before = redis_bytes(ours.redis)
        mail = [bench.samples.take_in_batches(SMALL, REPORTS) for _ in range(USERS)]
        for user, batches in zip(ours.users, mail, strict=True):
            await ours.cost(ours.reports(chain(*batches), [user]))
        await asyncio.sleep(5)
        each = (redis_bytes(ours.redis) - before) / USERS / 1000
    # rspamd keeps a user's model as it keeps its one model, so that one stands in for it.
    sizes = []
    theirs.redis.cli("swapdb", 0, 1)
    for batches in mail:
        before = redis_bytes(theirs.redis)
        for batch in batches:
            await theirs.cost(theirs.reports(batch))
        sizes.append((redis_bytes(theirs.redis) - before) / 1000)
        theirs.redis.cli("flushdb")
    theirs.redis.cli("swapdb", 0, 1)
    work = f"Redis memory, a user with {REPORTS} reports"
    yield Row(work, "KB", [each] * USERS, "rspamd", sizes, 0.5)
