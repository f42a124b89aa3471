"""A worker's copies of the models, kept current by following the site's journal.

Every change to any reporter is in the journal, so one look at its head vouches for them all.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Collection, Sequence
from itertools import filterfalse

from filterd import metrics
from filterd.bayes.counts import HAM, LESSONS, SPAM, Counts, Site
from filterd.errors import DamagedModelError
from filterd.paging import until_idle
from filterd.store.format import Format, empty_site, require_format
from filterd.store.journal import (
    MARK,
    RECORD,
    BrokenChainError,
    Change,
    Journal,
    Position,
    decode_head,
)
from filterd.store.packing import unpack_counts
from filterd.store.reporters import (
    MODEL_FIELDS,
    Reporters,
    UserModel,
    model_from,
    record_of,
    tag_of,
)
from filterd.verdict import Label

_ENTRY_BYTES = 1500  # what Python holds for a cached user, apart from the counts
_HEAP_WASTE = 1.25  # models of every size come and go, and leave gaps between them
_LOAD_ATTEMPTS = 3
_GATHER_SECONDS = 0.002


class ModelCache:
    def __init__(
        self,
        journal: Journal,
        store_format: Format,
        new_site: Callable[[], Site],
        max_bytes: int,
    ) -> None:
        self._journal, self._format = journal, store_format
        self._new_site, self._max_bytes = new_site, max_bytes
        self.site: Site = Counts()
        self.head: Position | None = None  # where the site's copy stands; None before it is loaded
        self.suspects: set[str] = set()  # users whose record and mark were seen to differ
        self._users: OrderedDict[bytes, UserModel] = OrderedDict()
        self._user_bytes = 0
        self._waiting: dict[asyncio.Future[list[UserModel]], Sequence[str]] = {}
        self._checker: asyncio.Task[None] | None = None

    async def fresh(self, users: Sequence[str], *, gather: bool = False) -> list[UserModel]:
        """The users' models. They and the site then hold every lesson acknowledged so far.

        With `gather`, a busy worker first lets more messages come, to share the look at the store.
        """
        answer = asyncio.get_running_loop().create_future()
        self._waiting[answer] = users
        if not self._checker or self._checker.done():
            self._checker = asyncio.create_task(self._check_for_those_waiting(gather))
        try:
            models: list[UserModel] = await answer
        finally:
            self._waiting.pop(answer, None)
        return models

    async def _check_for_those_waiting(self, gather: bool) -> None:
        """One look at the store serves all who asked before it began, and they wake together."""
        while self._waiting:
            if gather:
                await until_idle(_GATHER_SECONDS)
            waiting, self._waiting = self._waiting, {}
            try:
                models = await self._refresh(set().union(*waiting.values()))
            except Exception as error:
                for answer in filterfalse(asyncio.Future.done, waiting):
                    answer.set_exception(error)
            else:
                for answer in filterfalse(asyncio.Future.done, waiting):
                    answer.set_result([models[user] for user in waiting[answer]])

    async def close(self) -> None:
        if self._checker:
            self._checker.cancel()
            await asyncio.wait([self._checker])

    def cached(self, user: str) -> UserModel | None:
        """The user's model as last seen, without asking the store."""
        tag = tag_of(user)
        if model := self._users.get(tag):
            self._users.move_to_end(tag)
        return model

    def has_reached(self, head: Position, before: Position | None) -> bool:
        """Whether the copies hold all up to a head that was read since they stood at `before`."""
        if before and self.head and before.number <= head.number < self.head.number:
            return True  # this worker's own reports took them further meanwhile
        return head == self.head

    def discard(self, user: str) -> None:
        self._discard(tag_of(user))

    def advance(self, before: Position, after: Position, change: Change, model: UserModel) -> None:
        """Take in this worker's own change, which saves reading it back."""
        if self.head == before:
            self._apply(change)
            self._keep(change.reporter, model)
            self._move_to(after)

    async def _refresh(self, users: Collection[str]) -> dict[str, UserModel]:
        before, missing = self.head, [user for user in users if not self.cached(user)]
        metrics.cache_lookups["hit"].inc(len(users) - len(missing))
        head, models = await self._read(missing)
        if not (head and self.has_reached(head, before)):
            await self._follow(head)
        models |= {user: model for user in users if (model := self.cached(user))}
        if changed := [user for user in users if user not in models]:
            models |= (await self._read(changed))[1]
        return models

    async def _read(self, users: list[str]) -> tuple[Position | None, dict[str, UserModel]]:
        """The journal's head and the users' models."""
        before = self.head
        [head, *marks], *records = await self._journal.records.read(
            (RECORD, ["head", *(MARK + user for user in users)]),
            *((record_of(user), MODEL_FIELDS) for user in users),
        )
        models = dict(zip(users, map(model_from, records, marks), strict=True))
        for user, model in models.items():
            metrics.cache_lookups["miss"].inc()
            if self.head == before:  # or else the change that moved it may be this user's
                self._keep(tag_of(user), model)
            if not model.published:
                self.suspects.add(user)
        return decode_head(head) if head else None, models

    async def _follow(self, head: Position | None) -> None:
        try:
            if not (head and self.head):
                raise BrokenChainError
            async for page in self._journal.entries(self.head, head):
                for entry in page:
                    if entry.previous == self.head.version:  # unless `advance` came first
                        self._apply(entry.change)
                        self.head = entry.position
                self._move_to(self.head)
                await asyncio.sleep(0)
        except DamagedModelError:
            await self._load()

    async def _load(self) -> None:
        stored_format, head = await self._journal.read("format", "head")
        require_format(stored_format, self._format)
        records = self._journal.records
        if not (head or stored_format) and await anext(Reporters(records).names(), None) is None:
            await records.write(RECORD, empty_site(self._format), expect={"format": None})
        for attempts_left in reversed(range(_LOAD_ATTEMPTS)):
            try:
                snapshot, end = await self._journal.ends()
                site = self._new_site()
                async for piece in self._journal.pieces(snapshot, end):
                    site += piece
                    await asyncio.sleep(0)
            except BrokenChainError:
                if not attempts_left:
                    raise
            else:
                self.site, self._user_bytes = site, 0
                self._users.clear()
                self._move_to(end)
                return

    def _apply(self, change: Change) -> None:
        self.site += unpack_counts(change.counts)
        cached = self._users.get(change.reporter)
        if cached and not (cached.published and cached.version == change.version):
            self._discard(change.reporter)

    def _move_to(self, head: Position) -> None:
        self.head = head
        metrics.site_lessons[Label.HAM].set(self.site.totals[LESSONS, HAM])
        metrics.site_lessons[Label.SPAM].set(self.site.totals[LESSONS, SPAM])
        metrics.cache_bytes.set(self.site.nbytes + self._user_bytes)

    def _keep(self, tag: bytes, model: UserModel) -> None:
        self._discard(tag)
        self._users[tag] = model
        self._user_bytes += _cost(model)
        while len(self._users) > 1 and self.site.nbytes + self._user_bytes > self._max_bytes:
            self._discard(next(iter(self._users)))
        metrics.cache_bytes.set(self.site.nbytes + self._user_bytes)

    def _discard(self, tag: bytes) -> None:
        if model := self._users.pop(tag, None):
            self._user_bytes -= _cost(model)


def _cost(model: UserModel) -> int:
    return _ENTRY_BYTES + int(_HEAP_WASTE * model.counts.nbytes)
