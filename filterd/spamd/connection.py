"""One spamd client, which makes one request."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import closing, suppress

from filterd.config import Config
from filterd.intake.gate import Gate, hang_up
from filterd.intake.held import CHUNK_BYTES, HeldMessage
from filterd.intake.watchdog import Watchdog
from filterd.logs import log, log_bug
from filterd.spamd.request import BodyDecoder, Exit, RefusedError, Request, parse_head
from filterd.spamd.verbs import Verbs

_DISCARD_SECONDS = 5  # how long a client that has been refused may go on sending


class Connection(asyncio.StreamReaderProtocol):
    def __init__(self, config: Config, gate: Gate, verbs: Verbs) -> None:
        self._config = config
        self._gate = gate
        self._verbs = verbs
        self._reader = asyncio.StreamReader(CHUNK_BYTES // 2)
        super().__init__(self._reader, self._serve)

    def close_if_idle(self) -> None:
        """A spamd client connects only when it has a request, so none is idle."""

    async def _serve(self, _: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._idle = Watchdog(self._config.limits.idle_seconds, writer.transport.abort)
        self._idle.restart()
        try:
            if cause := self._gate.admit(self, writer.get_extra_info("peername")):
                await self._refuse(RefusedError(Exit.TEMPFAIL, cause))
            else:
                await self._answer()
        except (OSError, EOFError):
            pass  # the client has gone
        except Exception:
            log_bug("request-failed", listener=self._gate.name)
            await self._refuse(RefusedError(Exit.TEMPFAIL, "internal error in filterd"))
        finally:
            hang_up(writer.transport)
            self._idle.close()
            self._gate.leave(self)

    async def _answer(self) -> None:
        try:
            request, rest = await self._read_head()
            self._verbs.vet(request)
            with closing(HeldMessage(self._config)) as message:
                await self._read_message(request, rest, message)
                self._idle.stop()
                await self._send(await self._verbs.answer(request, message))
        except RefusedError as refusal:
            outcome = "deferred" if refusal.code is Exit.TEMPFAIL else "refused"
            self._gate.metrics.messages[outcome].inc()
            log("request-refused", logging.WARNING, listener=self._gate.name, reply=str(refusal))
            await self._refuse(refusal)

    async def _read_head(self) -> tuple[Request, bytes]:
        data = b""
        while more := await self._reader.read(CHUNK_BYTES):
            data += more
            if head := parse_head(data):
                return head
        if not data:
            raise EOFError  # a check that the port is open
        raise RefusedError(Exit.PROTOCOL, "the request ends before its blank line")

    async def _read_message(self, request: Request, data: bytes, message: HeldMessage) -> None:
        too_big = RefusedError(Exit.DATAERR, "the message exceeds limits.message_bytes")
        unread = self._config.limits.message_bytes  # bounds compressed input as well
        if (request.length or 0) > unread:
            raise too_big
        decoder = BodyDecoder(request)
        while True:
            unread -= len(data)
            for piece in decoder.feed(data):
                message.append(piece)
                if message.too_big:
                    raise too_big
                if message.disk_error:
                    raise RefusedError(Exit.TEMPFAIL, "no room in state_dir to hold the message")
                if request.compressed:
                    await asyncio.sleep(0)  # one packet can unpack to the whole limit
            if decoder.complete or not (data := await self._reader.read(CHUNK_BYTES)):
                break
            if len(data) > unread and request.length is None:
                raise too_big
            self._idle.count(len(data))
        decoder.finish()
        message.finish()

    async def _send(self, answer: Iterable[bytes]) -> None:
        for number, piece in enumerate(answer):
            if number:
                self._idle.restart()
                await asyncio.sleep(0)
            if self._writer.is_closing():
                return
            self._writer.write(piece)
            if self._writer.transport.get_write_buffer_size() > CHUNK_BYTES // 16:
                self._idle.restart()
                await self._writer.drain()

    async def _refuse(self, refusal: RefusedError) -> None:
        if self._writer.is_closing():
            return
        # Closing with input unread resets the connection, and the client would miss the reason.
        with suppress(OSError):
            self._writer.write(f"SPAMD/1.5 {refusal}\r\n".encode(errors="replace"))
            self._writer.write_eof()
            async with asyncio.timeout(_DISCARD_SECONDS):
                while await self._reader.read(CHUNK_BYTES):
                    pass
