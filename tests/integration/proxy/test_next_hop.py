"""However the next hop fails, the sender hears 250 only for mail that it took."""

import pytest

from tests.daemon import wait_until
from tests.dialogues.next_hop import HANG_UP, SILENCE, NextHop
from tests.dialogues.rig import MESSAGE, below_our_fields, stuff

BOB, CAROL = b"bob@example.org", b"carol@example.org"
MAIL, RCPT = b"MAIL FROM:<sender@example.net>", b"RCPT TO:<bob@example.org>"


def attempt(client):
    """The first refusal, or else the reply to the dot."""
    for command in MAIL, RCPT, b"DATA", stuff(MESSAGE)[:-2]:
        if (reply := client.ask(command))[:1] not in b"23":
            break
    client.ask(b"RSET")
    return reply


def test_a_dead_next_hop_defers_mail_until_it_is_back(rig):
    server = rig(hop_is_up=False)
    client = server.connect()
    client.write(MAIL + b"\r\n" + RCPT + b"\r\nDATA\r\n")
    assert client.codes(3) == [451, 451, 503]
    server.start_hop()
    assert client.send(BOB) == [250]


def test_a_parameter_that_we_invited_does_not_bounce_mail(rig):
    server = rig(hop=NextHop(extensions=["PIPELINING"]), hop_is_up=False)
    server.hop.script["MAIL"] = "555 5.5.4 Unsupported"
    early = server.connect()  # was offered DSN, as the next hop was unknown
    server.start_hop()
    assert early.ask(MAIL + b" RET=HDRS").startswith(b"451 ")
    assert server.connect().ask(MAIL + b" RET=HDRS").startswith(b"555 ")


@pytest.mark.parametrize("step", ["GREETING", "EHLO", "MAIL", "RCPT", "DATA", "DOT"])
@pytest.mark.parametrize(
    "fault", [HANG_UP, SILENCE, "421 4.3.2 Going down", "nonsense", "530 5.7.0 Log in first"]
)
def test_a_fault_at_any_step_is_temporary(rig, step, fault):
    server = rig(limits={"next_hop_seconds": 0.03} if fault == SILENCE else {})
    server.hop.script[step] = fault
    client = server.connect()
    assert attempt(client).startswith(b"451 4.4.0 The next hop ")
    assert not server.hop.deliveries
    assert server.hop.dots <= 1  # whether to risk a duplicate is not filterd's decision
    if fault != SILENCE:
        del server.hop.script[step]
        assert attempt(client).startswith(b"250 ")


@pytest.mark.parametrize(
    ("step", "reply"),
    [
        ("GREETING", "554 5.3.2 No service"),
        ("DATA", "250 Taken, without having seen it"),
        ("DATA", "354 Go ahead\r\n250 Taken, without having seen it"),
        ("MAIL", "354 Go ahead"),
        ("MAIL", "503 5.5.1 Nested MAIL command"),
        ("RCPT", "250-One code\r\n550 and another"),
        ("DOT", "354 Go on"),
    ],
)
def test_a_reply_out_of_place_is_temporary(rig, step, reply):
    server = rig()
    server.hop.script[step] = reply
    assert attempt(server.connect()).startswith(b"451 ")


def test_a_refusal_of_data_or_over_several_lines_is_passed_on(rig):
    server = rig()
    server.hop.script["DATA"] = "554-5.7.1 Not from you\r\n554 5.7.1 Ever"
    assert attempt(server.connect()).startswith(b"554-5.7.1 Not from you\r\n554 5.7.1 Ever")


@pytest.mark.parametrize("step", ["MAIL", "RCPT", "DATA"])
@pytest.mark.parametrize("fault", [HANG_UP, "421 4.4.2 Idle for too long"])
@pytest.mark.parametrize("recipients", [[BOB], [BOB, CAROL]])
def test_a_stale_connection_is_replaced_unseen(rig, step, fault, recipients):
    server = rig()
    client = server.connect()
    client.send(b"first@example.org")
    server.hop.script[step] = [fault]
    assert client.send(*recipients) == [250]
    assert [each.recipients for each in server.hop.deliveries[1:]] == [recipients]


@pytest.mark.parametrize("recipients", [[BOB], [BOB, CAROL]])
def test_the_next_hop_may_give_up_while_the_client_is_still_sending(rig, recipients):
    server = rig()
    client = server.connect()
    client.begin(*recipients)
    server.call(lambda: server.hop.writers[0].close())
    wait_until(lambda: not server.hop.writers)
    client.write(stuff(MESSAGE))
    assert client.codes(1) == [250]
    assert [each.recipients for each in server.hop.deliveries] == [recipients]


def test_recipients_outlive_the_connection_that_vetted_them(rig):
    server = rig()
    client = server.connect()
    client.ask(MAIL)
    client.ask(RCPT)
    server.hop.script["RCPT carol"] = "nonsense"
    assert client.ask(b"RCPT TO:<carol@example.org>").startswith(b"451 ")
    client.ask(b"DATA")
    assert client.ask(stuff(MESSAGE)[:-2]).startswith(b"250 ")
    assert server.hop.deliveries[0].recipients == [BOB]


def test_lmtp_replies_that_came_before_a_crash_count(rig):
    server = rig("lmtp", NextHop(lmtp=True))
    server.hop.script["DOT carol"] = HANG_UP
    codes = server.connect().send(BOB, CAROL, b"dave@example.org", b"erin@spam.example")
    assert codes == [250, 451, 451, 250]


def test_a_next_hop_that_stops_reading_a_large_message_defers_it(rig):
    server = rig(limits={"next_hop_seconds": 0.5})
    client = server.connect()
    client.begin(BOB)
    server.call(lambda: server.hop.writers[0].transport.pause_reading())
    client.write(b"x" * 20_000_000 + b"\r\n.\r\n")
    assert client.codes(1) == [451]


@pytest.mark.parametrize("lmtp_out", [False, True])
@pytest.mark.parametrize("protocol", ["smtp", "lmtp"])
@pytest.mark.parametrize("extensions", [[], ["PIPELINING"]])
def test_recipients_with_one_verdict_share_a_copy(rig, protocol, lmtp_out, extensions):
    server = rig(protocol, NextHop(lmtp_out, extensions))
    spam = [b"a@worse.example", b"b@spam.example"]
    others = [b"c@unsure.example", b"d@unscored.example"]
    assert set(server.connect().send(spam[0], BOB, *others, spam[1], CAROL)) == {250}
    copies = {tuple(each.recipients): each.data for each in server.hop.deliveries}
    assert {to: data[18:].split(b"; id=")[0] for to, data in copies.items()} == {
        tuple(spam): b"spam; probability=0.998; model=site",
        (BOB, CAROL): b"ham; probability=0.018; model=site",
        (others[0],): b"unsure; probability=0.731; model=site",
        (others[1],): b"unscored; reason=store-unavailable",
    }
    assert {below_our_fields(data) for data in copies.values()} == {MESSAGE}
    assert len(server.engine.scored) == 1


def test_clients_that_greet_together_share_one_connection(rig):
    server = rig(limits={"next_hop_seconds": 1})
    server.hop.script["EHLO"] = SILENCE
    clients = [server.connect(greet=False) for _ in range(20)]
    server.call(lambda: [client.write(b"EHLO client\r\n") for client in clients])
    assert all(client.codes(2) == [220, 250] for client in clients)
    assert server.hop.connections == 1


def test_an_idle_connection_is_closed_politely(rig, monkeypatch):
    monkeypatch.setattr("filterd.proxy.connection.IDLE_SECONDS", 0.02)
    server = rig()
    server.connect().send(BOB)
    wait_until(lambda: server.hop.commands[-1] == b"QUIT")
