"""One connection to the next hop: a pipelining SMTP and LMTP client.

Nothing here raises. A connection that fails closes itself, and from then on answers every command
with a 451 that names the cause. Closing without the final dot is how a delivery is called off.
"""

import asyncio
import ssl
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import cast

from filterd import config
from filterd.intake.watchdog import Watchdog
from filterd.proxy.replies import MalformedReplyError, Reply, ReplyParser
from filterd.proxy.transparency import END_OF_DATA, stuffed

CONNECT_SECONDS = 30  # up to the end of the greeting, unless limits.next_hop_seconds is less
IDLE_SECONDS = 2  # an unused connection ties up one of the next hop's processes

Extensions = dict[bytes, list[bytes]]  # keyword -> parameters


class Connection(asyncio.Protocol):
    def __init__(self, seconds: float, on_failure: Callable[["Connection"], None]) -> None:
        self.extensions: Extensions = {}
        self.failure: Reply | None = None
        self.hung_up = False  # the failure was the next hop's ending the connection
        self.expected_to_close = False  # so the failure is not worth a report
        self.needs_reset = False
        self.idle = Watchdog(IDLE_SECONDS, self.close)
        self._seconds = seconds
        self._on_failure = on_failure
        self._deadline = Watchdog(seconds, lambda: self.fail("did not answer in time"))
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport | None = None
        self._parser = ReplyParser()
        self._replies: list[Reply] = []
        self._due = 0
        self._unsent = b""
        self._answered: asyncio.Future[list[Reply]] | None = None
        self._writable = asyncio.Event()
        self._writable.set()

    @property
    def busy(self) -> bool:
        """Replies are still to come, as after a cancelled call."""
        return self._due > 0

    async def open(
        self, hop: config.NextHop, hostname: str, tls: ssl.SSLContext | None, seconds: float
    ) -> None:
        place = hop.endpoint
        greeting = self._exchange(b"", 1)  # it may come before the connect call returns
        try:
            async with asyncio.timeout(min(seconds, self._seconds)):
                if place.path:
                    await self._loop.create_unix_connection(lambda: self, place.path)
                else:
                    await self._loop.create_connection(lambda: self, place.host, place.port)
                self._require(await greeting)
                await self._greet(hop.lmtp, hostname.encode())
                if tls:
                    await self._start_tls(tls, place.host or "localhost")
                    await self._greet(hop.lmtp, hostname.encode())
        except OSError as error:
            self.fail(f"is unreachable: {str(error) or 'timed out'}")
        except asyncio.CancelledError:
            self.abort()
            raise

    def ask(self, commands: Sequence[bytes]) -> Awaitable[list[Reply]]:
        """Each command's reply."""
        if b"PIPELINING" in self.extensions:
            return self._exchange(b"".join(commands), len(commands))
        return self._ask_one_by_one(commands)

    async def send(self, top: bytes, message: Iterable[bytes], *, hold_last: bool) -> None:
        """Send a message up to its final dot. A chunk held back shares the dot's packet."""
        self._unsent = top
        for number, chunk in enumerate(stuffed(message)):
            if number:
                await self._flush()
            if self.failure:
                return
            self._unsent += chunk
        if not hold_last:
            await self._flush()

    def commit(self, replies: int) -> Awaitable[list[Reply]]:
        """Send the final dot. Replies that came before a failure still count."""
        self.needs_reset = False
        last, self._unsent = self._unsent, b""
        return self._exchange(last + END_OF_DATA, replies)

    def fail(self, cause: str, *, hung_up: bool = False) -> None:
        if self.failure:
            return
        self.failure = Reply.of(f"451 4.4.0 The next hop {cause}")
        self.hung_up = hung_up
        self.idle.close()
        self._deadline.close()
        if self._transport and not self._transport.is_closing():
            self._transport.abort()
        self._writable.set()
        self._answer()
        self._on_failure(self)

    def abort(self) -> None:
        self.expected_to_close = True
        self.fail("was left")

    def close(self) -> None:
        """Say goodbye, between transactions."""
        if self._transport and not self._transport.is_closing():
            self._transport.write(b"QUIT\r\n")
            self._transport.close()
        self.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        try:
            for reply in self._parser.feed(data):
                closing = reply.startswith(b"421")
                if closing or len(self._replies) >= self._due:
                    # A reply out of turn would be taken for a later command's.
                    self.fail(f"broke off: {reply.text}", hung_up=closing)
                    return
                self._replies.append(reply)
        except MalformedReplyError as error:
            self.fail(str(error))
        if len(self._replies) < self._due:
            return
        if self._parser.midway:
            self.fail("sent more than it was asked for")
        else:
            self._answer()

    def connection_lost(self, error: Exception | None) -> None:
        self.fail("closed the connection", hung_up=True)

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    async def _ask_one_by_one(self, commands: Sequence[bytes]) -> list[Reply]:
        return [(await self._exchange(command, 1))[0] for command in commands]

    async def _greet(self, lmtp: bool, name: bytes) -> None:
        replies = await self._exchange(b"%b %b\r\n" % (b"LHLO" if lmtp else b"EHLO", name), 1)
        offer = replies[0].split(b"\r\n")[1:]
        if replies[0].startswith((b"500", b"502")) and not lmtp:  # RFC 5321 section 3.2
            replies, offer = await self._exchange(b"HELO %b\r\n" % name, 1), []
        self._require(replies)
        lines = (line[4:].upper().split() for line in offer)
        self.extensions = {words[0]: words[1:] for words in lines if words}

    async def _start_tls(self, tls: ssl.SSLContext, name: str) -> None:
        if b"STARTTLS" not in self.extensions:
            self.fail("does not offer STARTTLS, which next_hop_tls requires")
        # Anything sent after this reply fails the connection, so no plain text crosses into TLS.
        self._require(await self._exchange(b"STARTTLS\r\n", 1))
        if self._transport and not self.failure:
            self._transport = await self._loop.start_tls(
                self._transport, self, tls, server_hostname=name
            )

    def _require(self, replies: list[Reply]) -> None:
        if not replies[0].accepted:
            self.fail(f"refused the connection: {replies[0].text}")

    def _exchange(self, data: bytes, count: int) -> asyncio.Future[list[Reply]]:
        """Send, and get that many replies."""
        self._due = count
        self._answered = answered = self._loop.create_future()
        if self.failure:
            self._answer()
        elif data:
            self._deadline.restart()
            # A write can hand the CPU to its reader. Put off until every session that is ready has
            # had its turn, it costs those their caches only once: a sixth less CPU under load.
            self._loop.call_soon(self._write, data)
        return answered

    def _answer(self) -> None:
        replies, answered = self._replies, self._answered
        if self.failure:
            replies += [self.failure] * (self._due - len(replies))
        self._replies, self._answered, self._due = [], None, 0
        self._deadline.stop()
        if answered and not answered.done():
            answered.set_result(replies)

    async def _flush(self) -> None:
        self._write(self._unsent)
        self._unsent = b""
        await asyncio.sleep(0)  # a large message must not keep other connections waiting
        self._deadline.restart()
        await self._writable.wait()
        self._deadline.stop()

    def _write(self, data: bytes) -> None:
        if self._transport and not self._transport.is_closing():
            self._transport.write(data)
