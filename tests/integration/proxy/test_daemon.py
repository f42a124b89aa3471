"""The real daemon under strain: its memory is measured, and ordinary mail has to keep flowing."""

import re
import resource
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from tests.daemon import Daemon, free_port, wait_until
from tests.dialogues.next_hop import NextHop
from tests.dialogues.rig import MESSAGE, Client, below_our_fields

ALICE, BOB, FULL = b"alice@example.org", b"bob@example.org", b"full@example.org"
MB = 1_000_000


@pytest.fixture
def proxied(rig, tmp_path):
    """Starts a daemon in front of a rig's next hop. Gives it, that hop, and a way to connect."""
    with ExitStack() as stack:

        def start(settings=""):
            server, port = rig(hop=NextHop(lmtp=True)), free_port()
            listener = (
                f'[[listener]]\nprotocol = "smtp"\nlisten = "127.0.0.1:{port}"\n'
                f'next_hop = "{server.listener.next_hop}"\n'
            )
            daemon = stack.enter_context(Daemon(tmp_path / "filterd", f"{settings}\n{listener}"))

            def connect():
                client = stack.enter_context(closing(Client(("127.0.0.1", port))))
                client.greet()
                return client

            return daemon, server.hop, connect

        yield start


@contextmanager
def growing_less_than(limit, daemon):
    [worker] = daemon.workers()
    before = worker.memory_info().rss
    yield
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker.pid}/status").read_text())
    assert int(peak[1]) * 1024 - before < limit


@pytest.mark.parametrize(
    ("start", "filler"),
    [(MESSAGE, b"." + b"x" * 997 + b"\r\n"), (b"", b"X-Filler: " + b"x" * 988 + b"\r\n")],
    ids=["body", "header"],
)
def test_a_100_mb_message_takes_under_20_mb(proxied, start, filler):
    daemon, hop, connect = proxied('[users]\nopt_out = ["alice@example.org"]')
    large, other = connect(), connect()
    other.send(BOB)
    with growing_less_than(20 * MB, daemon):
        large.begin(b"large@example.org", ALICE)
        large.write(b"X-Spam-Flag: NO\r\n" + start)
        for number in range(100):
            large.write(filler.replace(b".", b"..") * 1000)
            if number % 10 == 0:
                assert other.send(BOB) == [250]
        assert large.ask(b".").startswith(b"250 ")
    expected = start + filler * 100_000
    # In a tuple, so that a failure does not try to print them.
    assert all((below_our_fields(hop.received_by(b"large@example.org")[0]) == expected,))
    assert all((hop.received_by(ALICE)[0] == b"X-Spam-Flag: NO\r\n" + expected,))


@pytest.mark.parametrize("in_data", [False, True])
def test_an_endless_line_is_not_kept(proxied, in_data):
    daemon, _, connect = proxied("[limits]\nmessage_bytes = 1000000")
    client = connect()
    client.send(BOB)
    with growing_less_than(20 * MB, daemon):
        if in_data:
            client.begin(BOB)
        for _ in range(100):
            client.write(b"x" * MB)
        assert client.ask(b"\r\n." if in_data else b"")[:3] == (b"552" if in_data else b"500")
    assert client.send(BOB) == [250]


def test_mail_flows_past_a_thousand_idle_connections(proxied):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8192), most))
    daemon, hop, connect = proxied()
    connect().send(BOB)
    with growing_less_than(30 * MB, daemon):
        idle = [connect() for _ in range(1000)]
        assert connect().send(BOB) == [250]
    assert idle[0].send(BOB) == [250]
    assert len(hop.writers) <= 2  # idle clients hold no connection to the next hop


def test_a_disk_that_takes_no_more_defers_only_large_mail(proxied):
    daemon, hop, connect = proxied()
    client = connect()
    client.send(BOB)
    daemon.workers()[0].rlimit(resource.RLIMIT_FSIZE, (2 * MB, 2 * MB))
    assert client.send(BOB, message=MESSAGE + b"x" * 2 * MB + b"\r\n") == [452]
    assert client.send(BOB) == [250]
    assert len(hop.deliveries) == 2
    assert "cannot write to state_dir" in daemon.log()


def test_mime_and_html_bombs_are_scored_and_delivered(proxied):
    daemon, hop, connect = proxied()
    client = connect()
    client.send(BOB)
    multipart = b"Content-Type: multipart/mixed; boundary=%d\r\n\r\n--%d\r\n"
    for bomb in (
        b"".join(multipart % (depth, depth) for depth in range(20_000)),
        multipart % (0, 0) + b"\r\n--0\r\n" * 100_000,
        b"Content-Type: text/html\r\n\r\n" + b"<div><b><table>" * 100_000 + b"\r\n",
    ):
        with growing_less_than(50 * MB, daemon):
            assert client.send(BOB, message=bomb) == [250]
        assert all((below_our_fields(hop.deliveries[-1].data) == bomb,))
        assert b"unscored" not in hop.deliveries[-1].data[:30]


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_a_note_of_partial_delivery_outlasts_a_crash(proxied, request, store):
    url = request.getfixturevalue("redis_server").url if store == "redis" else None
    daemon, hop, connect = proxied(f'[store]\nurl = "{url}"' if url else "")
    assert connect().send(ALICE, FULL) == [451]
    daemon.kill()
    wait_until(lambda: not hop.writers)
    daemon.start()
    del hop.script["DOT full"]
    assert connect().send(ALICE, FULL, message=b"Received: by mx\r\n" + MESSAGE) == [250]
    assert [each.recipients for each in hop.deliveries] == [[ALICE], [FULL]]


def test_with_the_store_down_mail_goes_on_unscored(proxied):
    _, hop, connect = proxied('[store]\nurl = "unix:///nonexistent/redis.sock"')
    client = connect()
    assert client.send(ALICE, FULL) == [451]
    del hop.script["DOT full"]
    assert client.send(ALICE, FULL) == [250]
    [data] = hop.received_by(FULL)
    assert data.startswith(b"X-Filterd-Result: unscored; reason=store-unavailable; id=")
