"""How the filter holds up under the ways in which people really report mail.

    python -m tests.bench.habits INDEX... [--lists INDEX] [--office INDEX] [--only NAME...]

Each INDEX is a stream of 3,000 messages or more, as for `filterd eval`. The one after --lists has
full headers and some mailing lists or newsletters; the one after --office names users. Everything
runs on the daemon's engine with default settings. The exit status is 1 if a target is missed.
"""

import argparse
import asyncio
import random
import sys
from collections import defaultdict
from email.utils import parseaddr
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from filterd.address import Directory
from filterd.config import Config
from filterd.engine import Report, open_engine
from filterd.evaluation.measures import measure
from filterd.evaluation.replay import Feedback, play, replay
from filterd.evaluation.streams import read_index
from filterd.message.fields import split_message, value_of
from filterd.store.memory import MemoryRecords
from filterd.verdict import SITE, Label, Result, Source

CONFIG = Config()
REPORTER, OTHER = "alice@example.org", "bob@example.org"
TRAINING, TESTING = 1000, 2000
LEAST_ISSUES, NEXT_ISSUES = 20, 40
OPPOSITE = {Label.HAM: Label.SPAM, Label.SPAM: Label.HAM}


class Row(NamedTuple):
    what: str
    value: float
    target: float
    at_least: bool = False

    @property
    def met(self):
        return self.value >= self.target if self.at_least else self.value <= self.target

    def __str__(self):
        bound = f"at {'least' if self.at_least else 'most'} {self.target:g}"
        return f"  {self.what:<66}{self.value:8.2f}  {bound:<14}{'' if self.met else 'MISSED'}"


def new_engine():
    return open_engine(CONFIG, MemoryRecords())


def only(label, stream):
    return [arrival for arrival in stream if arrival.label is label]


def shuffled(stream):
    return random.Random(0).sample(stream, len(stream))


async def teach(engine, user, stream, label=None):
    """As one `learn` command."""
    reports = (Report(arrival.read(), label or arrival.label) for arrival in stream)
    await engine.learn_many(user, reports, Source.CLI)


async def report(engine, user, stream, label=None):
    """As single reports with no pause between them."""
    for arrival in stream:
        await engine.learn(user, arrival.read(), label or arrival.label, Source.IMAP)
    await engine.upkeep.settle()


async def trials(engine, user, stream):
    addressed = [arrival._replace(user=user) for arrival in stream]
    return [trial async for trial in play(engine, addressed, Feedback.NONE)]


async def flagged(engine, user, stream):
    return 100 * mean(trial.result is Result.SPAM for trial in await trials(engine, user, stream))


async def order(stream):
    """All of one class and then all of the other, against mixed order. The worse way counts."""
    stream = shuffled(stream)
    training, testing = stream[:TRAINING], stream[TRAINING:][:TESTING]

    async def after(user, way, *batches):
        async with new_engine() as engine:
            for batch in batches:
                await way(engine, user, batch)
            return measure(await trials(engine, user, testing))

    spam, ham = only(Label.SPAM, training), only(Label.HAM, training)
    for name, user, way in ("commands", SITE, teach), ("a burst", REPORTER, report):
        mixed = await after(user, report, training)
        apart = [await after(user, way, spam, ham), await after(user, way, ham, spam)]
        error = max(one.ranking_error.percent for one in apart)
        rise = max(one.ham_flagged.percent for one in apart) - mixed.ham_flagged.percent
        yield Row(f"by {name}: ranking error, times mixed order's", ratio(error, mixed), 1.5)
        yield Row(f"by {name}: ham flagged, points above mixed order's", rise, 0.5)


async def pile(stream):
    """On a trained site, a user reports 300 spams and no ham."""
    stream = shuffled(stream)
    async with new_engine() as engine:
        await teach(engine, SITE, stream[:TRAINING])
        await report(engine, REPORTER, only(Label.SPAM, stream[TRAINING:])[:300])
        ham = only(Label.HAM, stream[TRAINING:])[:TESTING]
        yield Row("% of their ham flagged", await flagged(engine, REPORTER, ham), 1)


async def cold(stream):
    """A site knows the first 500 spams and the first few hams. All later ham is scored."""
    ham, shares = only(Label.HAM, stream), []
    for known in 0, 3, 10, 30, 60, 100:
        async with new_engine() as engine:
            await teach(engine, SITE, only(Label.SPAM, stream)[:500] + ham[:known])
            shares.append(await flagged(engine, SITE, shuffled(ham[100:])[:TESTING]))
    yield Row("% of ham flagged, at worst from 0 to 100 hams", max(shares), 1.5)


async def newsletter(stream):
    """A user reports three issues as spam. The figures are means over the lists and newsletters."""
    for site_knows, name in (0, "new to the site"), (10, "known to the site as ham"):
        theirs, others = [], []
        for issues, rest in series_in(stream):
            known, issues = issues[:site_knows], issues[site_knows:]
            async with new_engine() as engine:
                await teach(engine, SITE, shuffled(rest[:TRAINING] + known))
                await report(engine, REPORTER, issues[:3], Label.SPAM)
                theirs.append(await flagged(engine, REPORTER, issues[3:][:NEXT_ISSUES]))
                others.append(await flagged(engine, OTHER, issues[3:][:NEXT_ISSUES]))
        yield Row(f"{name}: % of next issues flagged for them", mean(theirs), 85, at_least=True)
        yield Row(f"{name}: % flagged for others", mean(others), 2)


async def rescue(stream):
    """The site was taught that a newsletter is spam. A user reports one flagged issue as ham."""
    arriving = []
    for issues, rest in series_in(stream):
        async with new_engine() as engine:
            wrong = [issue._replace(label=Label.SPAM) for issue in issues[:5]]
            await teach(engine, SITE, shuffled(rest[:TRAINING] + wrong))
            coming = issues[5:][:NEXT_ISSUES]
            before = zip(coming, await trials(engine, REPORTER, coming), strict=True)
            lost = [issue for issue, trial in before if trial.result is Result.SPAM]
            if len(lost) > 1:
                await report(engine, REPORTER, lost[:1], Label.HAM)
                arriving.append(100 - await flagged(engine, REPORTER, lost[1:]))
    yield Row(
        "% of the other flagged issues that now reach them", mean(arriving), 95, at_least=True
    )


async def spam_only(stream):
    """After a warm-up, people report missed spam and nothing else, against reporting nothing."""
    silent, reporting = [
        measure(await replay(CONFIG, stream, feedback, warm=TRAINING))
        for feedback in (Feedback.NONE, Feedback.SPAM_ONLY)
    ]
    rise = reporting.ham_flagged.percent - silent.ham_flagged.percent
    yield Row("ham flagged, points higher", rise, 0.05)
    yield Row("ranking error, times", ratio(reporting.ranking_error.percent, silent), 0.6)


async def backwards(stream):
    """One user labels everything backwards from the first day: each user in turn."""
    honest = await replay(CONFIG, stream)
    harms = []
    for liar in sorted({arrival.user for arrival in stream}):
        lies = [
            arrival._replace(label=OPPOSITE[arrival.label]) if arrival.user == liar else arrival
            for arrival in stream
        ]
        before, after = (
            measure(trial for trial in run if trial.user != liar)
            for run in (honest, await replay(CONFIG, lies))
        )
        harms.append(ratio(after.ranking_error.percent, before))
    yield Row("the others' ranking error, times: on average", mean(harms), 1.5)
    yield Row("the others' ranking error, times: at worst", max(harms), 1.5)


async def flood(stream):
    """On a trained site, a new user teaches 1,000 messages backwards in one command."""
    stream = shuffled(stream)
    testing = stream[2 * TRAINING :][:TESTING]
    async with new_engine() as engine:
        await teach(engine, SITE, stream[:TRAINING])
        before = measure(await trials(engine, OTHER, testing))
        lies = [one._replace(label=OPPOSITE[one.label]) for one in stream[TRAINING:][:TRAINING]]
        await teach(engine, REPORTER, lies)
        after = measure(await trials(engine, OTHER, testing))
    yield Row("the others' ranking error, times", ratio(after.ranking_error.percent, before), 1.5)


def ratio(error, baseline):
    """A baseline without a fault counts as one pair in the wrong order."""
    return error / max(baseline.ranking_error.percent, 100 / baseline.hams / baseline.spams)


def series_in(stream):
    """For each list or regular sender of ham: its messages in order, and the rest shuffled."""
    origins = [origin_of(arrival.read()) for arrival in stream]
    series = defaultdict(list)
    for origin, arrival in zip(origins, stream, strict=True):
        if origin and arrival.label is Label.HAM:
            series[origin].append(arrival)
    for origin, issues in series.items():
        if len(issues) >= LEAST_ISSUES:
            rest = [one for other, one in zip(origins, stream, strict=True) if other != origin]
            yield issues, shuffled(rest)


def origin_of(message):
    fields, _ = split_message(message)
    origin = value_of(fields, b"list-id") or value_of(fields, b"from")
    return parseaddr(origin.decode(errors="replace"))[1].lower()


async def run(plan):
    all_met = True
    for habit, index in plan:
        print(f"{habit.__name__}, {index}: {habit.__doc__}")
        async for row in habit(read_index(index, Directory(CONFIG.users))):
            print(row, flush=True)
            all_met &= row.met
    return all_met


def main():
    habits = {
        "streams": [order, pile, cold, flood],
        "lists": [newsletter, rescue],
        "office": [spam_only, backwards],
    }
    names = [habit.__name__ for group in habits.values() for habit in group]
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("streams", nargs="*", type=Path, metavar="INDEX")
    parser.add_argument("--lists", nargs=1, type=Path, default=[], metavar="INDEX")
    parser.add_argument("--office", nargs=1, type=Path, default=[], metavar="INDEX")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    arguments = vars(parser.parse_args())
    plan = [
        (habit, index)
        for kind, group in habits.items()
        for habit in group
        for index in arguments[kind]
        if habit.__name__ in arguments["only"]
    ]
    if not plan:
        parser.error("nothing to run; name an index")
    sys.exit(0 if asyncio.run(run(plan)) else 1)


if __name__ == "__main__":
    main()
