"""Finds and decodes a message's text. Whatever is malformed is read as far as it goes.

A strict parser would let a sender hide the text behind one stray byte that mail readers forgive.
"""

import binascii
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from filterd.message.charsets import decode_words, from_base64, to_utf8
from filterd.message.fields import Field, split_entity, split_message, unquote_from, value_of
from filterd.message.html import visible_text

# The body's limit leaves out CRs and the prefix has room to spare, so that neither line ends nor
# the fields that delivery adds move the place where reading stops.
PREFIX_BYTES = 512 * 1024
BODY_BYTES = 384 * 1024
VALUE_BYTES = 2048  # of From, Subject and Content-Type
MAX_DEPTH = 12
MAX_PARTS = 200

_META_BYTES = 1024  # within which HTML must declare its own charset
_MEDIA_TYPE = re.compile(rb"[\w.+-]+/[\w.+-]+")
_CHARSET = re.compile(rb"""charset\s*=\s*["']?([\w.:-]+)""", re.I)
_BOUNDARY = re.compile(rb"""boundary\s*=\s*(?:"([^"]+)|([^\s;"]+))""", re.I)


class Decoded(NamedTuple):
    """Text is UTF-8, but for bytes whose charset the message does not declare."""

    fields: list[Field]
    author: bytes
    subject: bytes
    text: bytes  # what a reader sees: the text of the HTML, or else the plain parts
    html: bytes


class _Entity(NamedTuple):
    media_type: bytes
    content_type: bytes  # with its parameters
    fields: list[Field]
    body: bytes


def decode(message: bytes) -> Decoded:
    """Any bytes will do."""
    fields, body = split_message(message[:PREFIX_BYTES])
    if len(body) > BODY_BYTES:
        body = unquote_from(body)[:BODY_BYTES]
    parts = list(islice(_walk(fields, body, MAX_DEPTH), MAX_PARTS))
    parts = [part for part in parts if part.media_type in (b"text/html", b"text/plain")]
    parts = [part for part in parts if not _is_attachment(part)] or parts
    html = _join(parts, b"text/html")
    text = visible_text(html) or unquote_from(_join(parts, b"text/plain")).strip()
    author = decode_words(value_of(fields, b"from")[:VALUE_BYTES])
    subject = decode_words(value_of(fields, b"subject")[:VALUE_BYTES])
    return Decoded(fields, author, subject, text, html)


def _walk(fields: list[Field], body: bytes, depth_left: int) -> Iterator[_Entity]:
    """This entity and all within it. A container that cannot be opened is read as plain text."""
    content_type = value_of(fields, b"content-type")[:VALUE_BYTES]
    declared = _MEDIA_TYPE.match(content_type)
    media_type = declared[0].lower() if declared else b"text/plain"  # RFC 2045 section 5.2
    children = []
    if media_type.startswith(b"multipart/") or media_type == b"message/rfc822":
        if depth_left:
            children = [body] if media_type == b"message/rfc822" else _split(body, content_type)
        if not children:
            media_type = b"text/plain"
    yield _Entity(media_type, content_type, fields, body)
    for child in children:
        yield from _walk(*split_entity(child), depth_left - 1)


def _split(body: bytes, content_type: bytes) -> list[bytes]:
    """The parts of a multipart body (RFC 2046 section 5.1.1), whose last may be cut off."""
    boundary = _BOUNDARY.search(content_type)
    if not boundary:
        return []
    delimiter = b"\n--" + (boundary[1] or boundary[2]).rstrip()
    parts: list[list[bytes]] = []
    for piece in (b"\n" + body).split(delimiter, MAX_PARTS)[1:]:
        rest_of_line, _, part = piece.partition(b"\n")
        rest_of_line = rest_of_line.rstrip()
        if rest_of_line == b"--":
            break
        if not rest_of_line:
            parts.append([part])
        elif parts:  # an inner boundary that starts like this one
            parts[-1].append(piece)
    return list(map(delimiter.join, parts))


def _is_attachment(part: _Entity) -> bool:
    return value_of(part.fields, b"content-disposition")[:10].lower() == b"attachment"


def _join(parts: list[_Entity], media_type: bytes) -> bytes:
    return b"\n".join([_text_of(part) for part in parts if part.media_type == media_type])


def _text_of(part: _Entity) -> bytes:
    encoding = value_of(part.fields, b"content-transfer-encoding").lower()
    content = part.body
    if b"base64" in encoding:
        content = from_base64(content)
    elif b"quoted-printable" in encoding:
        content = binascii.a2b_qp(content)
    charset = _CHARSET.search(part.content_type)
    if not charset and part.media_type == b"text/html":
        charset = _CHARSET.search(content, 0, _META_BYTES)
    return to_utf8(content, charset[1]) if charset else content
