"""Are the listeners up and private, and is each next hop a mail server and not filterd itself?"""

import smtplib
import socket
import ssl
from collections.abc import Iterator
from contextlib import closing
from ipaddress import ip_address
from pathlib import Path

from filterd.admin.doctor.finding import Finding, fine, problem, warning
from filterd.config import Config, Endpoint, Listener

TIMEOUT_SECONDS = 5
_PASSED_ON = ("8bitmime", "dsn", "pipelining", "size", "smtputf8", "xforward")

Offers = dict[Listener, dict[str, str]]  # the extensions of each next hop that answered


def check(config: Config, offers: Offers) -> Iterator[Finding]:
    """Also fills in `offers`."""
    yield from _check_exposure(config)
    for endpoint in (*(each.endpoint for each in config.listeners), config.http.endpoint):
        yield _check_listening(endpoint)
    for listener in config.listeners:
        if listener.next_hop:
            yield from _check_next_hop(config, listener, offers)


def reaches(destination: Endpoint, listening: Endpoint) -> bool:
    """Whether a connection to the one arrives at the other, however each is spelled."""
    if destination.path or listening.path:
        return Path(destination.path).resolve() == Path(listening.path).resolve()
    if destination.port != listening.port:
        return False
    wanted, bound = _addresses(destination.host), _addresses(listening.host)
    everywhere = any(ip_address(address).is_unspecified for address in bound)
    return bool(wanted & bound) or (everywhere and _is_loopback(destination))


def _addresses(host: str) -> set[str]:
    try:
        return {str(found[4][0]) for found in socket.getaddrinfo(host, None)}
    except (OSError, UnicodeError):
        return set()


def _is_loopback(endpoint: Endpoint) -> bool:
    return bool(endpoint.path) or all(
        ip_address(address).is_loopback for address in _addresses(endpoint.host)
    )


def _check_exposure(config: Config) -> Iterator[Finding]:
    public = [str(network) for network in config.networks if network.prefixlen < 8]
    if public and not all(_is_loopback(each.endpoint) for each in config.listeners):
        yield problem(
            "listener",
            f"trusted_networks holds {public[0]}, so filterd relays for anyone who reaches it",
            "List only your own mail servers in trusted_networks.",
        )
    if not _is_loopback(config.http.endpoint):
        yield warning(
            "listener",
            f"HTTP listens on {config.http.listen}, and its token travels in the clear",
            "Listen on 127.0.0.1 behind a TLS proxy, or keep the port on a private network.",
        )


def _check_listening(endpoint: Endpoint) -> Finding:
    try:
        _connect(endpoint).close()
    except OSError as error:
        return warning(
            "listener",
            f"nothing answers on {endpoint}: {error.strerror or error}",
            "Start filterd (filterd serve) before the mail server sends to it.",
        )
    return fine("listener", f"{endpoint} takes connections")


def _check_next_hop(config: Config, listener: Listener, offers: Offers) -> Iterator[Finding]:
    hop = listener.hop
    for own in (*(each.endpoint for each in config.listeners), config.http.endpoint):
        if reaches(hop.endpoint, own):
            yield problem(
                "loop",
                f"the next hop {hop} is filterd's own {own}",
                "Set next_hop to the mailbox server, or to the port that takes filtered mail.",
            )
            return
    try:
        offered = offers[listener] = _ask(listener, config.hostname)
    except ssl.SSLError as error:
        yield problem(
            "next hop",
            f"{hop}: TLS fails: {error}",
            "Use the name on its certificate in next_hop, and its issuer in next_hop_ca_file.",
        )
        return
    except smtplib.SMTPNotSupportedError:
        yield problem(
            "next hop", f"{hop} offers no STARTTLS", "Turn it on there, or remove next_hop_tls."
        )
        return
    except smtplib.SMTPResponseException as error:
        yield problem(
            "next hop",
            f"{hop} refuses filterd's greeting with {error.smtp_code}",
            f"Let this host in there, or if it speaks {'SMTP' if hop.lmtp else 'LMTP'}, "
            "say so in next_hop.",
        )
        return
    except OSError as error:
        yield problem(
            "next hop",
            f"{hop} does not answer: {error.strerror or error}",
            "Start it, or correct next_hop. Until then, mail waits in the sender's queue.",
        )
        return
    names = ", ".join(name.upper() for name in _PASSED_ON if name in offered)
    yield fine("next hop", f"{hop} answers, and offers {names or 'no extension'}")
    if "8bitmime" not in offered:
        yield warning(
            "next hop",
            f"{hop} lacks 8BITMIME, so senders will re-encode mail and break its signatures",
            "Turn 8BITMIME on there.",
        )


def _ask(listener: Listener, hostname: str) -> dict[str, str]:
    """Greet the next hop and leave. No mail is sent."""
    hop = listener.hop
    kind = smtplib.LMTP if hop.lmtp else smtplib.SMTP
    with closing(kind(local_hostname=hostname, timeout=TIMEOUT_SECONDS)) as client:
        client.sock = _connect(hop.endpoint)
        client._host = hop.endpoint.host or hostname  # type: ignore[attr-defined]  # for TLS
        _expect(220, client.getreply())
        _expect(250, client.ehlo())
        if listener.next_hop_tls:
            client.starttls(context=ssl.create_default_context(cafile=listener.next_hop_ca_file))
            _expect(250, client.ehlo())
        offered = client.esmtp_features
        client.quit()
    return offered


def _expect(wanted: int, reply: tuple[int, bytes]) -> None:
    if reply[0] != wanted:
        raise smtplib.SMTPResponseException(*reply)


def _connect(endpoint: Endpoint) -> socket.socket:
    if not endpoint.path:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(endpoint.host, endpoint.host)
        return socket.create_connection((host, endpoint.port), TIMEOUT_SECONDS)
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(TIMEOUT_SECONDS)
    try:
        connection.connect(endpoint.path)
    except OSError:
        connection.close()
        raise
    return connection
