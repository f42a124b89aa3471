"""Ordinary mail keeps flowing through a real daemon under strain.

For the full sizes, and to see the figures: FULL_SIZE=1 pytest -s --timeout=0 THIS_FILE
"""

import os
import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from statistics import median

import pytest

from tests.daemon import Daemon, free_port, wait_until
from tests.dialogues.rig import Client
from tests.mail import make_mail, write_folder

FULL_SIZE = bool(os.environ.get("FULL_SIZE"))
ALICE, BOB, MB = b"alice@example.org", b"bob@example.org", 1_000_000


class Site(ExitStack):
    """One worker, between this test's clients and a next hop."""

    def start(self, folder, server, settings=""):
        self.hop, self._port = server.hop, free_port()
        listener = (
            f'[[listener]]\nprotocol = "smtp"\nlisten = "127.0.0.1:{self._port}"\n'
            f'next_hop = "{server.listener.next_hop}"\n'
        )
        self.daemon = Daemon(folder, f"{listener}{settings}")
        self.daemon.teach_site(50)
        self.enter_context(self.daemon)
        [self.worker] = self.daemon.workers()
        self.connect().send(ALICE)
        return self

    def connect(self):
        client = self.enter_context(closing(Client(("127.0.0.1", self._port))))
        client.greet()
        return client

    @contextmanager
    def ordinary_mail(self):
        """All through the block, messages go one after another. Each must be scored."""
        client, stop, waits = self.connect(), threading.Event(), []

        def keep_sending():
            while not stop.wait(0.01):
                started = time.monotonic()
                assert client.send(ALICE, message=make_mail("ham", len(waits))) == [250]
                waits.append(time.monotonic() - started)

        with ThreadPoolExecutor(1) as thread:
            sending = thread.submit(keep_sending)
            try:
                yield
            finally:
                stop.set()
            sending.result()
        print(f"{len(waits)} messages: median {median(waits):.3f} s, longest {max(waits):.3f} s")
        assert len(waits) > 10 and max(waits) < 5
        assert self.daemon.metric("filterd_verdicts_total", verdict="ham") > len(waits) * 0.9


@pytest.fixture
def site(rig, tmp_path):
    server = rig()
    with Site() as site:
        yield lambda settings="": site.start(tmp_path, server, settings)


def test_made_up_recipients_leave_the_store_and_the_cache_bounded(site, redis_server):
    recipients, limit = (1_000_000, 192 << 20) if FULL_SIZE else (15_000, 129 << 20)
    site = site(f'[store]\nurl = "{redis_server.url}"\ncache_bytes = {limit}')
    client, keys, memory = site.connect(), set(redis_server.cli("keys", "*").split()), []
    before = site.worker.memory_info().rss
    for first in range(0, recipients, 1000):
        assert client.send(
            *(b"made-up-%d@example.org" % n for n in range(first, first + 1000))
        ) == [250]
        memory.append(site.worker.memory_info().rss - before)
        site.hop.commands.clear()
    print("extra MB:", *(size // MB for size in memory[:: len(memory) // 10]), max(memory) // MB)
    assert site.daemon.metric("filterd_cache_lookups_total", result="miss") >= recipients
    assert site.daemon.metric("filterd_cache_bytes") <= limit
    assert max(memory) < limit - (128 << 20) + 20 * MB
    assert set(redis_server.cli("keys", "*").split()) == keys


def test_twenty_messages_pass_a_frozen_redis_after_one_deadline(site, redis_server):
    site = site(f'[store]\nurl = "{redis_server.url}"')
    waits = []
    with redis_server.frozen():
        for number in range(20):
            started = time.monotonic()
            assert site.connect().send(ALICE, b"new%d@example.org" % number) == [250]
            waits.append(time.monotonic() - started)
            time.sleep(0.25 * FULL_SIZE)  # so that the breaker's probes come between them
    print(f"20 messages in {sum(waits):.2f} s, the first in {waits[0]:.2f} s")
    assert sum(wait > 1.9 for wait in waits) == 1


def test_an_import_and_a_full_spool_do_not_stall_mail(site, tmp_path):
    site, count = site(), 10_000 if FULL_SIZE else 400
    folders = {
        label: write_folder(tmp_path / "old" / label, label, count) for label in ("ham", "spam")
    }
    spool = site.daemon.state_dir / "spool"
    with site.ordinary_mail():
        for label, folder in folders.items():
            assert site.daemon.run("learn", f"--{label}", "--site", folder).returncode == 0
        for number in range(count // 4):  # all of one label first, which forces refits
            label, name = "ham" if number < count // 8 else "spam", f"{number:06}"
            (spool / "tmp" / name).write_bytes(f"{label} bob\n".encode() + make_mail(label, number))
            (spool / "tmp" / name).rename(spool / "new" / name)
        wait_until(lambda: not any((spool / "new").iterdir()), 300)
    assert site.daemon.metric("filterd_reports_total") == count // 4


def test_every_nuisance_at_once_under_a_cap_on_memory(site):
    """Idle connections, a message that trickles, bombs and a huge message."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8192), most))
    site = site()
    site.worker.rlimit(resource.RLIMIT_DATA, (site.worker.memory_info().data + 64 * MB,) * 2)
    multipart = b"Content-Type: multipart/mixed; boundary=%d\r\n\r\n--%d\r\n"
    bombs = [
        b"".join(multipart % (depth, depth) for depth in range(20_000)),
        multipart % (0, 0) + b"\r\n--0\r\n" * 100_000,
        b"Content-Type: text/html\r\n\r\n" + b"<div><b><table>" * 100_000 + b"\r\n",
    ]
    with site.ordinary_mail():
        slow, large, *_ = [site.connect() for _ in range(1002)]
        slow.begin(b"slow@example.org")
        for bomb in bombs:
            slow.write(b"x")
            assert large.send(BOB, message=bomb) == [250]
            time.sleep(60 * FULL_SIZE)
        before, peak = site.worker.memory_info().rss, 0
        large.begin(BOB)
        for _ in range(100):
            large.write((b"x" * 998 + b"\r\n") * 1000)
            peak = max(peak, site.worker.memory_info().rss)
        with ThreadPoolExecutor(1) as thread:
            reply = thread.submit(large.ask, b".")
            while not reply.done():
                peak = max(peak, site.worker.memory_info().rss)
                time.sleep(0.005)
        assert reply.result().startswith(b"250") and slow.ask(b"\r\n.").startswith(b"250")
    print(f"100 MB took {(peak - before) / MB:.1f} MB")
    assert site.daemon.workers() == [site.worker]
    assert "Traceback" not in site.daemon.log()
