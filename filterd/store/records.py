"""The one small interface that Redis and SQLite provide: named records of named byte strings."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from typing import Protocol

Read = tuple[str, Sequence[str]]  # a record's name and some of its fields


class Records(Protocol):
    """Any call may raise StoreError. A write that raised may or may not have been applied."""

    async def read(self, *reads: Read) -> list[list[bytes | None]]:
        """The fields' values, in one round trip. Each record is read at a single moment."""

    async def write(
        self,
        record: str,
        put: Mapping[str, bytes],
        *,
        drop: Collection[str] = (),
        expect: Mapping[str, bytes | None] | None = None,
        lifetime: int | None = None,
    ) -> bool:
        """Change one record atomically, or return False where a field is not as expected.

        None expects a field to be absent. A record with no field does not exist, and one with
        a lifetime vanishes that many seconds from now.
        """

    def fields(self, record: str, prefix: str = "") -> AsyncIterator[dict[str, bytes]]:
        """The fields that start with the prefix, a page at a time. A field may come twice."""

    def names(self, prefix: str) -> AsyncIterator[str]:
        """The records that start with the prefix, in no order. A name may come twice."""

    async def warnings(self) -> list[str]:
        """The server's settings that could lose lessons, each with its cure."""

    async def close(self) -> None: ...
