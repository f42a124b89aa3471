"""Mail that a limited or old next hop would have taken without filterd still gets through."""

import asyncio

import pytest

from filterd.proxy import sending
from tests.dialogues.next_hop import NextHop
from tests.dialogues.rig import MESSAGE, below_our_fields, stuff

BOB, SPAMMED, UNSURE = b"bob@example.org", b"carol@spam.example", b"dave@unsure.example"
LIMIT = 5000


class OneAtATime(NextHop):
    """Further connections get `refusal` as their greeting, or with None wait for their turn."""

    def __init__(self, refusal):
        super().__init__()
        self._refusal, self._turn = refusal, asyncio.Lock()

    async def serve(self, reader, writer):
        if self._refusal and self._turn.locked():
            writer.write(self._refusal)
            writer.close()
            return
        async with self._turn:
            await super().serve(reader, writer)


def of_size(size, top=b""):
    return (top + MESSAGE).ljust(size - 2, b"x") + b"\r\n"


@pytest.mark.parametrize("refusal", [b"421 4.7.0 Too many connections\r\n", b"554 Busy\r\n", None])
def test_copies_take_turns_on_a_single_connection(rig, monkeypatch, refusal):
    monkeypatch.setattr(sending, "SPARE_CONNECTION_SECONDS", 0.05)
    server = rig(hop=OneAtATime(refusal))
    assert server.connect().send(BOB, SPAMMED, UNSURE) == [250]
    assert [each.recipients for each in server.hop.deliveries] == [[BOB], [SPAMMED], [UNSURE]]
    assert {below_our_fields(each.data) for each in server.hop.deliveries} == {MESSAGE}


def test_a_copy_that_fails_in_its_turn_is_all_that_the_retry_sends(rig):
    server = rig(hop=OneAtATime(b"421 4.7.0 Too many connections\r\n"))
    server.hop.script["DOT carol"] = ["452 4.2.2 Mailbox full"]
    client = server.connect()
    assert [client.send(BOB, SPAMMED) for _ in range(2)] == [[451], [250]]
    assert [each.recipients for each in server.hop.deliveries] == [[BOB], [SPAMMED]]


@pytest.mark.parametrize("shadow", [False, True])
def test_our_fields_never_push_a_message_past_the_size_limit(rig, shadow):
    server = rig(hop=NextHop(extensions=["PIPELINING", f"SIZE {LIMIT}"]), shadow=shadow)
    client = server.connect()
    for size in range(LIMIT - 200, LIMIT + 1):
        assert client.send(BOB, message=of_size(size)) == [250]
        assert server.hop.deliveries[-1].data.endswith(of_size(size))
    sizes = [len(each.data) for each in server.hop.deliveries]
    assert max(sizes) == LIMIT
    assert sizes.count(LIMIT) == 2  # the last with room for our fields, and the last of all


def test_a_message_with_no_room_for_our_fields_loses_forged_ones_and_keeps_its_flag(rig):
    server = rig(hop=NextHop(extensions=["PIPELINING", f"SIZE {LIMIT}"]))
    forged = b"X-Filterd-Result: ham\r\n"
    message = of_size(LIMIT, forged)
    server.connect().send(BOB, SPAMMED, message=message)
    assert server.hop.received_by(BOB) == [message.removeprefix(forged)]
    assert server.hop.received_by(SPAMMED) == [message.replace(forged, b"X-Spam-Flag: YES\r\n")]


def test_a_next_hop_that_knows_only_helo_is_offered_no_extension(rig):
    server = rig()
    server.hop.script |= {"EHLO": "502 What?", "HELO": "250-hop.example\r\n250 DSN is a word"}
    client = server.connect()
    assert b"DSN" not in client.ask(b"EHLO client")
    assert client.send(BOB) == [250]
    assert server.hop.commands[:2] == [b"EHLO filter.example", b"HELO filter.example"]


def test_helo_is_no_way_around_tls(rig):
    server = rig(listener={"next_hop_tls": True})
    server.hop.script["EHLO"] = "502 What?"
    assert server.connect().ask(b"MAIL FROM:<>").startswith(b"451 ")
    assert not any(command.startswith(b"MAIL") for command in server.hop.commands)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("550 No such user", b"550 5.0.0 No such user"),
        ("250", b"250 2.0.0 "),
        ("450-Not\r\n450 now", b"450-4.0.0 Not\r\n450 4.0.0 now"),
        ("550-5.1.1 No\r\n550 5.1.1 Never", b"550-5.1.1 No\r\n550 5.1.1 Never"),
    ],
)
def test_a_reply_with_no_enhanced_code_gets_one(rig, theirs, ours):
    server = rig()
    server.hop.script["RCPT"] = theirs
    client = server.connect()
    client.ask(b"MAIL FROM:<>")
    assert client.ask(b"RCPT TO:<%b>" % BOB) == ours


def test_a_long_refusal_inside_our_own_reply_keeps_to_the_line_limit(rig):
    server = rig()
    server.hop.script["DOT carol"] = "554 5.6.0 " + "x" * 495
    client = server.connect()
    client.begin(BOB, SPAMMED)
    assert len(client.ask(stuff(MESSAGE)[:-2]) + b"\r\n") <= 512
