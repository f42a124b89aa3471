"""Text in the charset that a message declares, as UTF-8."""

import binascii
import re
from encodings.aliases import aliases

# Labels are looked up here and never given to Python's codec registry, which remembers every
# unknown name and holds codecs, such as punycode, that take quadratic time.
_NOT_CHARSETS = {"base64_codec", "bz2_codec", "hex_codec", "quopri_codec", "rot_13", "uu_codec"}
_NOT_CHARSETS |= {"zlib_codec", "mbcs"}
# Mail labelled with one of these is often in the larger charset, so mail readers use that.
_SUPERSETS = {
    "latin_1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "shift_jis": "cp932",
    "iso2022_jp": "iso2022_jp_ext",
    "iso2022_jp_2": "iso2022_jp_ext",  # no superset, but its own codec can raise RuntimeError
    "euc_kr": "cp949",
    "tis_620": "cp874",
    "iso8859_11": "cp874",
}
_LABELS = {
    **aliases,
    **{codec: codec for codec in aliases.values()},
    "cp874": "cp874",
    "windows874": "cp874",
    "windows31j": "cp932",
    "xsjis": "cp932",
    "xgbk": "gbk",
    "koi8u": "koi8_u",
    "iso88596i": "iso8859_6",
    "iso88598i": "iso8859_8",
}
_CODECS = {
    re.sub(r"[\W_]", "", label).lower().encode(): _SUPERSETS.get(codec, codec)
    for label, codec in _LABELS.items()
    if codec not in {"ascii", "utf_8", *_NOT_CHARSETS}
}

_BASE64_LETTERS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_NOT_BASE64 = bytes(byte for byte in range(256) if byte not in _BASE64_LETTERS)
# RFC 2047 section 6.2: the space between two encoded words is not shown.
_ENCODED_WORD = re.compile(rb"=\?([\w.:-]+)(?:\*[\w-]*)?\?([bBqQ])\?([^?]*)\?=(?:\s+(?==\?))?")


def to_utf8(text: bytes, charset: bytes) -> bytes:
    """Under an unknown label the bytes stay as they are, and still make words."""
    codec = _CODECS.get(charset.lower().translate(None, b"-_.:"))
    return text.decode(codec, "replace").encode(errors="replace") if codec else text


def from_base64(encoded: bytes) -> bytes:
    """Stray characters and missing padding are forgiven (RFC 2045 section 6.8)."""
    try:
        return binascii.a2b_base64(encoded + b"==")
    except binascii.Error:  # one letter too many: the text was cut off
        return binascii.a2b_base64(encoded.translate(None, _NOT_BASE64) + b"A==")


def decode_words(value: bytes) -> bytes:
    """A header field's value with its encoded words (RFC 2047) as UTF-8."""
    return _ENCODED_WORD.sub(_decode_word, value)


def _decode_word(word: re.Match[bytes]) -> bytes:
    charset, encoding, text = word.groups()
    decoded = from_base64(text) if encoding in b"bB" else binascii.a2b_qp(text, header=True)
    return to_utf8(decoded, charset)
