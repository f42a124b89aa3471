"""Parts a message into header fields and body, as it was before it was delivered or exported."""

import codecs
import re

MAX_FIELDS = 1000  # any after these are read as part of the last

Field = tuple[bytes, bytes]  # the name in lower case, and the whole field

_FIELD_END = re.compile(rb"\n(?![ \t])")
# RFC 5322 section 4.5.2 allows "From :", which is a field.
_MBOX_SEPARATOR = re.compile(rb"From (?![ \t]*:).*\n?")
_MBOX_QUOTES = re.compile(rb"^>++(?=From )", re.MULTILINE)
_VERDICT = b"x-filterd-result"
BY_THE_AUTHOR = frozenset(
    b"from sender reply-to to cc subject date message-id content-type x-mailer user-agent "
    b"list-id list-unsubscribe".split()
)


def split_message(message: bytes) -> tuple[list[Field], bytes]:
    """The fields and the body, with LF line ends and without trailing blank lines."""
    cr_ends_lines = b"\n" not in message
    message = message.removeprefix(codecs.BOM_UTF8).replace(b"\r", b"\n" if cr_ends_lines else b"")
    if separator := _MBOX_SEPARATOR.match(message):
        message = message[separator.end() :]
    fields, body = split_entity(message.rstrip(b"\n"))
    return _below_verdict(fields), body


def split_entity(entity: bytes) -> tuple[list[Field], bytes]:
    """The fields and the body of a message or a MIME part with LF line ends."""
    if entity.startswith(b"\n"):
        return [], entity[1:]
    header, _, body = entity.partition(b"\n\n")
    lines = _FIELD_END.split(header, MAX_FIELDS - 1)
    return [(line.partition(b":")[0].rstrip().lower(), line) for line in lines], body


def unquote_from(text: bytes) -> bytes:
    """The same text whether or not an mbox has quoted its "From " lines, and however often."""
    return _MBOX_QUOTES.sub(b"", text) if b">From " in text else text


def value_of(fields: list[Field], wanted: bytes) -> bytes:
    """What follows the colon in the first field of that name; empty where there is none."""
    for name, line in fields:
        if name == wanted:
            return line.partition(b":")[2].strip()
    return b""


def _below_verdict(fields: list[Field]) -> list[Field]:
    """Drop what was added on top after filterd. A verdict among the author's fields hides none."""
    for index, (name, _) in enumerate(fields):
        if name == _VERDICT:
            return fields[index + 1 :]
        if name in BY_THE_AUTHOR:
            break
    return fields
