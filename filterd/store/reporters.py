"""A reporter's record: their lessons, their own model, and their last change to the site.

The site's own lessons belong to the reporter SITE, whose own model stays empty.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b
from itertools import chain

from msgspec import Struct

from filterd.bayes.counts import Layers
from filterd.config import Thresholds
from filterd.errors import DamagedModelError
from filterd.paging import pages
from filterd.store.lessons import Lesson, Taught
from filterd.store.packing import UnreadableError, decoder, unpack_counts, unsqueeze_features
from filterd.store.records import Read, Records
from filterd.verdict import Label

MODEL_FIELDS = ("version", "state", "counts", "recent")
PAGE = 256  # lessons in one call to the store
_PREFIX = "model:"


class State(Struct, frozen=True, omit_defaults=True):
    """What is known of a reporter without reading their lessons."""

    hams: int = 0
    spams: int = 0
    unweighed: int = 0
    oldest: float = 0.0  # no lesson is older
    thresholds: Thresholds | None = None
    last_label: Label | None = None
    run: int = 0  # reports in a row with the last label
    unsettled: int = 0  # lessons since the last refit that came in a one-sided order
    refits: int = 0  # finished so far

    @property
    def lessons(self) -> int:
        return self.hams + self.spams


@dataclass(frozen=True, slots=True)
class UserModel:
    version: bytes | None = None  # random, and new at each change; None where there is no record
    state: State = field(default_factory=State)
    counts: Layers = field(default_factory=Layers)
    published: bool = True  # the site has this version's lessons
    damaged: bool = False


_NOBODY = UserModel()
_decode_state = decoder(State)
_decode_lesson = decoder(Lesson)


def record_of(user: str) -> str:
    return _PREFIX + user


def import_record_of(user: str) -> str:
    """Where a mailbox import notes what it has taught."""
    return f"import:{tag_of(user).hex()}"


@lru_cache(maxsize=1024)
def tag_of(user: str) -> bytes:
    """How the journal names a reporter, so that erasing them leaves no address behind."""
    return blake2b(user.encode(), digest_size=16).digest()


def lesson_fields(digest: bytes) -> tuple[str, str]:
    """Apart, so that listing or reweighing lessons does not move their features."""
    return f"l:{digest.hex()}", f"f:{digest.hex()}"


def lessons_read(user: str, digests: Sequence[bytes]) -> Read:
    return record_of(user), ["version", *chain.from_iterable(map(lesson_fields, digests))]


def lessons_from(fields: Sequence[bytes | None]) -> tuple[bytes | None, list[Taught]]:
    """From a `lessons_read`: the record's version, and those of the lessons that it has."""
    version, *values = fields
    found = []
    for lesson, features in zip(values[::2], values[1::2], strict=True):
        if lesson and features is not None:
            with suppress(UnreadableError):
                found.append(Taught(_decode_lesson(lesson), unsqueeze_features(features)))
    return version, found


def model_from(fields: Sequence[bytes | None], mark: bytes | None) -> UserModel:
    """From MODEL_FIELDS, and the version that the site last heard of."""
    version, state, base, recent = fields
    if not (mark or any(fields)):
        return _NOBODY
    if version and state and base and recent:
        with suppress(UnreadableError):
            counts = Layers(unpack_counts(base), unpack_counts(recent))
            return UserModel(version, _decode_state(state), counts, version == mark)
    return UserModel(version, published=False, damaged=any(fields))


def require_whole(model: UserModel) -> UserModel:
    if model.damaged:
        raise DamagedModelError("the user's model is incomplete; run `filterd check --rebuild`")
    return model


class Reporters:
    def __init__(self, records: Records) -> None:
        self._records = records

    async def names(self) -> AsyncIterator[str]:
        seen = set()
        async for record in self._records.names(_PREFIX):
            if record not in seen:
                seen.add(record)
                yield record.removeprefix(_PREFIX)

    async def state(self, user: str) -> State:
        [[state]] = await self._records.read((record_of(user), ["state"]))
        return _decode_state(state) if state else State()

    async def lessons(self, user: str) -> list[Lesson]:
        """Oldest first. A lesson that cannot be read is lost, here and in `find`."""
        found = {}
        async for page in self._records.fields(record_of(user), "l:"):
            for name, lesson in page.items():
                with suppress(UnreadableError):
                    found[name] = _decode_lesson(lesson)
        return sorted(found.values(), key=lambda lesson: (lesson.time, lesson.digest))

    async def find(self, user: str, digests: Sequence[bytes]) -> tuple[bytes | None, list[Taught]]:
        [fields] = await self._records.read(lessons_read(user, digests))
        return lessons_from(fields)

    async def taught(self, user: str, lessons: Sequence[Lesson]) -> AsyncIterator[list[Taught]]:
        """These lessons as they are now, with their features, a page at a time."""
        async for page in pages(lessons, PAGE):
            yield (await self.find(user, [lesson.digest for lesson in page]))[1]
