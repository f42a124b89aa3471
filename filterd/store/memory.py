"""Records that last as long as the process, for replays."""

import time
from collections.abc import AsyncIterator, Collection, Mapping

from filterd.store.records import Read


class MemoryRecords:
    def __init__(self) -> None:
        self._records: dict[str, dict[str, bytes]] = {}
        self._expiry: dict[str, float] = {}

    def _get(self, record: str) -> dict[str, bytes]:
        if record in self._expiry and self._expiry[record] <= time.time():
            del self._expiry[record]
            self._records.pop(record, None)
        return self._records.get(record, {})

    async def read(self, *reads: Read) -> list[list[bytes | None]]:
        return [list(map(self._get(record).get, fields)) for record, fields in reads]

    async def write(
        self,
        record: str,
        put: Mapping[str, bytes],
        *,
        drop: Collection[str] = (),
        expect: Mapping[str, bytes | None] | None = None,
        lifetime: int | None = None,
    ) -> bool:
        fields = self._get(record)
        if expect and any(fields.get(name) != value for name, value in expect.items()):
            return False
        fields.update(put)
        for name in drop:
            fields.pop(name, None)
        self._records[record] = fields
        if lifetime:
            self._expiry[record] = time.time() + lifetime
        return True

    async def fields(self, record: str, prefix: str = "") -> AsyncIterator[dict[str, bytes]]:
        yield {name: value for name, value in self._get(record).items() if name.startswith(prefix)}

    async def names(self, prefix: str) -> AsyncIterator[str]:
        for record in list(self._records):
            if record.startswith(prefix) and self._get(record):
                yield record

    async def warnings(self) -> list[str]:
        return []

    async def close(self) -> None:
        pass
