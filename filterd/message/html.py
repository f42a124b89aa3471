"""The text that a reader sees in HTML, found in linear time and without building a tree."""

import html
import re
from functools import lru_cache

from filterd.message.fields import unquote_from

START_BYTES, END_BYTES = 32 * 1024, 2048  # of a longer text, the middle is left out

# Each branch runs to its own end or the input's, and cannot fail after that, so nothing is
# scanned twice. Groups are not possessive because Python before 3.11.5 gets those wrong.
_TAG = rb"""<(?:
    (?=[sS])(?i:style|script)\b [^<]*+ (?:<(?!/[sS])[^<]*+)* [^>]*+
  | [a-zA-Z/?] [^>]*+
  | !-- [^>]*+ (?:(?<!--)>[^>]*+)*
  | ! [^>]*+
)>?"""
_MARKUP = re.compile(rb"%b(?:\s*+%b)*" % (_TAG, _TAG), re.VERBOSE)
_TAGS = re.compile(rb"<[^>]*+>?")
# The lengths are bounded because html.unescape raises on a number of thousands of digits.
_ENTITY = re.compile(rb"&(?:#[0-9]{1,16}|#[xX][0-9a-fA-F]{1,16}|[a-zA-Z][a-zA-Z0-9]{1,31});?")


def visible_text(markup: bytes) -> bytes:
    """Without tags, comments, styles and scripts, and with white space collapsed."""
    words = unquote_from(_MARKUP.sub(b" ", markup)).replace(b"&nbsp;", b" ").split()
    text = b" ".join(words)
    if len(text) > START_BYTES + END_BYTES:
        text = text[:START_BYTES] + b" " + text[-END_BYTES:]
    return _ENTITY.sub(lambda entity: _unescape(entity[0]), text)


def tags(markup: bytes) -> bytes:
    """The markup without its text."""
    return b" ".join(_TAGS.findall(markup))


@lru_cache(maxsize=1024)
def _unescape(entity: bytes) -> bytes:
    return html.unescape(entity.decode()).encode()
