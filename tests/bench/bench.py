"""What the rows share: the mail, the rigs, and the way in which two costs are compared."""

import statistics
from contextlib import AsyncExitStack
from dataclasses import dataclass
from itertools import count

from tests.bench.rigs import filterd_rig, rspamd_rig


@dataclass(frozen=True)
class Row:
    """`ours` and `theirs` hold a figure for each repeat. The target is the highest good ratio."""

    work: str
    unit: str
    ours: list[float]
    against: str
    theirs: list[float]
    target: float | None

    def cells(self):
        ratios = [ours / theirs for ours, theirs in zip(self.ours, self.theirs, strict=True)]
        ratio = statistics.median(ratios)
        return (
            self.work,
            self._figure(self.ours),
            self.against,
            self._figure(self.theirs),
            f"{ratio:.2f}",
            f"{min(ratios):.2f}-{max(ratios):.2f}" if len(ratios) > 1 else "",
            f"{self.target:g} {'met' if ratio <= self.target else 'MISSED'}" if self.target else "",
        )

    def _figure(self, figures):
        median = statistics.median(figures)
        return f"{median:,.{0 if median >= 100 else 1 if median >= 10 else 2}f} {self.unit}"


class Bench(AsyncExitStack):
    """Rigs start on first use, and last to the end."""

    def __init__(self, folder, samples, repeats, long_run):
        super().__init__()
        self.samples, self.repeats, self.long_run = samples, repeats, long_run
        self._folders = (folder / str(number) for number in count())
        self._rigs = {}

    def new_folder(self):
        folder = next(self._folders)
        folder.mkdir()
        return folder

    async def filterd(self):
        return await self.rig(filterd_rig)

    async def rspamd(self):
        return await self.rig(rspamd_rig)

    async def rig(self, kind):
        if kind not in self._rigs:
            self._rigs[kind] = await self.enter_async_context(kind(self.new_folder(), self.samples))
        return self._rigs[kind]

    async def take_turns(self, measures, supply=lambda: None, warm_up=True):
        """Each measure's figures. They take turns on the same supply, so noise hits all alike."""
        figures = [[] for _ in measures]
        for _ in range(warm_up + self.repeats):
            supplied = supply()
            for measure, found in zip(measures, figures, strict=True):
                found.append(await measure(supplied))
        return [found[warm_up:] for found in figures]
