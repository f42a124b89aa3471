"""Look at and look after one person's model."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec.structs import replace

from filterd.config import Thresholds
from filterd.engine.retention import Retention
from filterd.errors import InputError
from filterd.paging import pages
from filterd.store.ledger import Ledger, Revision
from filterd.store.lessons import Lesson, Taught
from filterd.store.reporters import PAGE, UserModel, import_record_of
from filterd.verdict import SITE

_LESSONS_BETWEEN_PAUSES = 32


@dataclass(frozen=True, slots=True)
class Account:
    name: str
    hams: int
    spams: int
    features: int
    bytes: int  # of counts, as a worker holds them
    thresholds: Thresholds | None
    oldest: float | None
    newest: float | None

    def as_json(self) -> dict[str, object]:
        return dict(msgspec.to_builtins(self))


class Accounts:
    """`user` may be SITE, for the lessons that the site was taught directly."""

    def __init__(self, ledger: Ledger, retention: Retention) -> None:
        self._ledger, self._retention = ledger, retention
        self._reporters = ledger.reporters

    def names(self) -> AsyncIterator[str]:
        return (name async for name in self._reporters.names() if name != SITE)

    async def show(self, user: str) -> Account | None:
        [model] = await self._ledger.cache.fresh([user])
        state, counts = model.state, model.counts
        if not (state.lessons or state.thresholds):
            return None
        times = [lesson.time for lesson in await self._reporters.lessons(user)]
        features = len((counts.base + counts.recent).keys)
        oldest, newest = min(times, default=None), max(times, default=None)
        return Account(
            user, state.hams, state.spams, features, counts.nbytes, state.thresholds, oldest, newest
        )

    async def lessons(self, user: str) -> list[Lesson]:
        """Newest first."""
        return (await self._reporters.lessons(user))[::-1]

    async def lessons_with_features(self, user: str) -> AsyncIterator[Taught]:
        async for page in self._reporters.taught(user, await self._reporters.lessons(user)):
            async for few in pages(page, _LESSONS_BETWEEN_PAUSES):
                for taught in few:
                    yield taught

    async def export(self, user: str) -> dict[str, object]:
        """All that is held about the user, for msgspec to write as JSON."""
        state = await self._reporters.state(user)
        return {
            "user": user,
            "thresholds": msgspec.to_builtins(state.thresholds),
            "lessons": [
                # Encoded at once, as a list of numbers takes four times the memory.
                {
                    **lesson.as_json(),
                    "features": msgspec.Raw(msgspec.json.encode(features.tolist())),
                }
                async for lesson, features in self.lessons_with_features(user)
            ],
        }

    async def forget(self, user: str, digest: bytes) -> bool:
        _, found = await self._reporters.find(user, [digest])
        await self._retention.drop(user, [taught.lesson for taught in found])
        return bool(found)

    async def set_thresholds(self, user: str, thresholds: Thresholds | None) -> None:
        await self._ledger.revise(
            user, [], lambda model, _: Revision(replace(model.state, thresholds=thresholds))
        )

    async def erase(self, user: str) -> bool:
        """Take the person out of the store and out of the site's model. False if unknown."""
        state = await self._reporters.state(user)
        await self._retention.drop(user, await self._reporters.lessons(user))
        await self._erase_settings(user)
        return bool(state.lessons or state.thresholds)

    async def _erase_settings(self, user: str) -> None:
        await self.set_thresholds(user, None)
        records, imported = self._ledger.journal.records, import_record_of(user)
        async for page in records.fields(imported):
            await records.write(imported, {}, drop=page)

    async def rename(self, old: str, new: str) -> None:
        """Move the lessons, joining any that the new name has. Safe to stop and repeat."""
        account = await self.show(old)
        if not account or old == new:
            raise InputError(f"{old} is that user already" if account else f"{old} has no model")
        thresholds = (await self._reporters.state(new)).thresholds or account.thresholds
        await self.set_thresholds(new, thresholds)
        # Only what has been copied is dropped, as reports may still arrive under the old name.
        while moving := [one async for one in self.lessons_with_features(old)]:
            await self.restore(new, moving, thresholds)
            await self._retention.drop(old, [lesson for lesson, _ in moving])
        await self._erase_settings(old)

    async def restore(
        self, user: str, lessons: Sequence[Taught], thresholds: Thresholds | None
    ) -> None:
        """Store lessons with the weights that they have. Of two on one message, the newer stays."""
        async for page in pages(lessons, PAGE):
            given = {lesson.digest: Taught(lesson, features) for lesson, features in page}
            await self._ledger.revise(user, list(given), partial(_keep_newer, given))
        await self.set_thresholds(user, thresholds)


def _keep_newer(
    given: dict[bytes, Taught], model: UserModel, found: dict[bytes, Taught]
) -> Revision:
    newer = [
        key for key in given if key not in found or given[key].lesson.time > found[key].lesson.time
    ]
    old = [found[key] for key in newer if key in found]
    return Revision(model.state, old, [given[key] for key in newer])
