"""Brings text in any script into one form: lower-case words, parted by ASCII white space."""

import re

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces. Each character is read as a
# word, so that pairs of words are pairs of characters.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Newsletters pad their preview with these, and spam breaks up words with them.
_INVISIBLE = "\u00ad\u034f\u200b-\u200f\u2060\ufeff"
_SPACES = "\u00a0\u2000-\u200a\u202f\u3000"
_SPECIAL = UNSPACED + _INVISIBLE + _SPACES
_SPECIAL_RUN = re.compile(f"[{_SPECIAL}][{_SPECIAL} ]*")
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")
_ONLY_INVISIBLE = re.compile(f"[{_INVISIBLE}]+")


def normalise(text: bytes) -> bytes:
    """Bytes that are not UTF-8 stay as they are."""
    if text.isascii():
        return text.lower()
    lowered = text.decode(errors="surrogateescape").lower()
    return _SPECIAL_RUN.sub(_spaced, lowered).encode(errors="surrogateescape")


def _spaced(run: re.Match[str]) -> str:
    if _ONLY_INVISIBLE.fullmatch(run[0]):
        return ""
    return " ".join(["", *_UNSPACED_CHARACTER.findall(run[0]), ""])
