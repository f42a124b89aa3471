"""Facts about a message that none of its words show, above all whether the sender is consistent.

A shop signs its mail with the name in its domain, and links there; whoever poses as it cannot.
No trait is good or bad in itself: each, and each pair of them, is a feature to be learned.
"""

import re

from filterd.message.mime import Decoded

_SEARCHED_HTML_BYTES = 16 * 1024
_WHITE_SPACE = b" \t\n"
_DOMAIN = re.compile(rb"[\w.-]{0,253}")
_NAME_WORD = re.compile(rb"[a-z0-9]{3,}")
_ZONE = re.compile(rb"[+-]\d{4}")
_CHECK = re.compile(rb"(?:dkim|spf|dmarc)=[a-z]{1,12}")


def traits(mail: Decoded, text: bytes) -> list[bytes]:
    """Each as name=value. `text` is normalised."""
    lines = dict(reversed(mail.fields))  # the first of each name
    is_reply = b"in-reply-to" in lines or mail.subject[:3].lower() == b"re:"
    shape = [
        b"html-size=%d" % (len(mail.html).bit_length() // 2),
        b"text-size=%d" % len(mail.text).bit_length(),
        b"subject-size=%d" % min(len(mail.subject) // 24, 4),
        b"reply=yes" if is_reply else b"reply=no",
    ]
    return shape + _of_sender(mail, text, lines) if b"@" in mail.author else shape


def _of_sender(mail: Decoded, text: bytes, lines: dict[bytes, bytes]) -> list[bytes]:
    before, _, after = mail.author.lower().rpartition(b"@")
    name = before.rpartition(b"<")[0]
    domain = _first(_DOMAIN, after)
    brand = _brand(domain)
    letters = text.translate(None, _WHITE_SPACE)
    to = lines.get(b"to", b"")
    checks = _CHECK.findall(lines.get(b"authentication-results", b""))
    name_in_domain = any(word in domain for word in _NAME_WORD.findall(name))
    name = name.translate(None, _WHITE_SPACE + b'"')
    return [
        b"top-domain=" + domain.rpartition(b".")[2],
        b"time-zone=" + _first(_ZONE, lines.get(b"date", b"")),
        b"to=%d%b" % (min(to.count(b"@"), 2), b",named" if b"<" in to[3:].lstrip()[1:] else b""),
        b"checks=" + b",".join(sorted(set(checks))),
        b"name-in-domain=yes" if name_in_domain else b"name-in-domain=no",
        b"name-in-text=" + _found(name, name and letters),
        b"domain-in-name=" + _found(brand, name),
        b"domain-in-subject=" + _found(brand, mail.subject.lower().replace(b" ", b"")),
        b"domain-in-text=%d" % min(letters.count(brand).bit_length(), 3),
        b"domain-in-html=" + _found(brand, mail.html[:_SEARCHED_HTML_BYTES]),
        b"domain-in-message-id=" + _found(brand, lines.get(b"message-id", b"").lower()),
        b"domain-in-reply-to=" + _found(brand, lines.get(b"reply-to", b"").lower()),
        b"domain-in-unsubscribe=" + _found(brand, lines.get(b"list-unsubscribe", b"").lower()),
    ]


def _brand(domain: bytes) -> bytes:
    """The label that its owner chose: "example" in mail.example.com and in example.co.uk.

    The public suffix list would be more exact, but it changes, and stored features must not.
    """
    labels = domain.split(b".")
    under_country = len(labels) > 2 and len(labels[-1]) == 2 and len(labels[-2]) <= 3
    return labels[-3 if under_country else -2 :][0]


def _found(needle: bytes, place: bytes) -> bytes:
    if not place:
        return b"absent"
    return b"yes" if needle in place else b"no"


def _first(pattern: re.Pattern[bytes], text: bytes) -> bytes:
    match = pattern.search(text)
    return match[0] if match else b""
