"""The TLS contexts of a listener and of its next hop."""

import ssl

from filterd.config import Listener
from filterd.errors import ConfigError


def check_tls(listener: Listener) -> None:
    """Raise ConfigError if a certificate file of this listener cannot be used."""
    listener_context(listener)
    next_hop_context(listener)


def listener_context(listener: Listener) -> ssl.SSLContext | None:
    if not listener.tls_certificate:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # Given no password, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(listener.tls_certificate, listener.tls_key, password="")
    except OSError as error:
        raise ConfigError(
            f"listener {listener.listen}: cannot use tls_certificate {listener.tls_certificate} "
            f"with tls_key {listener.tls_key}: {error.strerror}; "
            "name a readable PEM certificate and its unencrypted key"
        ) from None
    return context


def next_hop_context(listener: Listener) -> ssl.SSLContext | None:
    if not listener.next_hop_tls:
        return None
    try:
        return ssl.create_default_context(cafile=listener.next_hop_ca_file)
    except OSError as error:
        raise ConfigError(
            f"listener {listener.listen}: cannot use next_hop_ca_file {listener.next_hop_ca_file}: "
            f"{error.strerror}; name a readable file of PEM certificates"
        ) from None
