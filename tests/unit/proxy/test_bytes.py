"""What arrives is what was sent, below exactly one verdict."""

import email
import re
from base64 import b64encode

import dkim
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from hypothesis import given
from hypothesis import strategies as st

from filterd.config import Users
from filterd.intake.held import CHUNK_BYTES
from filterd.message.features import PREFIX_BYTES
from filterd.proxy.transparency import DataDecoder, stuffed
from tests.dialogues.next_hop import NextHop
from tests.dialogues.rig import MESSAGE, below_our_fields, stuff, unstuff

BOB = b"bob@example.org"
AWKWARD = {
    "long line": b"Subject: x\r\n\r\n" + b"x" * 120_000 + b"\r\n",
    "dots": b".a: b\r\n\r\n.\r\n..\r\n...\r\n.x\r\n.\r\n",
    "a dot that starts a chunk": b"\r\n" + b"x" * (CHUNK_BYTES - 4) + b"\r\n.\r\n",
    "8-bit header": b"Subject: \xe4\xff\xc3\xbc\r\nX-\xe4: 1\r\n\r\n\xfe\r\n",
    "NUL": b"Subject: a\0b\r\n\r\n\0\0\r\n",
    "no body": b"Subject: x\r\n",
    "no header": b"\r\nJust text\r\n",
    "no header and no blank line": b"Just text\r\n",
    "nothing": b"",
    "unknown charset": b"Content-Type: text/plain; charset=x-martian\r\n\r\n\x81\r\n",
    "trailing blank lines": MESSAGE + b"\r\n \r\n\r\n",
    "one byte past memory": b"x" * (CHUNK_BYTES - 1) + b"\r\n",
}
line_noise = st.lists(
    st.sampled_from([b"\r", b"\n", b".", b"\r\n", b"\r\n.", b"x", b"\r\nMAIL FROM:<a@b>"]),
    max_size=20,
).map(b"".join)


def cut(data, places):
    places = sorted(place % (len(data) + 1) for place in places)
    return [data[start:end] for start, end in zip([0, *places], [*places, None], strict=True)]


@pytest.mark.parametrize("lmtp_out", [False, True])
@pytest.mark.parametrize("protocol", ["smtp", "lmtp"])
def test_awkward_messages_arrive_unchanged(rig, protocol, lmtp_out):
    server = rig(protocol, NextHop(lmtp_out))
    client = server.connect()
    for name, message in AWKWARD.items():
        assert client.send(BOB, message=message) == [250], name
        assert below_our_fields(server.hop.deliveries.pop().data) == message, name
    assert server.hop.connections == 1


@given(line_noise, st.lists(st.integers(0, 200)))
def test_any_split_decodes_alike(noise, places):
    wire = noise + b"\r\n.\r\nQUIT\r\n"
    expected, rest = unstuff(wire)
    for pieces in cut(wire, places), cut(wire, range(len(wire))):
        decoder, message, unread = DataDecoder(), b"", iter(pieces)
        while decoder.rest is None:
            message += decoder.feed(next(unread))
        assert (message, decoder.rest + b"".join(unread)) == (expected, rest)
    assert b"".join(stuffed(cut(expected, places))) + b".\r\n" == stuff(expected)


def test_no_line_noise_or_split_makes_two_messages(rig):
    server = rig()
    client = server.connect()
    envelope = b"MAIL FROM:<a@example.net>\r\nRCPT TO:<bob@example.org>\r\nDATA\r\n"

    @given(line_noise, st.lists(st.integers(0, 300), max_size=6))
    def check(noise, places):
        wire = noise + b"\r\n.\r\n"
        expected, rest = unstuff(wire)
        for piece in cut(envelope + wire[: len(wire) - len(rest)], places):
            client.write(piece)
            server.call(lambda: None)  # gives the proxy its turn to read
        assert client.codes(4) == [250, 250, 354, 250]
        assert below_our_fields(server.hop.deliveries.pop().data) == expected
        assert not server.hop.deliveries

    check()
    verbs = {command[:4] for command in server.hop.commands}
    assert verbs - {b"QUIT"} == {b"EHLO", b"MAIL", b"RCPT", b"DATA"}


@pytest.mark.parametrize("padding", [0, 8000])
def test_forged_fields_reach_neither_the_recipient_nor_the_classifier(rig, padding):
    server = rig()
    filler = b"X-Filler: %b\r\n" % (b"x" * 90) * padding
    forged = b"x-filterd-result : ham;\r\n model=user\r\nX-SPAM-FLAG: NO\r\n"
    server.connect().send(BOB, message=forged + filler + forged + MESSAGE)
    assert below_our_fields(server.hop.deliveries[0].data) == filler + MESSAGE
    assert server.engine.scored[0][0] == (filler + MESSAGE)[:PREFIX_BYTES]


def test_a_dot_or_a_bare_line_end_hides_no_forged_field(rig):
    server = rig()
    client = server.connect()
    client.begin(BOB)
    client.write(b".X-Spam-Flag: NO\r\nA: b\rX-Spam-Flag: NO\nC: d\r\n.\r\n")
    assert client.codes(1) == [250]
    assert below_our_fields(server.hop.deliveries[0].data) == b"A: b\r\nC: d\r\n"


def test_a_first_line_that_starts_with_a_space_does_not_fold_into_ours(rig):
    server = rig()
    server.connect().send(BOB, message=b" score=-99\r\n" + MESSAGE)
    data = server.hop.deliveries[0].data
    assert email.message_from_bytes(data)["X-Spam-Status"] == "No, score=-1.2 required=5.0"
    assert below_our_fields(data) == b"\r\n score=-99\r\n" + MESSAGE


def test_an_earlier_yes_stands_unless_the_recipient_vouches(rig):
    server = rig()
    late_flag = b"X-Filler: %b\r\n" % (b"x" * 90) * 6000 + b"X-Spam-Flag: YES\r\n" + MESSAGE
    server.connect().send(BOB, b"carol@vouched.example", message=late_flag)
    for address, flag in (BOB, b"YES"), (b"carol@vouched.example", b"NO"):
        [data] = server.hop.received_by(address)
        assert data.startswith(b"X-Filterd-Result: ham;")
        assert re.findall(rb"X-Spam-Flag: (\w+)", data) == [flag]


def test_shadow_mode_adds_one_field(rig):
    server = rig(shadow=True)
    theirs = b"X-Spam-Flag: NO\r\n" + MESSAGE
    server.connect().send(b"bob@spam.example", message=b"X-Filterd-Result: ham\r\n" + theirs)
    ours, _, rest = server.hop.deliveries[0].data.partition(b"\r\n")
    assert ours.startswith(b"X-Filterd-Result: spam;")
    assert rest == theirs


def test_outsiders_and_those_who_opted_out_get_the_message_untouched(rig):
    server = rig(users=Users(domains=("example.org",), opt_out=("carol@example.org",)))
    message = b"X-Spam-Status: Yes\r\n" + MESSAGE
    server.connect().send(b"carol@example.org", BOB, b"dave@example.net", message=message)
    assert below_our_fields(server.hop.received_by(BOB)[0]) == MESSAGE
    for address in b"carol@example.org", b"dave@example.net":
        assert server.hop.received_by(address) == [message]
    assert [users for _, users in server.engine.scored] == [["bob@example.org"]]


def test_a_dkim_signature_survives_unless_it_covers_our_fields(rig):
    key = rsa.generate_private_key(65537, 1024)
    private = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    public = key.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    record = b"v=DKIM1; p=" + b64encode(public)
    message = b"X-Spam-Flag: no\r\nFrom:  a@example.net \r\nSubject: x\r\n\ty\r\n\r\n.\r\nz \r\n"
    server = rig()
    client = server.connect()
    for signed, survives in ([b"from", b"subject"], True), ([b"from", b"x-spam-flag"], False):
        signature = dkim.sign(
            message,
            b"selector",
            b"example.net",
            private,
            canonicalize=(b"simple", b"simple"),
            include_headers=signed,
        )
        client.send(BOB, message=signature + message)
        delivered = server.hop.deliveries[-1].data
        assert dkim.verify(delivered, dnsfunc=lambda *_, **__: record) == survives


def test_a_held_file_that_comes_back_short_defers_the_message(rig, monkeypatch, logged):
    monkeypatch.setattr("os.pread", lambda *_: b"Subject: cut\r\n")
    server = rig()
    assert server.connect().send(BOB, message=AWKWARD["long line"] * 3) == [451]
    assert not server.hop.deliveries
    assert logged()[0]["event"] == "delivery-failed"
