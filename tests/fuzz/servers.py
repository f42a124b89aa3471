"""Fuzz targets that talk to a running listener, which must answer and must log no bug."""

import re
import socket
import sys
import tempfile
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from unittest import mock

from filterd.engine import open_engine
from filterd.store.memory import MemoryRecords
from tests.dialogues.next_hop import HANG_UP, NextHop
from tests.dialogues.rig import MESSAGE, Client, Rig, below_our_fields, stuff
from tests.fuzz.mutation import mutate
from tests.fuzz.parsers import REPLY_WORDS, SPAMD_REQUESTS

RECIPIENTS = [b"a@example.org", b"b@spam.example", b"c@example.org"]
DIALOGUE = (
    b"XFORWARD NAME=a IDENT=b\r\nMAIL FROM:<a@example.net> SIZE=9 RET=FULL\r\n"
    b'RCPT TO:<"b c"@spam.example> NOTIFY=NEVER\r\nRCPT TO:<@a:c@example.org>\r\nDATA\r\n'
) + stuff(MESSAGE)
MINOR_VERBS = b"HELO a\r\nVRFY <a@b>\r\nHELP DATA\r\nNOOP a\r\nEHLO b\r\nQUIT\r\n"
COMMANDS = b"RSET,DATA,.,QUIT,HELP MAIL,VRFY <a>,VRFY (,STARTTLS,HELO a,RCPT TO:<unknown>,NOOP"
SMTP_WORDS = [*(each + b"\r\n" for each in COMMANDS.split(b",")), *b'< > " \\ @ = ( =? [ ,'.split()]


@contextmanager
def running(*arguments, **options):
    def bug(*_, **__):
        server.loop_errors.append(sys.exception())

    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Rig(Path(folder), *arguments, unix=True, **options).start()) as server,
        mock.patch("filterd.proxy.session.log_bug", bug),
        mock.patch("filterd.proxy.relay.log_bug", bug),
        mock.patch("filterd.spamd.connection.log_bug", bug),
        mock.patch("filterd.engine.engine.log_bug", bug),
    ):
        yield server


def exchange(server, data):
    """All that the server says to this."""

    def write():
        with suppress(OSError):  # the server may have heard enough
            client.write(data)
            client.socket.shutdown(socket.SHUT_WR)

    answer = b""
    with closing(Client(server.address)) as client:
        writer = threading.Thread(target=write)
        writer.start()
        with suppress(ConnectionResetError):
            while more := client.socket.recv(1 << 20):
                answer += more
        writer.join()
    if server.loop_errors:
        raise AssertionError(server.loop_errors.pop())
    return answer


def commands(chance):
    with running() as server:
        while True:
            wire = mutate(chance, [DIALOGUE, DIALOGUE * 2, MINOR_VERBS], SMTP_WORDS)[:50_000]
            yield wire
            answer = exchange(server, b"EHLO client\r\n" + wire)
            assert re.fullmatch(rb"([2-5]\d\d[ -][^\r\n]*\r\n)+", answer)
            assert b"\n451 " not in answer  # the next hop never lost step with us
            acknowledged = len(re.findall(rb"\n250 2.0.0 Queued", answer))
            assert acknowledged <= len(server.hop.deliveries)
            _forget(server)


def next_hop(chance):
    """Whatever the next hop says, each 250 after the dot stands for a whole delivered message."""
    steps = ["GREETING", "LHLO", "RSET", "MAIL", "RCPT", "RCPT b", "DATA", "BODY", "DOT", "DOT b"]
    with running("lmtp", NextHop(lmtp=True), limits={"next_hop_seconds": 0.05}) as server:
        while True:
            # One line each: a next hop that makes up a whole extra 250 could fool any client.
            fault = re.sub(rb"[^ -~]", b"", mutate(chance, REPLY_WORDS, REPLY_WORDS))[:20_000]
            script = {
                step: [
                    chance.choice([HANG_UP, fault.decode()]) for _ in range(chance.randint(1, 3))
                ]
                for step in chance.sample(steps, 2)
                if not (step == "BODY" and fault.startswith(b"2"))
            }
            yield repr(script).encode()
            server.hop.script = script
            with closing(Client(server.address)) as client:
                client.greet(lmtp=True)
                client.ask(b"MAIL FROM:<>")
                chosen = chance.sample(RECIPIENTS, chance.randint(1, 3))
                taken = [to for to in chosen if client.ask(b"RCPT TO:<%b>" % to)[:1] == b"2"]
                if client.ask(b"DATA").startswith(b"354"):
                    client.write(stuff(MESSAGE))
                    for to, code in zip(taken, client.codes(len(taken)), strict=True):
                        if code < 400:
                            assert below_our_fields(server.hop.received_by(to)[0]) == MESSAGE
            assert not server.loop_errors
            _forget(server)


def spamd(chance):
    with running(
        "spamd",
        listener={"allow_tell": True},
        limits={"message_bytes": 400_000, "user_lessons": 50},
        open_engine=lambda config: open_engine(config, MemoryRecords()),
    ) as server:
        while True:
            wire = mutate(chance, SPAMD_REQUESTS, [b"User: ", b"Remove: local\r\n", b"-", b"0"])
            yield wire
            answer = exchange(server, wire)
            head, _, body = answer.partition(b"\r\n\r\n")
            if wire and not wire.startswith(b"SKIP"):
                assert re.match(rb"SPAMD/1\.\d \d+ [ -~]+\r\n", answer)
            if length := re.search(rb"Content-length: (\d+)", head):
                assert int(length[1]) == len(body)


def _forget(server):
    for records in server.hop.deliveries, server.hop.commands, server.engine.scored:
        records.clear()
