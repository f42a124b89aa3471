"""Play a stream through the daemon's engine: score each message, then perhaps report it."""

from collections.abc import AsyncIterator, Iterable
from enum import StrEnum
from itertools import islice

from filterd.config import Config
from filterd.engine import Engine, Report, open_engine
from filterd.evaluation.measures import Trial
from filterd.evaluation.streams import Arrival
from filterd.store.memory import MemoryRecords
from filterd.verdict import SITE, Label, Result, Source


class Feedback(StrEnum):
    """Which messages their recipients report."""

    ALL = "all"
    ERRORS = "errors"
    SPAM_ONLY = "spam-only"
    NONE = "none"

    def reports(self, label: Label, result: Result) -> bool:
        missed = label is Label.SPAM and result is not Result.SPAM
        flagged = label is Label.HAM and result is Result.SPAM
        match self:
            case Feedback.ERRORS:
                return missed or flagged
            case Feedback.SPAM_ONLY:
                return missed
        return self is Feedback.ALL


async def replay(
    config: Config, stream: Iterable[Arrival], feedback: Feedback = Feedback.ALL, warm: int = 0
) -> list[Trial]:
    """Replay on an empty store in memory, whatever store the configuration names.

    The first `warm` messages teach the site as one `learn` command would, and are not scored.
    """
    arrivals = iter(stream)
    async with open_engine(config, MemoryRecords()) as engine:
        lessons = (Report(arrival.read(), arrival.label) for arrival in islice(arrivals, warm))
        await engine.learn_many(SITE, lessons, Source.CLI)
        return [trial async for trial in play(engine, arrivals, feedback)]


async def play(
    engine: Engine, stream: Iterable[Arrival], feedback: Feedback
) -> AsyncIterator[Trial]:
    for label, user, read in stream:
        message = read()
        [verdict] = await engine.score(message, [user])
        if feedback.reports(label, verdict.result):
            await engine.learn(user, message, label, Source.CLI)
        yield Trial(label, float(verdict.log_odds), verdict.result, user)
