"""Which lessons go: those asked for, those past the age limit, and those over the cap."""

import time
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from filterd.config import Limits
from filterd.paging import pages
from filterd.store.ledger import Ledger, Revision
from filterd.store.lessons import Lesson, Taught
from filterd.store.reporters import PAGE, State, UserModel
from filterd.verdict import SITE, Source

_DAY = 86400


class Retention:
    def __init__(self, ledger: Ledger, limits: Limits) -> None:
        self._ledger, self._limits = ledger, limits

    async def drop(self, user: str, lessons: Sequence[Lesson]) -> None:
        """Forget these lessons, but for any that has been reported anew since it was read."""
        times = {lesson.digest: lesson.time for lesson in lessons}

        def decide(model: UserModel, found: dict[bytes, Taught]) -> Revision:
            old = [taught for key, taught in found.items() if taught.lesson.time == times[key]]
            return Revision(model.state, old)

        async for digests in pages(times, PAGE):
            await self._ledger.revise(user, digests, decide)

    async def cap(self, user: str, state: State) -> None:
        """Over the cap, cut back by a tenth, so that this does not run at every report."""
        limit = self._limits.site_lessons if user == SITE else self._limits.user_lessons
        if state.lessons > limit:
            lessons = await self._ledger.reporters.lessons(user)
            await self.drop(user, _by_worth(lessons)[limit - limit // 10 :])

    async def expire(self, user: str, state: State) -> None:
        cutoff = time.time() - self._limits.lesson_days * _DAY
        if state.lessons and state.oldest < cutoff:
            lessons = await self._ledger.reporters.lessons(user)
            await self.drop(user, [lesson for lesson in lessons if lesson.time < cutoff])
            oldest = min(
                (lesson.time for lesson in lessons if lesson.time >= cutoff), default=cutoff
            )
            await self._ledger.revise(
                user, [], lambda model, _: Revision(replace(model.state, oldest=oldest))
            )


def _by_worth(oldest_first: Sequence[Lesson]) -> list[Lesson]:
    """A person's reports before imports, and then the newest of each class in turn."""
    newer: Counter[tuple[bool, str]] = Counter()
    ranks = {}
    for lesson in reversed(oldest_first):
        imported = lesson.source is Source.IMPORT
        newer[imported, lesson.label] += 1
        ranks[lesson] = imported, newer[imported, lesson.label]
    return sorted(ranks, key=ranks.__getitem__)
