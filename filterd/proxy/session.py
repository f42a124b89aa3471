"""One client's SMTP or LMTP session: the only file that knows aiosmtpd.

aiosmtpd reads and dispatches commands and starts TLS. Its MAIL, RCPT and DATA rewrite addresses,
refuse long lines and hold whole messages, so they are replaced here.
"""

import asyncio
import ssl
from collections import defaultdict
from contextlib import closing
from logging import WARNING, getLogger
from time import perf_counter

from aiosmtpd.smtp import SMTP, TLSSetupException

from filterd.config import Config
from filterd.intake.gate import Gate, hang_up
from filterd.intake.held import CHUNK_BYTES, HeldMessage
from filterd.intake.watchdog import Watchdog
from filterd.logs import log, log_bug
from filterd.proxy import replies
from filterd.proxy.envelope import XFORWARD_ATTRIBUTES, parse_mail, parse_rcpt, parse_xforward
from filterd.proxy.relay import Relay
from filterd.proxy.replies import Reply
from filterd.proxy.transaction import Transaction
from filterd.proxy.transparency import DataDecoder

COMMAND_BYTES = 2048  # RFC 3461 section 5.4 allows 1,036; this is Postfix's limit

_VERBS = ("MAIL", "RCPT", "DATA", "RSET", "NOOP", "QUIT", "VRFY", "HELP", "XFORWARD", "STARTTLS")
_OWN_EXTENSIONS = (
    b"PIPELINING",
    b"ENHANCEDSTATUSCODES",
    b" ".join((b"XFORWARD", *XFORWARD_ATTRIBUTES)),
)

# It would log unknown commands, which from a confused client are lines of a message.
getLogger("mail.log").disabled = True


class Session(SMTP):
    command_size_limit = COMMAND_BYTES
    line_length_limit = CHUNK_BYTES // 2  # sizes the read buffer; a message's lines have no limit

    def __init__(
        self, config: Config, gate: Gate, relay: Relay, tls: ssl.SSLContext | None
    ) -> None:
        self._config = config
        self._gate = gate
        self._relay = relay
        self._offered: dict[bytes, bytes] | None = None  # None until the client has greeted
        self._xforward: dict[bytes, bytes] = {}
        self._transaction: Transaction | None = None
        self._unsent: list[bytes] = []
        self._idle = Watchdog(config.limits.idle_seconds, lambda: self._hang_up(replies.TIMED_OUT))
        self.command_size_limits = defaultdict(lambda: COMMAND_BYTES)  # else shared by all sessions
        super().__init__(
            self,
            hostname=config.hostname,
            ident="LMTP filterd" if relay.lmtp else "ESMTP filterd",
            enable_SMTPUTF8=True,  # lets 8-bit commands through; what is offered is decided below
            tls_context=tls,
            loop=asyncio.get_running_loop(),
        )

    def __dir__(self) -> list[str]:
        """aiosmtpd finds the verbs, and spends most of a connection's set-up, through dir()."""
        greetings = ("LHLO",) if self._relay.lmtp else ("EHLO", "HELO")
        return [f"smtp_{verb}" for verb in greetings + _VERBS]

    # The connection.

    async def _handle_client(self) -> None:
        assert self.session
        try:
            if cause := self._gate.admit(self, self.session.peer):
                # Even for the untrusted this is temporary, so a mistaken setting bounces nothing.
                self._hang_up(Reply.of(f"421 4.3.2 {self.hostname}: {cause}"))
            else:
                await super()._handle_client()
        except OSError:
            pass  # the client has gone
        finally:
            self._end_transaction()
            self._hang_up()
            self._idle.close()
            self._gate.leave(self)

    def eof_received(self) -> bool:
        """Unlike aiosmtpd's, this and `connection_lost` never cancel a delivery midway."""
        self._reader.feed_eof()
        return not self._tls_protocol

    def connection_lost(self, error: Exception | None) -> None:
        asyncio.StreamReaderProtocol.connection_lost(self, error)
        self.transport = None

    def close_if_idle(self) -> None:
        if not self._transaction:
            self._hang_up(replies.SHUTTING_DOWN)

    def _hang_up(self, farewell: Reply | None = None) -> None:
        if farewell:
            self._unsent.append(farewell)
        self._write()
        if self._connected:
            hang_up(self._writer.transport)
        self.transport = None

    @property
    def _connected(self) -> bool:
        return self.transport is not None and not self.transport.is_closing()

    def _reset_timeout(self, duration: float | None = None) -> None:
        self._idle.restart()

    async def handle_exception(self, error: Exception) -> str:
        """aiosmtpd would answer 500, which bounces the mail."""
        if isinstance(error, EOFError | OSError):
            self._hang_up()
        else:
            log_bug("session-failed", listener=self._gate.name)
            self._hang_up(replies.SESSION_FAILED)
        self._end_transaction()
        return ""  # there is nobody left to tell

    # Replies.

    async def push(self, status: str | bytes) -> None:
        """Send a reply now, after any that are still owed."""
        await self._settle()
        if isinstance(status, str):  # aiosmtpd's; only the greeting may lack an enhanced code
            is_greeting = status.endswith(self.__ident__)
            status = Reply.of(status) if is_greeting else replies.with_status(Reply.of(status))
        self._unsent.append(status)
        self._write()
        await self._flush()

    async def _answer(self, reply: Reply | None) -> None:
        """Reply, or with None leave that to the next hop; but wait if more commands are here."""
        if reply:
            await self._settle()
            self._unsent.append(reply)
        if b"\n" not in self._buffered:  # RFC 2920 section 3.2
            await self._settle()
            await self._flush()

    async def _settle(self, data_follows: bool = False) -> None:
        """Get the next hop's replies to the commands that are queued for it."""
        if self._transaction and self._transaction.has_queued:
            self._idle.stop()
            self._unsent += await self._transaction.settle(data_follows)
            self._idle.restart()
            if self._transaction.refused:
                self._end_transaction()

    async def _flush(self) -> None:
        self.loop.call_soon(self._write)  # not at once, for the reason in Connection._exchange
        await self._writer.drain()
        if self._gate.closing:
            self.close_if_idle()
        if not self._connected:
            raise ConnectionResetError  # ends aiosmtpd's loop, with commands still unread

    def _write(self) -> None:
        if self._unsent and self._connected:
            self._writer.write(b"\r\n".join(self._unsent) + b"\r\n")
        self._unsent.clear()

    @property
    def _buffered(self) -> bytearray:
        return self._reader._buffer  # type: ignore[attr-defined, no-any-return]

    # Commands.

    async def smtp_EHLO(self, hostname: str) -> None:
        if not hostname:
            await self.push(replies.NEEDS_NAME)
            return
        await self._start_afresh()
        self._idle.stop()
        self._offered = await self._relay.next_hop.offer()
        self._idle.restart()
        lines = [self.hostname.encode(), *self._offered.values(), *_OWN_EXTENSIONS]
        if self.tls_context and not self._tls_protocol:
            lines.append(b"STARTTLS")
        await self.push(b"".join(b"250-%b\r\n" % line for line in lines[:-1]) + b"250 " + lines[-1])

    smtp_LHLO = smtp_EHLO

    async def smtp_HELO(self, hostname: str) -> None:
        if hostname:
            await self._start_afresh()
            self._offered = {}
        await self.push(b"250 " + self.hostname.encode() if hostname else replies.NEEDS_NAME)

    async def smtp_STARTTLS(self, arg: str) -> None:
        if self._tls_protocol:
            await self.push(replies.ALREADY_TLS)
            return
        try:
            await super().smtp_STARTTLS(arg)
        except TLSSetupException as error:
            log("tls-failed", WARNING, listener=self._gate.name, cause=error.__cause__)
            self.transport = None
        if self._tls_protocol:  # RFC 3207 section 4.2: forget all that was said in the clear
            self._end_transaction()
            self._offered = None

    async def smtp_XFORWARD(self, arg: str | None) -> None:
        await self._settle()
        if self._transaction:
            await self._answer(replies.IN_TRANSACTION)
        elif attributes := parse_xforward(_as_sent(arg)):
            self._xforward |= attributes
            await self._answer(replies.OK)
        else:
            await self._answer(replies.BAD_XFORWARD)

    async def smtp_MAIL(self, arg: str | None) -> None:
        await self._settle()
        refusal = None
        if self._offered is None:
            refusal = replies.NEEDS_GREETING
        elif self._transaction:
            refusal = replies.IN_TRANSACTION
        elif not (envelope := parse_mail(_as_sent(arg))):
            refusal = replies.BAD_MAIL
        elif envelope.declared_size > self._config.limits.message_bytes:
            refusal = replies.TOO_BIG
        else:
            envelope.xforward = self._xforward
            self._transaction = Transaction(self._relay.next_hop, envelope, self._offered)
        await self._answer(refusal)

    async def smtp_RCPT(self, arg: str | None) -> None:
        limit = self._config.limits.recipients
        if self._transaction and self._transaction.recipient_count >= limit:
            await self._settle()  # those that the next hop refuses do not count
        refusal = None
        if not self._transaction:
            refusal = replies.NEEDS_MAIL
        elif self._transaction.recipient_count >= limit:
            refusal = replies.TOO_MANY_RECIPIENTS
        elif recipient := parse_rcpt(_as_sent(arg)):
            self._transaction.queue(recipient)
        else:
            refusal = replies.BAD_RCPT
        await self._answer(refusal)

    async def smtp_DATA(self, arg: str | None) -> None:
        await self._settle(data_follows=not arg)
        transaction = self._transaction
        if arg or not transaction or not transaction.envelope.recipients:
            await self.push(replies.NO_ARGUMENT if arg else replies.NEEDS_RCPT)
            return
        self._unsent.append(replies.START_DATA)
        await self._flush()
        started = perf_counter()
        with closing(HeldMessage(self._config)) as message:
            await self._receive(message)
            self._idle.stop()
            self._unsent += await self._relay.deliver(transaction.leg, message, started)
        self._idle.restart()
        self._end_transaction()
        await self._flush()

    async def smtp_RSET(self, arg: str | None) -> None:
        if not arg:
            await self._start_afresh()
        await self._answer(replies.NO_ARGUMENT if arg else replies.OK)

    async def smtp_VRFY(self, arg: str | None) -> None:
        await self.push(replies.CANNOT_VERIFY)  # aiosmtpd's address parser raises on odd input

    async def smtp_HELP(self, arg: str | None) -> None:
        await self.push(f"214 2.0.0 Commands: {' '.join(sorted(self._smtp_methods))}")

    async def smtp_QUIT(self, arg: str | None) -> None:
        await self._settle()
        self._hang_up(replies.BYE)

    async def _receive(self, message: HeldMessage) -> None:
        decoder = DataDecoder()
        while decoder.rest is None:
            data = await self._reader.read(CHUNK_BYTES)
            if not data:
                raise EOFError
            self._idle.count(len(data))
            message.append(decoder.feed(data))
        self._buffered[:0] = decoder.rest
        message.finish()

    async def _start_afresh(self) -> None:
        await self._settle()
        self._end_transaction()

    def _end_transaction(self) -> None:
        if self._transaction:
            self._transaction.leg.release()
        self._transaction, self._xforward = None, {}


def _as_sent(arg: str | None) -> bytes:
    return (arg or "").encode(errors="surrogateescape")
