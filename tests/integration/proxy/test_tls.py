import ssl

import pytest
import trustme

from filterd.config import Listener
from filterd.errors import ConfigError
from filterd.proxy import check_tls
from tests.dialogues.next_hop import NextHop
from tests.dialogues.rig import MESSAGE, below_our_fields

BOB = b"bob@example.org"
AUTHORITY = trustme.CA()


def server_context(name="127.0.0.1", authority=AUTHORITY):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    return context


def client_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    AUTHORITY.configure_trust(context)
    return context


@pytest.fixture
def inbound(tmp_path):
    path = tmp_path / "server.pem"
    AUTHORITY.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(path)
    return {"tls_certificate": path, "tls_key": path}


@pytest.fixture
def outbound(tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    return {"next_hop_tls": True, "next_hop_ca_file": tmp_path / "ca.pem"}


@pytest.mark.parametrize("protocol", ["smtp", "lmtp"])
def test_tls_on_both_sides(rig, inbound, outbound, protocol):
    server = rig(protocol, NextHop(tls=server_context()), listener=inbound | outbound)
    client = server.connect()
    hello = b"LHLO client" if client.lmtp else b"EHLO client"
    assert b"STARTTLS" in client.ask(hello)
    assert client.ask(b"STARTTLS").startswith(b"220 ")
    client.start_tls(client_context())
    assert b"STARTTLS" not in client.ask(hello)
    assert client.ask(b"STARTTLS").startswith(b"503 ")
    for message in MESSAGE, MESSAGE + b"x" * 2_000_000 + b"\r\n":
        assert client.send(BOB, message=message) == [250]
        assert below_our_fields(server.hop.deliveries[-1].data) == message
    assert server.hop.commands[1] == b"STARTTLS"
    assert client.ask(b"QUIT").startswith(b"221 ")


def test_nothing_said_in_the_clear_crosses_the_handshake(rig, inbound):
    server = rig(listener=inbound)
    client = server.connect()
    client.ask(b"MAIL FROM:<early@example.net>")
    assert client.ask(b"STARTTLS\r\nEHLO injected\r\nMAIL FROM:<injected>").startswith(b"220 ")
    client.start_tls(client_context())
    assert client.ask(b"RCPT TO:<bob@example.org>").startswith(b"503 ")
    assert client.ask(b"MAIL FROM:<>").startswith(b"503 5.5.1 Greet first")
    assert not any(b"injected" in command for command in server.hop.commands)


@pytest.mark.parametrize("instead", [b"This is no handshake\r\n", b"", None])
def test_a_failed_or_stalled_handshake_ends_only_that_connection(rig, inbound, instead):
    server = rig(listener=inbound, limits={"idle_seconds": 0.5 if instead == b"" else 60})
    client = server.connect()
    client.ask(b"STARTTLS")
    if instead is None:
        client.close()
    else:
        client.write(instead)
        client.file.read()
    assert server.connect().send(BOB) == [250]


@pytest.mark.parametrize(
    ("tls", "go_ahead", "cause"),
    [
        (None, None, b"does not offer STARTTLS"),
        (server_context("other.example"), None, b"mismatch"),
        (server_context(authority=trustme.CA()), None, b"certificate verify failed"),
        (server_context(), "454 4.7.0 Not now", b"Not now"),
        (server_context(), "220 Go ahead\r\n250 injected", b"injected"),
    ],
)
def test_mail_never_goes_to_an_unverified_next_hop(rig, outbound, tls, go_ahead, cause):
    server = rig(hop=NextHop(tls=tls), listener=outbound)
    server.hop.script["STARTTLS"] = go_ahead
    reply = server.connect().ask(b"MAIL FROM:<sender@example.net>")
    assert reply.startswith(b"451 ")
    assert cause in reply
    assert not any(command.startswith(b"MAIL") for command in server.hop.commands)


@pytest.mark.parametrize("content", [None, "not PEM"])
def test_an_unusable_file_is_named(tmp_path, content):
    path = tmp_path / "bad.pem"
    if content:
        path.write_text(content)
    for options in (
        {"tls_certificate": path, "tls_key": path},
        {"next_hop_tls": True, "next_hop_ca_file": path},
    ):
        with pytest.raises(ConfigError, match=r"bad\.pem"):
            check_tls(Listener("smtp", "127.0.0.1:1", "smtp://127.0.0.1:2", **options))
