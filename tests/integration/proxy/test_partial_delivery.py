"""A retry skips those who have the message, and nothing else is ever skipped."""

import asyncio
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.errors import StoreError
from filterd.store import deliveries
from filterd.store.deliveries import Deliveries, Note, mark
from filterd.store.memory import MemoryRecords
from filterd.store.redis import RedisRecords
from tests.dialogues.next_hop import NextHop
from tests.dialogues.rig import MESSAGE, stuff

ALICE, BOB, FULL = b"alice@example.org", b"bob@example.org", b"full@spam.example"
NOTE = Note(delivered=frozenset([mark(ALICE)]), waiting=frozenset([mark(FULL)]))


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(deliveries, "TRUST_SECONDS", 0)


def copies(*servers):
    return Counter(to for each in servers for got in each.hop.deliveries for to in got.recipients)


def notes(server):
    async def names():
        return [name async for name in server.engine.records.names("delivery:")]

    return server.run(names())


def fail_once(server, message=MESSAGE):
    client = server.connect()
    assert client.send(ALICE, FULL, message=message) == [451]
    del server.hop.script["DOT full"]
    return client


@pytest.mark.parametrize("lmtp_out", [False, True])
@pytest.mark.parametrize("top", [b"", b"Received: by b\r\n\tid 2\r\nreceived: by c\r\n"])
def test_the_retry_reaches_only_those_who_wait(rig, lmtp_out, top):
    server = rig(hop=NextHop(lmtp_out))
    client = server.connect()
    for _ in range(2):
        assert client.send(ALICE, FULL, message=b"Received: by a\r\n" + MESSAGE) == [451]
    del server.hop.script["DOT full"]
    assert client.send(FULL, ALICE, message=top + MESSAGE) == [250]
    assert copies(server) == {ALICE: 1, FULL: 1}
    assert not notes(server)
    assert client.send(ALICE, FULL) == [250]  # the same again is a new message
    assert copies(server) == {ALICE: 2, FULL: 2}


def test_another_worker_honours_the_note_at_once(rig, monkeypatch):
    monkeypatch.setattr(deliveries, "TRUST_SECONDS", 0.2)
    records = MemoryRecords()
    first, second = rig(records=records), rig(records=records)
    del second.hop.script["DOT full"]
    retrying = second.connect()
    retrying.send(BOB)  # so that this worker has just seen that there is no note
    fail_once(first)
    assert retrying.send(ALICE, FULL) == [250]
    assert copies(first, second) == {ALICE: 1, FULL: 1, BOB: 1}


@pytest.mark.parametrize(
    "change",
    [
        {"sender": b"other@example.net"},
        {"message": MESSAGE + b"\r\n"},
        {"message": b"X-Other: 1\r\n" + MESSAGE},
        {"message": MESSAGE.replace(b"Subject", b"Received: lower down\r\nSubject")},
    ],
)
def test_a_different_message_is_no_retry(rig, monkeypatch, change):
    monkeypatch.setattr(deliveries, "_BUCKETS", 1)  # so that only the key tells senders apart
    server = rig()
    assert fail_once(server).send(ALICE, FULL, **change) == [250]
    assert copies(server)[ALICE] == 2


def test_large_messages_that_differ_in_their_last_line_are_different(rig):
    server = rig()
    large = MESSAGE + b"x" * 600_000
    client = fail_once(server, large + b"1\r\n")
    client.send(ALICE, FULL, message=large + b"2\r\n")
    assert copies(server) == {ALICE: 2, FULL: 1}
    client.send(ALICE, FULL, message=b"Received: by b\r\n" + large + b"1\r\n")
    assert copies(server) == {ALICE: 2, FULL: 2}


def test_the_same_message_to_nobody_who_waits_is_no_retry(rig):
    server = rig()
    client = fail_once(server)
    client.send(ALICE, BOB)
    assert copies(server) == {ALICE: 2, BOB: 1}
    client.send(ALICE, FULL)
    assert copies(server) == {ALICE: 2, BOB: 1, FULL: 1}


def test_a_retry_to_the_waiting_recipient_alone_uses_the_note_up(rig):
    server = rig()
    client = fail_once(server)
    client.send(FULL)
    client.send(ALICE, FULL)
    assert copies(server) == {ALICE: 2, FULL: 2}


def test_a_waiting_recipient_who_is_now_refused_still_marks_the_retry(rig):
    server = rig()
    client = fail_once(server)
    server.hop.script["RCPT full"] = "450 4.2.2 Mailbox full"
    client.write(
        b"MAIL FROM:<sender@example.net>\r\nRCPT TO:<%b>\r\nRCPT TO:<%b>\r\n" % (ALICE, FULL)
    )
    client.write(b"DATA\r\n" + stuff(MESSAGE))
    assert client.codes(5) == [250, 250, 450, 354, 250]
    assert copies(server) == {ALICE: 1}
    assert not notes(server)


def test_a_refusal_for_good_says_how_many_were_delivered(rig):
    server = rig(hop=NextHop(lmtp=True))
    client = server.connect()
    recipients = ALICE, FULL, b"rejecting@example.org"
    assert client.send(*recipients) == [451]
    del server.hop.script["DOT full"]
    client.begin(*recipients)
    assert client.ask(stuff(MESSAGE)[:-2]).startswith(b"554 5.3.0 Delivered to 2 of 3 recipients")
    assert copies(server) == {ALICE: 1, FULL: 1}
    assert not notes(server)


def test_no_copy_is_committed_while_another_cannot_be_sent(rig):
    server = rig()
    server.hop.script["DATA full"] = "451 4.3.0 Not now"
    assert server.connect().send(ALICE, FULL) == [451]
    assert server.hop.dots == 0
    assert not notes(server)


def test_ordinary_mail_asks_the_store_nothing(rig, monkeypatch):
    monkeypatch.setattr(deliveries, "TRUST_SECONDS", 60)
    server = rig()
    client = server.connect()
    client.send(ALICE)
    server.engine.records.read = server.engine.records.fields = server.engine.records.write = None
    assert client.send(ALICE, BOB, b"carol@spam.example") == [250]


@pytest.mark.parametrize("call", ["read", "write"])
@pytest.mark.parametrize("frozen", [False, True])
def test_a_failing_store_duplicates_but_never_loses(rig, monkeypatch, call, frozen):
    async def fail(*_, **__):
        await asyncio.sleep(60 * frozen)
        raise StoreError("down")

    server = rig()
    client = fail_once(server)
    monkeypatch.setattr(deliveries, "STORE_SECONDS", 0.02)
    setattr(server.engine.records, call, fail)
    assert client.send(ALICE, FULL) == [250]
    assert copies(server) == {ALICE: 2, FULL: 1}


def test_identical_messages_and_their_retries_in_any_order_lose_nothing(rig):
    server = rig(hop=NextHop(lmtp=True))
    client = server.connect()
    some = st.sets(st.sampled_from([b"a@example.org", b"b@example.org", b"c@spam.example"]))
    plans = st.lists(st.tuples(some.filter(bool), st.lists(some, max_size=2)), max_size=3)
    numbers = iter(range(10**6))

    @given(plans, st.randoms())
    def check(plans, chance):
        """Each plan is a message's recipients, and who is over quota at each attempt."""
        message = b"Subject: %d\r\n" % next(numbers)
        server.hop.deliveries.clear()
        owed = Counter(to for recipients, _ in plans for to in recipients)
        queue = [(sorted(recipients), list(failing)) for recipients, failing in plans]
        while queue:
            recipients, failing = plan = queue.pop(chance.randrange(len(queue)))
            full = failing.pop() if failing else ()
            server.hop.script = {f"DOT {to[:1].decode()}": "452 4.2.2 Full" for to in full}
            if client.send(*recipients, message=message) != [250]:
                queue.append(plan)
        assert copies(server) == owed if len(plans) == 1 else copies(server) >= owed

    check()


def test_unreadable_bytes_among_the_notes_do_not_stop_mail(rig):
    server = rig()
    server.run(server.engine.records.write("delivery-senders", {"7": b"junk"}))
    assert server.connect().send(ALICE) == [250]


def test_an_identical_message_with_another_queue_id_is_no_retry(rig):
    server = rig()
    server.hop.script["DOT full"] = ["452 4.2.2 Mailbox full"]
    client = server.connect()
    for queue_id, code, expected in (
        (b"4F2A1", 451, {ALICE: 1}),
        (b"77B03", 250, {ALICE: 2, FULL: 1}),
        (b"4F2A1", 250, {ALICE: 2, FULL: 2}),
    ):
        client.ask(b"XFORWARD IDENT=" + queue_id)
        assert client.send(ALICE, FULL) == [code]
        assert copies(server) == expected


def test_an_address_that_is_given_twice_and_fails_once_is_not_skipped(rig):
    server = rig(hop=NextHop(lmtp=True))
    server.hop.script["DOT full"] = ["250 2.0.0 Saved", "452 4.2.2 Mailbox full"]
    client = server.connect()
    assert [client.send(FULL, FULL) for _ in range(2)] == [[451], [250]]
    assert copies(server) == {FULL: 3}


async def test_of_two_workers_that_read_a_note_together_only_one_obeys_it():
    class Slow(MemoryRecords):
        async def read(self, *reads):
            found = await super().read(*reads)
            await asyncio.sleep(0)
            return found

    records = Slow()
    workers = [Deliveries(records, lambda: False) for _ in range(2)]
    await workers[0].leave("key", b"sender", NOTE)
    taken = await asyncio.gather(*(each.take("key", [mark(FULL)]) for each in workers))
    assert taken == [NOTE, Note()]


async def test_a_note_that_nobody_takes_expires(redis_server):
    records = RedisRecords(redis_server.url, "")
    await Deliveries(records, lambda: False).leave("key", b"sender", NOTE)
    await records.close()
    assert 6 * 86400 < int(redis_server.cli("ttl", "delivery:key")) <= 7 * 86400
