"""One listener and its next hop, on uvloop in a thread, with a blocking client to talk to it."""

import asyncio
import re
import socket
import threading
from contextlib import AsyncExitStack, ExitStack, closing
from types import SimpleNamespace

import uvloop

from filterd import proxy, spamd
from filterd.address import Directory
from filterd.config import Config, Limits, Listener
from filterd.store.memory import MemoryRecords
from filterd.verdict import Reason, Result, Verdict
from tests.dialogues.next_hop import NextHop

MESSAGE = b"From: sender@example.net\r\nSubject: Hello\r\n\r\nBody\r\n"
_OUR_FIELDS = re.compile(rb"X-Filterd-Result: .*\r\nX-Spam-Flag: .*\r\nX-Spam-Status: .*\r\n")


def below_our_fields(data):
    ours = _OUR_FIELDS.match(data)
    assert ours, data[:300]
    return data[ours.end() :]


def stuff(message):
    return re.sub(rb"(^|\r\n)\.", rb"\1..", message) + b".\r\n"


def unstuff(wire):
    """The message and what follows it, worked out line by line as RFC 5321 words it."""
    lines = wire.split(b"\r\n")
    end = lines.index(b".")
    message = (re.sub(rb"[\r\n]", b"\r\n", line.removeprefix(b".")) for line in lines[:end])
    return b"".join(line + b"\r\n" for line in message), b"\r\n".join(lines[end + 1 :])


class ScriptedEngine:
    """Gives the verdict that a recipient's domain names, such as bob@spam.example; else ham."""

    VERDICTS = (
        ("@spam.", Verdict(Result.SPAM, 6.0, 2.2)),
        ("@worse.", Verdict(Result.SPAM, 9.0, 2.2, personal=True)),
        ("@unsure.", Verdict(Result.UNSURE, 1.0, 2.2)),
        ("@vouched.", Verdict(Result.HAM, -5.0, 2.2, personal=True, vouched=True)),
        ("@unscored.", Verdict(Result.UNSCORED, reason=Reason.STORE)),
        ("", Verdict(Result.HAM, -4.0, 2.2)),
    )

    def __init__(self, config, records):
        self.directory, self.records = Directory(config.users), records
        self.breaker = SimpleNamespace(is_open=False)
        self.scored = []

    async def score_in_transit(self, prefix, users):
        self.scored.append((prefix, users))
        return [next(found for key, found in self.VERDICTS if key in user) for user in users]


class Rig:
    """`limits` and `listener` hold those sections' settings, and the other keywords Config's."""

    def __init__(
        self,
        folder,
        protocol="smtp",
        hop=None,
        *,
        unix=False,
        limits=None,
        listener=None,
        records=None,
        open_engine=None,
        **settings,
    ):
        self.protocol, self.hop = protocol, hop or NextHop()
        self._socket = _bound(folder / "in" if unix else None)
        self._hop_socket = _bound(folder / "out" if unix else None)
        self.address, hop_address = self._socket.getsockname(), self._hop_socket.getsockname()
        scheme = "lmtp" if self.hop.lmtp else "smtp"
        url = f"{scheme}+unix://{hop_address}" if unix else f"{scheme}://127.0.0.1:{hop_address[1]}"
        self.listener = Listener(
            protocol,
            f"unix:{self.address}" if unix else f"127.0.0.1:{self.address[1]}",
            None if protocol == "spamd" else url,
            **listener or {},
        )
        settings = {"state_dir": folder, "hostname": "filter.example", **settings}
        self.config = Config(limits=Limits(**limits or {}), **settings)
        self.engine = ScriptedEngine(self.config, records or MemoryRecords())
        self._open_engine = open_engine
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._serving, self._clients = AsyncExitStack(), ExitStack()
        self._hop_server = None
        self.loop_errors = []
        self._loop.set_exception_handler(lambda _, context: self.loop_errors.append(context))

    def start(self, hop_is_up=True):
        self._thread.start()
        self.run(self._serve())
        if hop_is_up:
            self.start_hop()
        return self

    def start_hop(self):
        unix = self._hop_socket.family == socket.AF_UNIX
        start = asyncio.start_unix_server if unix else asyncio.start_server
        self._hop_server = self.run(start(self.hop.serve, sock=self._hop_socket))

    def begin_shutdown(self):
        return asyncio.run_coroutine_threadsafe(self._serving.aclose(), self._loop)

    def close(self):
        self._clients.close()
        self.begin_shutdown().result(60)
        self.run(self._stop_hop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._hop_socket.close()
        assert not self.loop_errors

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def call(self, function):
        """Call it in the servers' thread."""

        async def called():
            return function()

        return self.run(called())

    def connect(self, greet=True):
        client = self._clients.enter_context(closing(Client(self.address)))
        if greet:
            client.greet(self.protocol == "lmtp")
        return client

    async def _serve(self):
        if self._open_engine:
            self.engine = await self._serving.enter_async_context(self._open_engine(self.config))
        way_in = spamd if self.protocol == "spamd" else proxy
        serving = way_in.serving(self._socket, self.listener, self.config, self.engine)
        await self._serving.enter_async_context(serving)

    async def _stop_hop(self):
        if self._hop_server:
            self._hop_server.close()
        self.hop.may_answer_dot.set()
        for writer in self.hop.writers:
            writer.transport.abort()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})


class Client:
    def __init__(self, address):
        self.socket = socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)
        self.socket.settimeout(60)
        self.socket.connect(address)
        if self.socket.family == socket.AF_INET:
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file = self.socket.makefile("rb")
        self.lmtp = False

    def greet(self, lmtp=False):
        self.lmtp = lmtp
        assert self.reply().startswith(b"220 ")
        assert self.ask(b"LHLO client" if lmtp else b"EHLO client").startswith(b"250")

    def write(self, data):
        self.socket.sendall(data)

    def reply(self):
        """The next whole reply; empty once the server has hung up."""
        lines = [self.file.readline()]
        while lines[-1][3:4] == b"-":
            lines.append(self.file.readline())
        return b"".join(lines).removesuffix(b"\r\n")

    def codes(self, count):
        return [int(self.reply()[:3]) for _ in range(count)]

    def ask(self, command):
        self.write(command + b"\r\n")
        return self.reply()

    def begin(self, *recipients, sender=b"sender@example.net"):
        """Pipeline the envelope and DATA, which must all be accepted."""
        rcpts = b"".join(b"RCPT TO:<%b>\r\n" % each for each in recipients)
        self.write(b"MAIL FROM:<%b>\r\n%bDATA\r\n" % (sender, rcpts))
        assert self.codes(len(recipients) + 2) == [250] * (len(recipients) + 1) + [354]

    def send(self, *recipients, message=MESSAGE, sender=b"sender@example.net"):
        """The codes after the final dot."""
        self.begin(*recipients, sender=sender)
        self.write(stuff(message))
        return self.codes(len(recipients) if self.lmtp else 1)

    def start_tls(self, context):
        self.file.close()
        self.socket = context.wrap_socket(self.socket, server_hostname="127.0.0.1")
        self.file = self.socket.makefile("rb")

    def close(self):
        self.file.close()
        self.socket.close()


def _bound(path):
    sock = socket.socket(socket.AF_UNIX if path else socket.AF_INET)
    sock.bind(str(path) if path else ("127.0.0.1", 0))
    return sock
