"""Learn a reporter's lessons again, with the classes interleaved.

A lesson weighs as much as it surprised the model, so all the ham and then all the spam would
leave weights that flag good mail.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from filterd.bayes.classifier import Classifier
from filterd.bayes.counts import Model
from filterd.engine.fitting import Fitting, features_in, weighed
from filterd.paging import interleave, pages
from filterd.store.ledger import Ledger, Revision
from filterd.store.lessons import Taught
from filterd.store.reporters import PAGE, State, UserModel
from filterd.verdict import SITE, Label

_HARMLESS_RUN = 8  # reports in a row with one label, as mixed mail often brings
_LESSONS_BETWEEN_PAUSES = 4


def after_report(state: State, label: Label) -> State:
    run = state.run + 1 if label == state.last_label else 1
    return replace(
        state, last_label=label, run=run, unsettled=state.unsettled + (run > _HARMLESS_RUN)
    )


def is_due(state: State) -> bool:
    """Whether a refit is worth its cost, once the reports have stopped."""
    return bool(state.hams and state.spams) and state.unsettled > state.lessons // 100


def is_overdue(state: State) -> bool:
    """Whether a refit should not wait for the reports to stop."""
    return is_due(state) and state.unsettled >= max(32, state.lessons // 4)


class Refits:
    def __init__(self, ledger: Ledger, classifier: Classifier) -> None:
        self._ledger, self._classifier = ledger, classifier

    def weigh_one(self, user: str, model: UserModel, new: Taught, old: list[Taught]) -> Taught:
        """Weigh a single lesson, as if the ones that it replaces had never been."""
        site, own = self._models(user, model)
        if not old:
            return weighed(self._classifier, new, site, own)
        fitting = Fitting(self._classifier, features_in([*old, new]), site, own)
        for taught in old:
            fitting.take_out(taught)
        return fitting.weigh(new)

    def _models(self, user: str, model: UserModel) -> tuple[Model, Model | None]:
        return self._ledger.cache.site, None if user == SITE else model.counts

    async def settle(self, user: str) -> None:
        """Weigh all of the user's lessons if that is due, and else those with no weight yet."""
        state = await self._ledger.reporters.state(user)
        if is_due(state):
            # Refits by two workers at once spoil each other, so the later to finish goes again.
            while not await self._refit_all_alone(user):
                pass
        elif state.unweighed:
            await self._refit(user, everything=False)

    async def _refit_all_alone(self, user: str) -> bool:
        """False where another refit finished meanwhile."""
        before, alone = await self._ledger.reporters.state(user), False

        def finish(model: UserModel, _: dict[bytes, Taught]) -> Revision:
            nonlocal alone
            state = model.state
            if alone := state.refits == before.refits:
                unsettled = max(state.unsettled - before.unsettled, 0)
                state = replace(state, unsettled=unsettled, refits=state.refits + 1)
            return Revision(state)

        await self._refit(user, everything=True)
        await self._ledger.revise(user, [], finish)
        return alone

    async def _refit(self, user: str, everything: bool) -> None:
        reporters = self._ledger.reporters
        wanted = [one for one in await reporters.lessons(user) if everything or not one.weights]
        taught = [one async for page in reporters.taught(user, wanted) for one in page]
        old = interleave([one for one in taught if one.lesson.label is label] for label in Label)
        new = await self._weigh_again(user, old) if old else []
        changed = [pair for pair in zip(old, new, strict=True) if pair[0].lesson != pair[1].lesson]
        async for page in pages(changed, PAGE):
            digests = [taught.lesson.digest for taught, _ in page]
            await self._ledger.revise(user, digests, partial(_reweigh, page))

    async def _weigh_again(self, user: str, lessons: list[Taught]) -> list[Taught]:
        keys = await asyncio.to_thread(features_in, lessons)
        [model] = await self._ledger.cache.fresh([user])
        models = self._models(user, model)
        fitting = await asyncio.to_thread(Fitting, self._classifier, keys, *models)
        await _for_each(lessons, fitting.take_out)
        again: list[Taught] = []
        await _for_each(lessons, lambda taught: again.append(fitting.weigh(taught)))
        return again


async def _for_each(lessons: list[Taught], step: Callable[[Taught], None]) -> None:
    async for page in pages(lessons, _LESSONS_BETWEEN_PAUSES):
        for taught in page:
            step(taught)


def _reweigh(
    pairs: Sequence[tuple[Taught, Taught]], model: UserModel, found: dict[bytes, Taught]
) -> Revision:
    """Leave alone any lesson that has changed since it was read."""
    present = {taught.lesson for taught in found.values()}
    kept = [(old, new) for old, new in pairs if old.lesson in present]
    return Revision(model.state, [old for old, _ in kept], [new for _, new in kept])
