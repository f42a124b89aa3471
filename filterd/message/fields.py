"""Parts a message into header fields and body, as it was before anything delivered it."""

import codecs
import re

HEADER_BYTES = 64 * 1024

Field = tuple[bytes, bytes]  # the name in lower case, and the whole field with LF line ends

_BLANK_LINE = re.compile(rb"\n\r?\n")
_FIELD_END = re.compile(rb"\n(?![ \t])")
_VERDICT = b"x-filterd-result"
_AUTHORS = frozenset(b"from to subject date message-id content-type".split())


def split_message(message: bytes) -> tuple[list[Field], bytes]:
    """The fields, and the body with its line ends as they came."""
    message = message.removeprefix(codecs.BOM_UTF8)
    if message.startswith(b"From ") and not message[4:80].lstrip().startswith(b":"):
        message = message.partition(b"\n")[2]  # an mbox separator, which Exim also gives spamd
    if message.startswith((b"\n", b"\r\n")):
        return [], message.partition(b"\n")[2]
    blank = _BLANK_LINE.search(message)
    header, body = (message[: blank.start()], message[blank.end() :]) if blank else (message, b"")
    header = header.replace(b"\r", b"").rstrip(b"\n")
    fields = [(line.partition(b":")[0].rstrip().lower(), line) for line in _FIELD_END.split(header)]
    return _below_verdict(fields), body


def _below_verdict(fields: list[Field]) -> list[Field]:
    """Drop what was added on top after filterd. A verdict among the author's fields hides none."""
    for index, (name, _) in enumerate(fields):
        if name == _VERDICT:
            return fields[index + 1 :]
        if name in _AUTHORS:
            break
    return fields
