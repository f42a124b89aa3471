"""What MAIL, RCPT and XFORWARD say. Addresses are only read; the commands go on as they came."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

XFORWARD_ATTRIBUTES = (b"NAME", b"ADDR", b"PORT", b"PROTO", b"HELO", b"IDENT", b"SOURCE")
_XFORWARD_BYTES = 500  # Postfix takes commands of up to 512

# Lenient, since the next hop is the judge of an address. A quoted local part may hold a ">".
_PATH = rb' *(?:<(?:@[^:<>"]*:)?((?:"(?:[^"\\]|\\.)*+"|[^>])*+)>|([^ <>]+))(.*)'
_MAIL = re.compile(rb"FROM:" + _PATH, re.IGNORECASE)
_RCPT = re.compile(rb"TO:" + _PATH, re.IGNORECASE)
_SIZE = re.compile(rb" SIZE=([0-9]+)", re.IGNORECASE)
_XFORWARD_PAIR = re.compile(rb"([A-Za-z]+)=([!-~]{0,255})")
# A next hop might take one of these for the end of the command.
_LINE_BREAKER = re.compile(rb"[\r\n\0]")


@dataclass(frozen=True, slots=True, eq=False)  # an address that is given twice is two recipients
class Recipient:
    command: bytes
    address: bytes


@dataclass(slots=True)
class Envelope:
    command: bytes
    sender: bytes
    declared_size: int
    xforward: dict[bytes, bytes] = field(default_factory=dict)
    recipients: list[Recipient] = field(default_factory=list)  # those that the next hop accepted
    refused: list[Recipient] = field(default_factory=list)  # the first of the others

    @property
    def queue_id(self) -> bytes:
        return self.xforward.get(b"IDENT", b"")


def parse_mail(argument: bytes) -> Envelope | None:
    path = _MAIL.fullmatch(argument)
    if not path or _LINE_BREAKER.search(argument):
        return None
    size = _SIZE.search(path[3])
    return Envelope(
        b"MAIL %b\r\n" % argument, path[1] or path[2] or b"", int(size[1]) if size else 0
    )


def parse_rcpt(argument: bytes) -> Recipient | None:
    path = _RCPT.fullmatch(argument)
    if not path or _LINE_BREAKER.search(argument):
        return None
    return Recipient(b"RCPT %b\r\n" % argument, path[1] or path[2] or b"")


def parse_xforward(argument: bytes) -> dict[bytes, bytes] | None:
    attributes = {}
    for word in argument.split():
        pair = _XFORWARD_PAIR.fullmatch(word)
        if not pair or pair[1].upper() not in XFORWARD_ATTRIBUTES:
            return None
        attributes[pair[1].upper()] = pair[2]
    return attributes or None


def xforward_commands(attributes: dict[bytes, bytes], offered: Collection[bytes]) -> list[bytes]:
    pairs = [b"%b=%b" % pair for pair in attributes.items() if pair[0] in offered]
    together = b" ".join(pairs)
    groups = [together] if 0 < len(together) <= _XFORWARD_BYTES else pairs
    return [b"XFORWARD %b\r\n" % group for group in groups]
