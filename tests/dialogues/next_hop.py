"""A next hop for tests that records what it gets and misbehaves to order.

It is as lax as the worst real server: a bare CR or LF ends a line, so smuggling would work on it.
"""

import asyncio
import re
from dataclasses import dataclass
from functools import partial

EXTENSIONS = ("PIPELINING", "SIZE 0", "8BITMIME", "SMTPUTF8", "DSN", "XFORWARD NAME ADDR IDENT")
HANG_UP, SILENCE = "hang up", "silence"
_LINE_END = re.compile(rb"\r\n|\r|\n")


@dataclass
class Delivery:
    sender: bytes
    recipients: list[bytes]
    data: bytes


class NextHop:
    """`script` maps a step, or a step and a local part, to a reply, HANG_UP or SILENCE.

    The steps are GREETING, the verbs, BODY (just after the 354) and DOT. A list is used up in turn.
    """

    def __init__(self, lmtp=False, extensions=EXTENSIONS, tls=None):
        self.lmtp, self.extensions, self.tls = lmtp, list(extensions), tls
        self.script = {
            "MAIL banned": "550 5.7.1 Banned sender",
            "RCPT unknown": "550 5.1.1 No such user",
            "RCPT busy": "450 4.2.1 Busy",
            "DOT full": "452 4.2.2 Mailbox full",
            "DOT rejecting": "554 5.6.0 Not wanted",
        }
        self.commands, self.deliveries, self.writers = [], [], []
        self.connections = 0
        self.may_answer_dot = asyncio.Event()
        self.may_answer_dot.set()
        self.dots = 0

    def received_by(self, address):
        return [each.data for each in self.deliveries for to in each.recipients if to == address]

    async def serve(self, reader, writer):
        self.connections += 1
        self.writers.append(writer)
        try:
            await self._converse(_lines(reader), writer)
        except (OSError, StopAsyncIteration):
            pass
        finally:
            self.writers.remove(writer)
            writer.close()

    async def _converse(self, lines, writer):
        async def say(step, usual, addresses=(), on_success=lambda: None):
            reply = self._scripted(step, addresses) or usual
            if reply == SILENCE:
                async for _ in lines:
                    pass
            if reply in (HANG_UP, SILENCE):
                raise ConnectionResetError
            if reply.startswith("2"):
                on_success()  # first, as a test in another thread may look once it has the reply
            writer.write(reply.encode() + b"\r\n" if reply else b"")
            return reply[:1] in "23"

        await say("GREETING", "220 hop.example")
        sender, recipients = None, []
        async for line in lines:
            self.commands.append(line)
            verb = line.split(b" ")[0].upper().decode("latin-1")
            address = line.partition(b"<")[2].rpartition(b">")[0]
            if verb == ("LHLO" if self.lmtp else "EHLO"):
                offer = "".join(f"250-{name}\r\n" for name in ["hop.example", *self.extensions])
                await say(verb, offer + ("250 STARTTLS" if self.tls else "250 HELP"))
            elif verb == "HELO" and not self.lmtp:
                await say(verb, "250 hop.example")
            elif verb == "STARTTLS":
                await say(verb, "220 Go ahead")
                await writer.start_tls(self.tls)
            elif verb == "MAIL" and sender is None:
                sender = address if await say(verb, "250 2.1.0 Sender OK", [address]) else None
            elif verb == "RCPT" and sender is not None:
                if await say(verb, "250 2.1.5 Recipient OK", [address]):
                    recipients.append(address)
            elif verb == "DATA" and recipients:
                if await say(verb, "354 Go ahead", recipients):
                    await say("BODY", "", recipients)
                    await self._take_message(lines, say, sender, recipients)
                    sender, recipients = None, []
            elif verb == "RSET" or (verb == "XFORWARD" and sender is None):
                sender, recipients = None, []
                await say(verb, "250 OK")
            elif verb == "QUIT":
                return
            else:
                await say("OUT OF TURN", "503 5.5.1 Out of turn")

    async def _take_message(self, lines, say, sender, recipients):
        body = []
        while (line := await anext(lines)) != b".":
            body.append(line.removeprefix(b".") + b"\r\n")
        self.dots += 1
        await self.may_answer_dot.wait()
        delivery = Delivery(sender, [], b"".join(body))

        def record(group):
            if not delivery.recipients:
                self.deliveries.append(delivery)
            delivery.recipients += group

        for group in [[each] for each in recipients] if self.lmtp else [recipients]:
            await say("DOT", "250 2.0.0 Queued as 4711", group, partial(record, group))

    def _scripted(self, step, addresses):
        names = [re.split(rb"[@+]", each)[0].decode("latin-1") for each in addresses]
        for key in *(f"{step} {name}" for name in names), step:
            if reply := self.script.get(key):
                return reply.pop(0) if isinstance(reply, list) else reply
        return None


async def _lines(reader):
    held = b""
    while data := await reader.read(1 << 20):
        text = held + data
        cut = len(text) - text.endswith(b"\r")
        *lines, held = _LINE_END.split(text[:cut])
        held += text[cut:]
        for line in lines:
            yield line
