"""The load generator and the next hop. They run in the benchmark's process, which is not counted.

A client makes a request with `prepare`, ahead of the clock, and gets its answer with `send`.
"""

import asyncio
import random
import re
import time

CONNECTIONS = 8
_LENGTH = re.compile(rb"\ncontent-length: *(\d+)", re.IGNORECASE)
_CLOSING = re.compile(rb"\nconnection: *close", re.IGNORECASE)


class Client:
    def __init__(self, port):
        self.port = port
        self._idle = []

    async def send(self, request):
        """As an MTA does, it tries another connection where a reload has closed one."""
        for attempts_left in reversed(range(len(self._idle) + 3)):
            kept = bool(self._idle)
            reader, writer = self._idle.pop() if kept else await self._connect()
            try:
                if not kept:
                    await self._greet(reader, writer)
                answer, reusable = await self._exchange(reader, writer, request)
                break
            except (ConnectionError, EOFError):
                writer.close()
                if not attempts_left:
                    raise
        if reusable:
            self._idle.append((reader, writer))
        else:
            writer.close()
        return answer

    def _connect(self):
        return asyncio.open_connection("127.0.0.1", self.port)

    async def _greet(self, reader, writer):
        pass

    async def aclose(self):
        while self._idle:
            self._idle.pop()[1].close()


class Smtp(Client):
    """Pipelines its commands and reuses its connections, as a busy Postfix does."""

    def __init__(self, port, lmtp=False, reuse=True):
        super().__init__(port)
        self._lmtp, self._reuse = lmtp, reuse

    def prepare(self, message, *users):
        recipients = "".join(f"RCPT TO:<{user}>\r\n" for user in users)
        envelope = f"MAIL FROM:<sender@example.net> SIZE={len(message)}\r\n{recipients}DATA\r\n"
        data = (b"\n" + message).replace(b"\n.", b"\n..")[1:] + b".\r\n"
        return envelope.encode(), data, len(users) if self._lmtp else 1

    async def _greet(self, reader, writer):
        await reader.readline()
        writer.write(b"%b bench.example\r\n" % (b"LHLO" if self._lmtp else b"EHLO"))
        await reader.readuntil(b"\n250 ")
        await reader.readline()

    async def _exchange(self, reader, writer, request):
        envelope, data, replies = request
        if writer.is_closing():
            raise EOFError
        writer.write(envelope)
        while not (reply := await reader.readline()).startswith(b"354"):
            if not reply or reply.startswith(b"421"):
                raise EOFError
            assert reply.startswith(b"250"), reply
        writer.write(data)
        for _ in range(replies):
            reply = await reader.readline()
            assert reply.startswith(b"250"), reply
        if not self._reuse:
            writer.write(b"QUIT\r\n")
            await reader.readline()
        return reply, self._reuse


class Spamd(Client):
    def prepare(self, message, user):
        head = f"CHECK SPAMC/1.5\r\nUser: {user}\r\nContent-length: {len(message)}\r\n\r\n"
        return head.encode() + message

    async def _exchange(self, reader, writer, request):
        writer.write(request)
        answer = await reader.read()
        assert b" 0 EX_OK" in answer, answer
        return answer, False


class Http(Client):
    """Asks for keep-alive, and uses it where the server agrees. An answer is (status, body)."""

    def __init__(self, port, token=None):
        super().__init__(port)
        self._token = f"Authorization: Bearer {token}\r\n" if token else ""

    def prepare(self, message, path):
        return (
            f"POST {path} HTTP/1.1\r\nHost: bench.example\r\nConnection: keep-alive\r\n"
            f"{self._token}Content-Length: {len(message)}\r\n\r\n"
        ).encode() + message

    async def _exchange(self, reader, writer, request):
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        length = _LENGTH.search(head)
        body = await reader.readexactly(int(length[1])) if length else b""
        return (int(head.split()[1]), body), not _CLOSING.search(head)


async def flood(jobs):
    """Send each (client, request) as fast as CONNECTIONS connections allow. Gives the answers."""
    waiting, answers = iter(jobs), []

    async def connection():
        for client, request in waiting:
            answers.append(await client.send(request))

    await asyncio.gather(*(connection() for _ in range(CONNECTIONS)))
    return answers


async def paced(jobs, rate, until=lambda: False):
    """Send at random moments, `rate` a second, whatever the server's pace. Gives the delays."""

    async def timed(client, request, started):
        await client.send(request)
        return time.perf_counter() - started

    chance, tasks, due = random.Random(0), [], time.perf_counter()
    for client, request in jobs:
        due += chance.expovariate(rate)
        if (wait := due - time.perf_counter()) > 0:
            await asyncio.sleep(wait)
        tasks.append(asyncio.create_task(timed(client, request, time.perf_counter())))
        if until():
            break
    return await asyncio.gather(*tasks)


class Sink(asyncio.Protocol):
    """An SMTP and LMTP server that accepts everything and keeps nothing."""

    def connection_made(self, transport):
        self._transport = transport
        self._lmtp, self._in_data, self._recipients, self._held = False, False, 0, b""
        transport.write(b"220 sink\r\n")

    def data_received(self, data):
        data = self._held + data
        if self._in_data:
            self._in_data = not data.endswith(b"\r\n.\r\n")  # filterd waits for the reply
            self._held = data[-4:] if self._in_data else b""
            if not self._in_data:
                self._transport.write(b"250 ok\r\n" * (self._recipients if self._lmtp else 1))
        else:
            *lines, self._held = data.split(b"\r\n")
            self._transport.write(b"".join([self._reply(line[:4]) for line in lines]))

    def _reply(self, verb):
        if verb in (b"EHLO", b"LHLO"):
            self._lmtp = verb == b"LHLO"
            return b"250-sink\r\n250-PIPELINING\r\n250-8BITMIME\r\n250 SIZE\r\n"
        self._recipients = 0 if verb == b"MAIL" else self._recipients + (verb == b"RCPT")
        self._in_data = verb == b"DATA"
        return b"354 go on\r\n" if self._in_data else b"250 ok\r\n"
