"""The one way in which lessons change, which keeps every model equal to their sum.

A reporter's record and the site's may be on different machines. So a change is first stored
whole with the reporter, its share for the site in an outbox, and then added to the site's
journal. Whoever finds an outbox that the site lacks, after a crash, finishes the job.
"""

import asyncio
import random
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from msgspec import msgpack
from msgspec.structs import replace

from filterd.bayes.counts import Counts, Layers
from filterd.errors import StoreError
from filterd.store.cache import ModelCache
from filterd.store.journal import (
    MARK,
    RECORD,
    BrokenChainError,
    Change,
    Journal,
    decode_change,
    decode_head,
    new_version,
)
from filterd.store.lessons import Lesson, Taught, counts_of
from filterd.store.packing import UnreadableError, pack_counts, squeeze_features
from filterd.store.reporters import (
    MODEL_FIELDS,
    Reporters,
    State,
    UserModel,
    lesson_fields,
    lessons_from,
    lessons_read,
    record_of,
    require_whole,
    tag_of,
)
from filterd.verdict import SITE, Label

_CONTENTION_SECONDS = 20
_LESSONS_ON_THE_LOOP = 8  # adding up more would hold up mail
_SMALL_OUTBOX_BYTES = 1 << 14  # cheaper to leave for the next change to overwrite than to clear


class Revision(NamedTuple):
    state: State  # the ledger keeps its tallies of the lessons
    old: Sequence[Taught] = ()
    new: Sequence[Taught] = ()


# Given the reporter's model and the lessons asked for, by digest. It may be called again.
Decide = Callable[[UserModel, dict[bytes, Taught]], Revision]


class Ledger:
    def __init__(self, journal: Journal, cache: ModelCache) -> None:
        self.journal, self.cache = journal, cache
        self.reporters = Reporters(journal.records)
        self._records = journal.records
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._appending = asyncio.Lock()

    async def revise(self, user: str, digests: Sequence[bytes], decide: Decide) -> UserModel:
        """Apply what `decide` makes of the present lessons, and return once all of it is stored."""
        give_up = time.monotonic() + _CONTENTION_SECONDS
        async with self._turns.setdefault(user, asyncio.Lock()):
            while time.monotonic() < give_up:
                model, version, found = await self._look_up(user, digests)
                if model.published and version == model.version:
                    revision = decide(model, {taught.lesson.digest: taught for taught in found})
                    if not (revision.old or revision.new or revision.state != model.state):
                        return model
                    if revised := await self._commit(user, model, revision):
                        return revised
                    await asyncio.sleep(random.uniform(0, 0.005))  # let the other writer finish
                await self.publish(user)
        raise StoreError("too many reports for one user at once; try again")

    async def _look_up(
        self, user: str, digests: Sequence[bytes]
    ) -> tuple[UserModel, bytes | None, list[Taught]]:
        """The user's model, and the record's version and lessons: mostly in one round trip."""
        before = self.cache.head
        [head], fields = await self._records.read((RECORD, ["head"]), lessons_read(user, digests))
        model = self.cache.cached(user)
        if not (model and head and self.cache.has_reached(decode_head(head), before)):
            [model] = await self.cache.fresh([user])
        return require_whole(model), *lessons_from(fields)

    async def _commit(self, user: str, model: UserModel, revision: Revision) -> UserModel | None:
        work_out = partial(_work_out, user, model, revision)
        large = len(revision.old) + len(revision.new) > _LESSONS_ON_THE_LOOP
        revised, change, put, drop = await asyncio.to_thread(work_out) if large else work_out()
        head_before = self.cache.head
        record, expect = record_of(user), {"version": model.version}
        if not await self._records.write(record, put, drop=drop, expect=expect):
            return None
        async with self._appending:  # or this worker's reports would race each other for the head
            # The mark shows if the journal has the change already. But a new reporter has none,
            # nor has one who was erased meanwhile, so for them only the earlier head is proof.
            head = self.cache.head if model.version else head_before
            new_head = head and await self.journal.append(head, user, model.version, change)
            if head and new_head:
                self.cache.advance(
                    head, new_head, change, revised if change.version else UserModel()
                )
        if new_head:
            await self._clear_outbox(user, revised.version, change)
        else:
            await self.publish(user)
        return revised

    async def publish(self, user: str) -> None:
        """See that the site has the user's last change. Ask for a rebuild where it lacks more."""
        while True:
            # In this order: if the head then stays put, the mark tells the truth about the outbox.
            head, mark = await self.journal.read("head", MARK + user)
            [[version, outbox]] = await self._records.read((record_of(user), ["version", "outbox"]))
            if not head:
                raise BrokenChainError
            change = _change_in(outbox, version)
            if mark == (change.version if change else version):
                break
            owed = change or Change(tag_of(user), version, version, pack_counts(Counts()))
            if await self.journal.append(decode_head(head), user, mark, owed):
                break
        if change:
            await self._clear_outbox(user, version, change)
        self.cache.discard(user)

    async def _clear_outbox(self, user: str, version: bytes | None, change: Change) -> None:
        if not change.version or len(change.counts) > _SMALL_OUTBOX_BYTES:
            drop = ["outbox", *(() if change.version else MODEL_FIELDS)]
            await self._records.write(record_of(user), {}, drop=drop, expect={"version": version})


def _work_out(
    user: str, model: UserModel, revision: Revision
) -> tuple[UserModel, Change, dict[str, bytes], list[str]]:
    """The new model, the change to the site, and the record's fields to put and to drop."""
    state = tally(revision.state, [taught.lesson for taught in revision.old], -1)
    state = tally(state, [taught.lesson for taught in revision.new], +1)
    counts = model.counts
    if user != SITE:
        counts += counts_of(revision.new, "user", less=revision.old)
    revised = UserModel(new_version(), state, counts)
    remains = bool(state.lessons or state.thresholds)
    change = Change(
        tag_of(user),
        model.version,
        revised.version if remains else None,
        pack_counts(counts_of(revision.new, "site", less=revision.old)),
    )
    put, drop = _lesson_changes(revision)
    put |= model_fields(revised, model.counts if model.version else None)
    put["outbox"] = msgpack.encode(change)
    return revised, change, put, drop


def _change_in(outbox: bytes | None, version: bytes | None) -> Change | None:
    """None too for an outbox that cannot be read, or that is not this version's."""
    try:
        change = decode_change(outbox) if outbox else None
    except UnreadableError:
        return None
    return change if change and change.version in (version, None) else None


def tally(state: State, lessons: Sequence[Lesson], sign: int) -> State:
    """The state with these lessons added, or taken away."""
    if not lessons:
        return state
    spams = sum(lesson.label == Label.SPAM for lesson in lessons)
    oldest = min(lesson.time for lesson in lessons)
    return replace(
        state,
        hams=state.hams + sign * (len(lessons) - spams),
        spams=state.spams + sign * spams,
        unweighed=state.unweighed + sign * sum(not lesson.weights for lesson in lessons),
        oldest=min(state.oldest, oldest) if state.lessons else oldest,
    )


def model_fields(model: UserModel, stored: Layers | None) -> dict[str, bytes]:
    """The fields that store the model, but for a base layer that is there already."""
    fields = {
        "version": model.version or b"",
        "state": msgpack.encode(model.state),
        "recent": pack_counts(model.counts.recent),
    }
    if not stored or stored.base is not model.counts.base:
        fields["counts"] = pack_counts(model.counts.base)
    return fields


def _lesson_changes(revision: Revision) -> tuple[dict[str, bytes], list[str]]:
    put = {}
    gone = {lesson.digest: features for lesson, features in revision.old}
    for lesson, features in revision.new:
        lesson_field, features_field = lesson_fields(lesson.digest)
        put[lesson_field] = msgpack.encode(lesson)
        stored = gone.pop(lesson.digest, None)
        if stored is None or not (stored is features or np.array_equal(stored, features)):
            put[features_field] = squeeze_features(features)
    return put, [name for digest in gone for name in lesson_fields(digest)]
