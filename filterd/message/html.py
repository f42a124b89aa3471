"""The text that a reader sees in HTML, found in linear time and without building a tree."""

import html
import re

_MARKUP = re.compile(
    rb"<(?:!--.*?(?:-->|\Z)|(style|script)\b.*?(?:</\1[^>]*>?|\Z)|[a-z/!?][^>]*>?)", re.I | re.S
)
_TAG = re.compile(rb"<[^>]*>?")
_LONG_NUMBER = re.compile(r"&#[0-9]{20,}")


def visible_text(markup: bytes) -> bytes:
    text = _MARKUP.sub(b" ", markup).decode(errors="replace")
    return html.unescape(_LONG_NUMBER.sub("", text)).encode()


def tags(markup: bytes) -> bytes:
    return b" ".join(_TAG.findall(markup[:4096]))
