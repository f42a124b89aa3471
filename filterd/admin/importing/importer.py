"""Choose which of a mailbox's messages to teach, and teach each of them once.

A note in the store holds a short hash for each message that has been dealt with. So a repeat only
lists the mailbox, and a lesson that has since been forgotten or has expired does not come back.
"""

import hashlib
import heapq
import math
import os
import re
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import permutations
from operator import attrgetter

from filterd.admin.importing.folders import Folders
from filterd.admin.importing.mailbox import Entry, Mailbox
from filterd.admin.progress import Advance, Progress
from filterd.engine import Engine, Report
from filterd.sources import Mail, Unreadable
from filterd.store.reporters import import_record_of
from filterd.verdict import Label, Source

DAY = 86400
_MARK_BYTES = 8
# filterd's is the topmost. An empty line ends the header, and so the search.
_VERDICT = re.compile(rb"^(?:X-Filterd-Result: (\w+)|\r?$)", re.MULTILINE)

Chosen = dict[Label, list[Entry]]


@dataclass(slots=True)
class Imported:
    """What became of one mailbox. A dry run gives the same figures, and changes nothing."""

    user: str
    spam: int = 0
    ham: int = 0
    unchecked: int = 0  # junk that filterd filed itself, and that nobody has opened
    known: int = 0  # dealt with by an earlier import


@dataclass(frozen=True, slots=True)
class Importer:
    engine: Engine
    folders: Folders
    skipped: Callable[[Unreadable], None]
    progress: Progress
    min_age_hours: float = 0
    dry_run: bool = False

    async def run(self, mailboxes: Iterable[tuple[str, Mailbox]]) -> AsyncIterator[Imported]:
        for user, mailbox in mailboxes:
            yield await self._import(mailbox, user)

    async def _import(self, mailbox: Mailbox, user: str) -> Imported:
        note = _Note(self.engine, user, mailbox)
        before = await note.read()
        eligible = self._eligible(mailbox)
        newest = _newest(eligible, self.engine.config.limits.user_lessons)
        fresh = {
            label: [entry for entry in entries if _mark(entry, label) not in before]
            for label, entries in newest.items()
        }
        total = sum(map(len, fresh.values()))
        result = Imported(user, known=sum(map(len, newest.values())) - total)
        if not total:
            return result
        done = before & {_mark(each, label) for label in Label for each in eligible[label]}
        with self.progress(user, total) as advance:
            reports = self._reports(mailbox, fresh, result, done, advance)
            if self.dry_run:
                deque(reports, maxlen=0)
            else:
                await self.engine.learn_many(user, reports, Source.IMPORT)
                await note.write(done)
        return result

    def _eligible(self, mailbox: Mailbox) -> Chosen:
        now = time.time()
        oldest = now - self.engine.config.limits.lesson_days * DAY
        newest = now - self.min_age_hours * 3600 if self.min_age_hours else math.inf
        label_of = cache(self.folders.label_of)
        eligible: Chosen = {label: [] for label in Label}
        for entry in mailbox.entries():
            if isinstance(entry, Unreadable):
                self.skipped(entry)
            elif oldest <= entry.received <= newest:
                label = label_of(entry.folder)
                if label is Label.SPAM or (label is Label.HAM and entry.seen):
                    eligible[label].append(entry)
        return eligible

    def _reports(
        self,
        mailbox: Mailbox,
        fresh: Chosen,
        result: Imported,
        done: set[bytes],
        advance: Advance,
    ) -> Iterator[Report]:
        def read(label: Label) -> Iterator[tuple[float, Label, Entry, Mail | Unreadable]]:
            for count, (entry, mail) in enumerate(mailbox.read(fresh[label])):
                yield count / len(fresh[label]), label, entry, mail

        # The classes are mixed evenly, so that a model is sound wherever the import is stopped.
        for _, label, entry, mail in heapq.merge(*map(read, Label), key=lambda each: each[0]):
            advance(1)
            if isinstance(mail, Unreadable):
                self.skipped(mail)
                continue
            done.add(_mark(entry, label))
            if label is Label.HAM:
                result.ham += 1
            elif entry.seen or not _was_flagged(mail.data):
                result.spam += 1
            else:
                result.unchecked += 1  # to learn it would only harden filterd's own mistakes
                continue
            yield Report(mail.data, label)


def _newest(eligible: Chosen, most: int) -> Chosen:
    """The newest that fit, oldest first. A class has half the room, or what the other leaves."""
    chosen = {}
    for label, other in permutations(Label):
        room = most - min(len(eligible[other]), most // 2 + most % 2 * (other is Label.HAM))
        entries = heapq.nlargest(room, eligible[label], key=attrgetter("received", "identity"))
        chosen[label] = entries[::-1]
    return chosen


def _was_flagged(message: bytes) -> bool:
    verdict = _VERDICT.search(message)
    return bool(verdict and verdict[1] == b"spam")


def _mark(entry: Entry, label: Label) -> bytes:
    """A message gets a new mark, and so another look, when it is opened or changes class."""
    text = f"{label} {entry.seen} {entry.identity}"
    return hashlib.blake2b(os.fsencode(text), digest_size=_MARK_BYTES).digest()


class _Note:
    def __init__(self, engine: Engine, user: str, mailbox: Mailbox) -> None:
        self._engine = engine
        self._record = import_record_of(user)
        self._field = hashlib.sha256(os.fsencode(mailbox.name)).hexdigest()

    async def read(self) -> set[bytes]:
        [[marks]] = await self._engine.records.read((self._record, [self._field]))
        marks = marks or b""
        return {marks[start : start + _MARK_BYTES] for start in range(0, len(marks), _MARK_BYTES)}

    async def write(self, marks: set[bytes]) -> None:
        lifetime = self._engine.config.limits.lesson_days * DAY
        await self._engine.records.write(
            self._record, {self._field: b"".join(marks)}, lifetime=lifetime
        )
