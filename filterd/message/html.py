"""The text that a reader sees in HTML, found in linear time and without building a tree."""

import html
import re
from functools import lru_cache

from filterd.message.fields import unquote_from

# Each branch runs to its end or to the end of the input, so nothing is ever scanned twice.
_TAG = rb"""<(?:
    (?=[sS])(?i:style|script)\b (?:[^<]*+(?:<(?!/[sS])[^<]*+)*+) [^>]*+
  | [a-zA-Z/?][^>]*+
  | !--(?:[^>]*+(?:(?<!--)>[^>]*+)*+)
  | ![^>]*+
)>?"""
_MARKUP = re.compile(rb"%b(?:\s*+%b)*+" % (_TAG, _TAG), re.VERBOSE)
_TAGS = re.compile(rb"<[^>]*+>?")
# The lengths are bounded because html.unescape raises on a number of thousands of digits.
_ENTITY = re.compile(rb"&(?:#[0-9]{1,16}|#[xX][0-9a-fA-F]{1,16}|[a-zA-Z][a-zA-Z0-9]{1,31});?")


def visible_text(markup: bytes) -> bytes:
    """With one space between words."""
    text = unquote_from(_MARKUP.sub(b" ", markup)).replace(b"&nbsp;", b" ")
    return _ENTITY.sub(lambda entity: _unescape(entity[0]), b" ".join(text.split()))


def tags(markup: bytes) -> bytes:
    """The markup without its text."""
    return b" ".join(_TAGS.findall(markup))


@lru_cache(maxsize=1024)
def _unescape(entity: bytes) -> bytes:
    return html.unescape(entity.decode()).encode()
