"""The engine: a message and its recipients in, a verdict for each out."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from filterd import metrics
from filterd.address import Directory
from filterd.bayes.counts import LESSONS
from filterd.config import Config
from filterd.engine.accounts import Accounts
from filterd.engine.allocator import reuse_freed_memory
from filterd.engine.audit import Audit
from filterd.engine.breaker import Breaker
from filterd.engine.explanation import Explanation, explain
from filterd.engine.recipe import Recipe
from filterd.engine.refits import Refits
from filterd.engine.retention import Retention
from filterd.engine.teacher import Learned, Outcome, Report, Teacher
from filterd.engine.upkeep import Upkeep
from filterd.errors import FilterdError
from filterd.logs import log_bug
from filterd.message.features import PREFIX_BYTES
from filterd.paging import pages
from filterd.store.cache import ModelCache
from filterd.store.format import format_of
from filterd.store.journal import Journal
from filterd.store.ledger import Ledger
from filterd.store.opening import open_records
from filterd.store.records import Records
from filterd.store.reporters import UserModel, require_whole
from filterd.store.snapshots import tidy
from filterd.verdict import Label, Reason, Result, Source, Verdict

_RUN = 64


class SiteSummary(NamedTuple):
    hams: int
    spams: int


class Engine:
    def __init__(
        self, config: Config, records: Records, directory: Directory | None = None
    ) -> None:
        self.config, self.records = config, records
        self.directory = directory or Directory(config.users)
        self.store_format = format_of(config.model)
        self._recipe = Recipe(config)
        classifier = self._recipe.classifier
        self._journal = journal = Journal(records)
        self._cache = ModelCache(
            journal, self.store_format, classifier.new_site, config.store.cache_bytes
        )
        ledger = Ledger(journal, self._cache)
        refits, retention = Refits(ledger, classifier), Retention(ledger, config.limits)
        self._teacher = Teacher(ledger, self._recipe, refits, retention)
        self._late: set[str] = set()  # users whose models missed the deadline
        self.breaker = Breaker(self._probe)
        self.accounts = Accounts(ledger, retention)
        self.audit = Audit(ledger, self.store_format)
        self.upkeep = Upkeep(ledger, refits, retention, self.audit, self.breaker)

    async def score_in_transit(self, prefix: bytes, users: Sequence[str]) -> list[Verdict]:
        """A verdict for each user. Whatever goes wrong, the answer is quick, and mail goes on."""
        started = time.perf_counter()
        try:
            models = await self._models_in_transit(users)
            whole = [model for model in models if model and not model.damaged]
            scored = iter(await self._verdicts_in_step(prefix, whole) if whole else ())
            verdicts = [
                next(scored)
                if model and not model.damaged
                else Verdict(
                    Result.UNSCORED, reason=Reason.DAMAGED if model else self.breaker.reason
                )
                for model in models
            ]
        except Exception:
            log_bug("scoring-failed")
            verdicts = [Verdict(Result.UNSCORED, reason=Reason.ERROR)] * len(users)
        for verdict in verdicts:
            metrics.count_verdict(verdict)
        metrics.stage_seconds["score"].observe(time.perf_counter() - started)
        return verdicts

    async def _verdicts_in_step(self, prefix: bytes, users: Sequence[UserModel]) -> list[Verdict]:
        """Messages that woke together take each step together, while its code is in the cache."""
        features = self._recipe.features(prefix)
        await asyncio.sleep(0)
        verdicts = self._recipe.verdicts(features, self._cache.site, users)
        await asyncio.sleep(0)
        return verdicts

    async def _models_in_transit(self, users: Sequence[str]) -> Sequence[UserModel | None]:
        if not self.breaker.is_open:
            try:
                async with asyncio.timeout(self.config.limits.scoring_seconds):
                    return await self._cache.fresh(users, gather=True)
            except (FilterdError, TimeoutError) as error:
                self._late.update(users if isinstance(error, TimeoutError) else ())
                self.breaker.trip(error)
        # Not the site's model alone: it could flag mail that this user has asked for.
        return [self._cache.cached(user) if self._cache.head else None for user in users]

    async def _probe(self) -> None:
        """Ask for what mail waited for: the store may only be slow, or one node of it silent."""
        started = time.monotonic()
        await self._cache.fresh(list(self._late))
        if time.monotonic() - started > self.config.limits.scoring_seconds:
            raise TimeoutError
        self._late.clear()

    async def score(self, message: bytes, users: Sequence[str]) -> list[Verdict]:
        """A verdict for each user, or a StoreError."""
        return self._verdicts(message, await self._models(users))

    async def score_many(self, user: str, messages: Iterable[bytes]) -> AsyncIterator[Verdict]:
        # A step at a time for a run of messages: with warm caches, that takes a fifth less CPU.
        async for run in pages((message[:PREFIX_BYTES] for message in messages), _RUN):
            features = list(map(self._recipe.features, run))
            models = await self._models([user])
            for [verdict] in [
                self._recipe.verdicts(one, self._cache.site, models) for one in features
            ]:
                yield verdict

    async def explain(self, message: bytes, user: str) -> Explanation:
        [model] = await self._models([user])
        return explain(self._recipe, message, self._cache.site, model)

    async def learn(
        self, user: str, message: bytes, label: Label | None, source: Source
    ) -> Learned:
        """Return once the lesson is stored, so that the next message on any worker sees it."""
        started = time.perf_counter()
        learned, state = await self._teacher.learn(user, Report(message, label), source)
        self.upkeep.note_report(user, state)
        metrics.stage_seconds["learn"].observe(time.perf_counter() - started)
        return learned

    async def learn_many(
        self, user: str, reports: Iterable[Report], source: Source
    ) -> Counter[Outcome]:
        """Learn a batch, in whatever order it comes. Safe to stop and repeat."""
        await self._models([user])  # fail before reading any mail
        outcomes = await self._teacher.learn_many(user, reports, source)
        await tidy(self._journal)  # there may be no daemon to do it
        return outcomes

    async def site(self) -> SiteSummary:
        """How many lessons the site has, from everyone. Raises where the store cannot be used."""
        await self._cache.fresh([])
        return SiteSummary(*self._cache.site.totals[LESSONS].tolist())

    async def close(self) -> None:
        self.breaker.close()
        await self._cache.close()
        await self.records.close()

    async def _models(self, users: Sequence[str]) -> list[UserModel]:
        return list(map(require_whole, await self._cache.fresh(users)))

    def _verdicts(self, message: bytes, users: Sequence[UserModel]) -> list[Verdict]:
        return self._recipe.verdicts(self._recipe.features(message), self._cache.site, users)


@asynccontextmanager
async def open_engine(
    config: Config, records: Records | None = None, directory: Directory | None = None
) -> AsyncIterator[Engine]:
    """An engine on the configured store, or on these records. Opening asks nothing of either."""
    reuse_freed_memory()
    engine = Engine(config, records or open_records(config), directory)
    try:
        yield engine
    finally:
        await engine.close()
