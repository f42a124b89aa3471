"""Turn reports into lessons."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from msgspec.structs import replace

from filterd import metrics
from filterd.bayes.counts import Features, no_features
from filterd.engine.recipe import Recipe
from filterd.engine.refits import Refits, after_report
from filterd.engine.retention import Retention
from filterd.message.digest import digest
from filterd.paging import pages
from filterd.store.ledger import Ledger, Revision
from filterd.store.lessons import Lesson, Taught
from filterd.store.reporters import PAGE, State, UserModel
from filterd.verdict import Label, Source, Verdict

_LARGE_BYTES = 1 << 20  # digesting more than this would hold up mail


class Report(NamedTuple):
    message: bytes
    label: Label | None  # None forgets


class Outcome(StrEnum):
    LEARNED = "learned"
    RELABELLED = "relabelled"
    FORGOTTEN = "forgotten"
    UNCHANGED = "unchanged"


class Learned(NamedTuple):
    outcome: Outcome
    digest: bytes


class _Parsed(NamedTuple):
    digest: bytes
    label: Label | None
    features: Features


_Weigh = Callable[[UserModel, list[Taught], list[Taught]], Revision]


class _Draft:
    """What some reports would do to a reporter's lessons. The new lessons have no weights yet."""

    def __init__(self, found: dict[bytes, Taught]) -> None:
        self._found, self._now = found, dict(found)
        self.outcomes: list[Outcome] = []

    def apply(self, report: _Parsed, source: Source, score: Callable[[Features], float]) -> None:
        known = self._now.get(report.digest)
        if known and known.lesson.source is not Source.IMPORT and source is Source.IMPORT:
            outcome = Outcome.UNCHANGED
        elif known and known.lesson.label is report.label:
            outcome = Outcome.UNCHANGED
            if known.lesson.source is Source.IMPORT and source is not Source.IMPORT:
                # It is now the person's own word, which no later import may overrule.
                confirmed = replace(known.lesson, source=source)
                self._now[report.digest] = Taught(confirmed, known.features)
        elif report.label:
            outcome = Outcome.RELABELLED if known else Outcome.LEARNED
            before = score(report.features)
            lesson = Lesson(report.digest, report.label, None, before, source, time.time())
            self._now[report.digest] = Taught(lesson, report.features)
        else:
            outcome = Outcome.FORGOTTEN if self._now.pop(report.digest, None) else Outcome.UNCHANGED
        self.outcomes.append(outcome)

    @property
    def old(self) -> list[Taught]:
        return [one for key, one in self._found.items() if self._now.get(key) is not one]

    @property
    def new(self) -> list[Taught]:
        return [one for key, one in self._now.items() if self._found.get(key) is not one]


class Teacher:
    def __init__(
        self, ledger: Ledger, recipe: Recipe, refits: Refits, retention: Retention
    ) -> None:
        self._ledger, self._recipe = ledger, recipe
        self._refits, self._retention = refits, retention

    async def learn(self, user: str, report: Report, source: Source) -> tuple[Learned, State]:
        large = len(report.message) > _LARGE_BYTES
        parsed = self._parse(
            report, await asyncio.to_thread(digest, report.message) if large else None
        )

        def weigh_at_once(model: UserModel, old: list[Taught], new: list[Taught]) -> Revision:
            if not new or new[0].lesson.weights:
                return Revision(model.state, old, new)
            state = after_report(model.state, new[0].lesson.label)
            return Revision(state, old, [self._refits.weigh_one(user, model, new[0], old)])

        [outcome], verdicts, state = await self._store(user, [parsed], source, weigh_at_once)
        metrics.count_report(report.label, source, verdicts[0] if verdicts else None)
        return Learned(outcome, parsed.digest), state

    async def learn_many(
        self, user: str, reports: Iterable[Report], source: Source
    ) -> Counter[Outcome]:
        """The lessons are stored without weights, and count only once all can be interleaved."""

        def weigh_later(model: UserModel, old: list[Taught], new: list[Taught]) -> Revision:
            unsettled = model.state.unsettled + sum(not taught.lesson.weights for taught in new)
            return Revision(replace(model.state, unsettled=unsettled), old, new)

        outcomes: Counter[Outcome] = Counter()
        async for page in pages(map(self._parse, reports), PAGE):
            outcomes.update((await self._store(user, page, source, weigh_later))[0])
        await self._refits.settle(user)
        return outcomes

    def _parse(self, report: Report, known_digest: bytes | None = None) -> _Parsed:
        message, label = report
        features = self._recipe.features(message) if label else no_features()
        return _Parsed(known_digest or digest(message), label, features)

    async def _store(
        self, user: str, reports: Sequence[_Parsed], source: Source, weigh: _Weigh
    ) -> tuple[list[Outcome], list[Verdict], State]:
        """The outcomes, the verdicts that the new lessons had before, and the state after."""
        draft = _Draft({})
        verdicts: list[Verdict] = []

        def decide(model: UserModel, found: dict[bytes, Taught]) -> Revision:
            def score(features: Features) -> float:
                verdicts.extend(self._recipe.verdicts(features, self._ledger.cache.site, [model]))
                return verdicts[-1].log_odds

            nonlocal draft
            draft = _Draft(found)
            verdicts.clear()
            for report in reports:
                draft.apply(report, source, score)
            return weigh(model, draft.old, draft.new)

        model = await self._ledger.revise(user, [report.digest for report in reports], decide)
        await self._retention.cap(user, model.state)
        return draft.outcomes, verdicts, model.state
