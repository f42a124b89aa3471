"""Records as Redis hashes. One key a record, so eviction never leaves half of one."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

from hiredis import pack_command
from redis.asyncio import RedisCluster
from redis.exceptions import RedisClusterException, RedisError, ResponseError

from filterd.errors import ConfigError, StoreError
from filterd.store.calls import calling
from filterd.store.records import Read
from filterd.store.redis_url import connect

_CALL_SECONDS = 5
_CONNECTIONS = 32  # redis-py's pool raises, rather than waits, past 100
_PAGE = 500

# ARGV: lifetime, the numbers of absent, expected and new fields, those fields, the fields to drop.
# HSET comes before HDEL, so that a Redis that is out of memory refuses before any change.
_WRITE = """
local key, at = KEYS[1], 5
for _ = 1, ARGV[2] do
  if redis.call('HEXISTS', key, ARGV[at]) == 1 then return 0 end
  at = at + 1
end
for _ = 1, ARGV[3] do
  if redis.call('HGET', key, ARGV[at]) ~= ARGV[at + 1] then return 0 end
  at = at + 2
end
for _ = 1, ARGV[4] do
  redis.call('HSET', key, ARGV[at], ARGV[at + 1])
  at = at + 2
end
for field = at, #ARGV do redis.call('HDEL', key, ARGV[field]) end
if ARGV[1] ~= '0' then redis.call('EXPIRE', key, ARGV[1]) end
return 1
"""


class RedisRecords:
    def __init__(self, url: str, prefix: str) -> None:
        try:
            self._client: Any = connect(url)
        except (ValueError, TypeError, RedisError, RedisClusterException) as error:
            # A URL that does not parse may have its password in the error's text.
            advice = "check its options, and write @ : / ? # in a password as %40 %3A %2F %3F %23"
            cause = advice if "@" in url else error
            raise ConfigError(f"store url: not a Redis URL; {cause}") from None
        parts = urlsplit(url)
        self._name = f"Redis at {parts.netloc.rpartition('@')[2] or parts.path}"
        self._prefix = prefix
        self._connections = asyncio.Semaphore(_CONNECTIONS)
        self._idle: list[Any] = []  # connections that stay taken from the pool

    async def _call(self, call: Callable[..., Awaitable[Any]], *arguments: object) -> Any:
        with calling(self._name, RedisError, RedisClusterException, OSError):
            async with asyncio.timeout(_CALL_SECONDS), self._connections:
                answer = await call(*arguments)
        # On Python 3.11, redis-py's use of wait_for can swallow a cancellation.
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError
        return answer

    async def read(self, *reads: Read) -> list[list[bytes | None]]:
        commands = [("HMGET", self._prefix + record, *fields) for record, fields in reads]
        return list(await self._call(self._send, commands))

    async def _send(self, commands: list[tuple[Any, ...]]) -> list[Any]:
        """The commands' answers, in one round trip."""
        if isinstance(self._client, RedisCluster):  # its client follows the slots as they move
            if len(commands) == 1:
                return [await self._client.execute_command(*commands[0])]
            pipeline = self._client.pipeline(transaction=False)
            for command in commands:
                pipeline.execute_command(*command)
            return list(await pipeline.execute())
        # Straight to a connection: the client's and the pool's bookkeeping would double the cost.
        pool = self._client.connection_pool
        connection = self._idle.pop() if self._idle else await pool.get_connection()
        try:
            await pool.ensure_connection(connection)
            await connection.send_packed_command(list(map(pack_command, commands)), False)
            return [await connection.read_response() for _ in commands]
        except BaseException:
            # Its answers may still be on their way, and the others may lead to a deposed primary.
            for doubtful in connection, *self._idle:
                await doubtful.disconnect(nowait=True)
            raise
        finally:
            self._idle.append(connection)

    async def write(
        self,
        record: str,
        put: Mapping[str, bytes],
        *,
        drop: Collection[str] = (),
        expect: Mapping[str, bytes | None] | None = None,
        lifetime: int | None = None,
    ) -> bool:
        absent = [name for name, value in (expect or {}).items() if value is None]
        present = [field for field in (expect or {}).items() if field[1] is not None]
        sizes = lifetime or 0, len(absent), len(present), len(put)
        fields = chain(absent, *present, *put.items(), drop)
        # EVAL rather than EVALSHA: a promoted replica or a new Cluster node has no scripts.
        command = "EVAL", _WRITE, 1, self._prefix + record, *sizes, *fields
        [written] = await self._call(self._send, [command])
        return bool(written)

    async def fields(self, record: str, prefix: str = "") -> AsyncIterator[dict[str, bytes]]:
        key, cursor = self._prefix + record, None
        while cursor != 0:
            scan = self._client.hscan
            cursor, page = await self._call(scan, key, cursor or 0, f"{prefix}*", _PAGE)
            yield {name.decode(): value for name, value in page.items()}

    async def names(self, prefix: str) -> AsyncIterator[str]:
        keys = self._client.scan_iter(f"{self._prefix}{prefix}*", _PAGE)

        async def next_page() -> list[bytes]:
            return [key for _ in range(_PAGE) if (key := await anext(keys, None))]

        while page := await self._call(next_page):
            for key in page:
                yield key.decode().removeprefix(self._prefix)

    async def warnings(self) -> list[str]:
        try:
            settings = await self._call(self._client.config_get, "*")
        except StoreError as error:
            if isinstance(error.__cause__, ResponseError):
                return [
                    "Redis hides its settings; see that appendonly is yes and nothing is evicted"
                ]
            raise
        found = []
        if settings.get("appendonly") != "yes":
            since = "since its last snapshot" if settings.get("save") else "that it has"
            found.append(f"a Redis crash would lose every lesson {since}; set appendonly yes")
        elif settings.get("appendfsync") == "no":
            found.append("Redis never syncs its log; set appendfsync everysec, or always")
        if settings.get("maxmemory") != "0" and "allkeys" in settings.get("maxmemory-policy", ""):
            found.append("Redis may evict lessons when it is full; set maxmemory-policy noeviction")
        return found

    async def close(self) -> None:
        await self._client.aclose()
