"""Decodes a message: MIME structure, transfer encodings, charsets and encoded words."""

import codecs
import re
from itertools import islice
from typing import NamedTuple

from fast_mail_parser import ParseError, PyLazyMimePart, parse_email_tree, walk

from filterd.message.fields import Field, split_message
from filterd.message.html import visible_text

PREFIX_BYTES = 512 * 1024
BODY_BYTES = 384 * 1024
MAX_PARTS = 200

_DECODED_FIELDS = frozenset(b"subject from content-type content-transfer-encoding".split())
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]{1,40})""", re.I | re.A)


class Decoded(NamedTuple):
    """All text is UTF-8."""

    fields: list[Field]
    author: bytes
    subject: bytes
    text: bytes  # what a reader sees: the HTML's text, or else the plain part
    html: bytes


def decode(message: bytes) -> Decoded:
    """Never raises: a message that cannot be parsed is read as it stands."""
    fields, body = split_message(message[:PREFIX_BYTES])
    body = body.replace(b"\r", b"")[:BODY_BYTES]
    header = [line for name, line in fields if name in _DECODED_FIELDS]
    try:
        root = parse_email_tree(b"\n".join([*header, b"", body]), mode="lazy")
        parts = list(islice(walk(root), MAX_PARTS))
        html = _first(parts, "text/html")
        text = visible_text(html) if html else _first(parts, "text/plain")
    except ParseError:
        return Decoded(fields, b"", b"", body, b"")
    return Decoded(
        fields, _field(root, "from").encode(), _field(root, "subject").encode(), text, html
    )


def _field(part: PyLazyMimePart, wanted: str) -> str:
    return next((values[0] for name, values in part.headers.items() if name.lower() == wanted), "")


def _first(parts: list[PyLazyMimePart], content_type: str) -> bytes:
    for part in parts:
        if part.content_type == content_type and part.content:
            label = _CHARSET.search(_field(part, "content-type"))
            try:
                charset = codecs.lookup(label[1]).name if label else "utf-8"
                if charset in ("ascii", "punycode", "idna"):
                    charset = "utf-8"
                text = part.content.decode(charset, "replace")
            except (LookupError, ValueError):
                text = part.content.decode(errors="replace")
            return text.encode(errors="replace").replace(b"\r", b"")
    return b""
