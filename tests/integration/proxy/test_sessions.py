"""Clients that come, go, stall or are not welcome; shutting down; the log and the metrics."""

import errno
import io
import select
import socket
import struct

import pytest
from prometheus_client import REGISTRY

from filterd.intake import gate
from filterd.intake.watchdog import PROGRESS_BYTES
from tests.daemon import wait_until
from tests.dialogues.rig import MESSAGE, below_our_fields, stuff

BOB = b"bob@example.org"


def metric(server, name, **labels):
    return REGISTRY.get_sample_value(name, {"listener": server.listener.listen, **labels})


def has_spoken(client, seconds):
    return bool(select.select([client.socket], [], [], seconds)[0])


def test_only_trusted_networks_and_unix_sockets_are_served(rig):
    server = rig(trusted_networks=("192.0.2.0/24",))
    client = server.connect(greet=False)
    assert client.reply().endswith(b"127.0.0.1 is not in trusted_networks")
    assert client.reply() == b""
    assert metric(server, "filterd_refused_connections_total") == 1
    assert rig(unix=True, trusted_networks=()).connect().send(BOB) == [250]


def test_connections_past_the_limit_are_refused_until_there_is_room(rig):
    server = rig(limits={"connections": 1})
    first = server.connect()
    assert server.connect(greet=False).reply().startswith(b"421 ")
    first.close()
    wait_until(lambda: metric(server, "filterd_connections") == 0)
    assert server.connect().send(BOB) == [250]


def test_a_connection_does_not_look_up_our_own_name(rig, monkeypatch):
    monkeypatch.setattr(socket, "getfqdn", None)
    assert rig().connect().send(BOB) == [250]


@pytest.mark.parametrize("in_data", [False, True])
def test_a_client_that_trickles_bytes_is_cut_off(rig, in_data):
    server = rig(limits={"idle_seconds": 0.5})
    client = server.connect()
    if in_data:
        client.begin(BOB)
    for _ in range(1000):
        if has_spoken(client, 0.03):
            break
        client.write(b"x\r\n" if in_data else b"x")
    else:
        pytest.fail("the client was never cut off")
    assert client.reply().startswith(b"421 4.4.2")
    assert server.hop.dots == 0


def test_the_idle_limit_cuts_neither_an_active_message_nor_a_slow_delivery(rig):
    server = rig(limits={"idle_seconds": 1})
    server.call(server.hop.may_answer_dot.clear)
    client = server.connect()
    client.begin(BOB)
    for _ in range(60):
        client.write(b"x" * PROGRESS_BYTES)
        assert not has_spoken(client, 0.02)
    client.write(b"\r\n.\r\n")
    assert not has_spoken(client, 1.2)
    server.call(server.hop.may_answer_dot.set)
    assert client.codes(1) == [250]


def test_a_message_that_is_cut_short_is_not_delivered(rig):
    server = rig()
    client = server.connect()
    client.begin(BOB)
    client.write(MESSAGE + b".\r")
    client.close()
    wait_until(lambda: not server.hop.writers)
    assert server.hop.dots == 0


def test_a_client_may_half_close_once_it_has_said_everything(rig):
    client = rig().connect()
    client.write(b"MAIL FROM:<>\r\nRCPT TO:<%b>\r\nDATA\r\n%b" % (BOB, stuff(MESSAGE)))
    client.socket.shutdown(socket.SHUT_WR)
    assert client.codes(4) == [250, 250, 354, 250]


def test_a_reset_does_not_cancel_a_commit(rig):
    server = rig()
    server.call(server.hop.may_answer_dot.clear)
    client = server.connect()
    client.begin(BOB, b"full@spam.example")
    client.write(stuff(MESSAGE))
    wait_until(lambda: server.hop.dots == 2)
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()
    server.call(lambda: None)
    server.call(server.hop.may_answer_dot.set)
    wait_until(lambda: metric(server, "filterd_connections") == 0)
    del server.hop.script["DOT full"]
    assert server.connect().send(BOB, b"full@spam.example") == [250]
    assert len(server.hop.received_by(BOB)) == 1


@pytest.mark.parametrize("protocol", ["smtp", "lmtp"])
def test_a_bug_of_ours_is_temporary(rig, logged, monkeypatch, protocol):
    server = rig(protocol)
    client = server.connect()
    with monkeypatch.context() as patch:
        patch.setattr("filterd.proxy.relay.group_into_copies", None)
        assert set(client.send(BOB, BOB)) == {451}
    assert client.send(BOB) == [250]
    monkeypatch.setattr("filterd.proxy.session.parse_mail", None)
    assert client.ask(b"MAIL FROM:<>").startswith(b"421 4.3.0")
    assert {"delivery-failed", "session-failed"} <= {event["event"] for event in logged()}


def test_a_full_disk_defers_large_mail_and_lets_small_mail_through(rig, monkeypatch, logged):
    class FillsUp(io.BytesIO):
        def write(self, data):
            if self.tell():
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data[:1000])

    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: FillsUp())
    server = rig()
    client = server.connect()
    assert client.send(BOB, message=MESSAGE + b"x" * 300_000 + b"\r\n") == [452]
    assert "No space left" in logged()[-1]["cause"]
    assert client.send(BOB) == [250]
    assert [below_our_fields(each.data) for each in server.hop.deliveries] == [MESSAGE]


def test_shutting_down_finishes_the_message_in_flight(rig):
    server = rig()
    idle, busy = server.connect(), server.connect()
    busy.begin(BOB)
    shutdown = server.begin_shutdown()
    assert idle.reply().startswith(b"421 4.3.2")
    with pytest.raises(ConnectionRefusedError), socket.socket() as late:
        late.connect(server.address)
    busy.write(stuff(MESSAGE))
    assert busy.codes(2) == [250, 421]
    shutdown.result(30)


def test_a_client_that_has_just_connected_may_still_send(rig, monkeypatch):
    monkeypatch.setattr(gate, "GRACE_SECONDS", 20)
    server = rig()
    client = server.connect()
    server.begin_shutdown()
    assert not has_spoken(client, 0.05)
    assert client.send(BOB) == [250]


def test_shutting_down_does_not_wait_for_ever(rig, monkeypatch):
    monkeypatch.setattr(gate, "FINISH_SECONDS", 0.02)
    server = rig()
    stalled = server.connect()
    stalled.begin(BOB)
    server.begin_shutdown().result(30)
    assert stalled.reply() == b""
    assert server.hop.dots == 0


def test_one_id_joins_the_reply_the_log_and_the_header(rig, logged):
    server = rig()
    client = server.connect()
    client.ask(b"XFORWARD IDENT=4F2A1")
    client.begin(BOB, b"\xff@spam.example")
    reply = client.ask(stuff(MESSAGE)[:-2])
    [fields] = logged()
    assert reply.endswith(f"(filterd id={fields['id']})".encode())
    assert f"; id={fields['id']}\r\n".encode() in server.hop.deliveries[0].data
    assert fields["queue_id"] == "4F2A1"
    assert (
        fields["recipients"] == r"bob@example.org:ham(0.018):250,\xff@spam.example:spam(0.998):250"
    )
    assert fields["reply"] == "250 2.0.0 Queued as 4711"
    assert "Hello" not in str(fields)
    client.send(BOB)
    assert "queue_id" not in logged()[-1]


def test_metrics_count_each_outcome_and_no_false_failure(rig):
    server = rig(unix=True)
    client = server.connect()
    client.write(b"MAIL FROM:<>\r\nRCPT TO:<unknown@example.org>\r\nDATA\r\nRSET\r\n")
    assert client.codes(4) == [250, 550, 503, 250]
    for name in b"bob", b"bob", b"full", b"rejecting":
        client.send(name + b"@example.org")
    for outcome, count in ("delivered", 2), ("deferred", 1), ("refused", 1):
        assert metric(server, "filterd_messages_total", outcome=outcome) == count
    for outcome, count in ("accepted", 2), ("deferred", 1), ("refused", 1), ("failed", 0):
        assert metric(server, "filterd_next_hop_attempts_total", outcome=outcome) == count
    server.hop.script["DOT"] = "hang up"
    client.send(BOB)
    assert metric(server, "filterd_next_hop_attempts_total", outcome="failed") == 1
