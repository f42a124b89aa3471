"""The features of the weighted model: which pieces of a message are hashed, in which families."""

import itertools
import re

import numpy as np

from filterd.message.hashing import (
    WORD_BYTES,
    Family,
    Features,
    Part,
    Token,
    chain,
    distinct,
    find_words,
    hash_spans,
    to_features,
)
from filterd.message.html import tags
from filterd.message.mime import PREFIX_BYTES, decode

__all__ = ["PREFIX_BYTES", "Token", "describe", "extract"]

_ADDED = re.compile(rb"x-filterd|x-spam|x-envelope|return-path|delivered-to|status|x-status")
_BASE64 = re.compile(rb"[A-Za-z0-9+/=]{40,}")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3000-\u9fff]+")
_NAMES = ["header", "text", "opening", "ending", "markup"]
_FAMILIES = [
    (Family(name, part), Family(f"{name} pair", part))
    for name, part in zip(_NAMES, [Part.HEADER] + [Part.BODY] * 4, strict=True)
]


def extract(message: bytes) -> Features:
    """The message's distinct features, sorted. Any bytes will do."""
    return distinct(_hash(message, None))


def describe(message: bytes) -> dict[int, Token]:
    tokens: list[Token] = []
    return dict(zip(_hash(message, tokens).tolist(), tokens, strict=True))


def _hash(message: bytes, tokens: list[Token] | None) -> Features:
    mail = decode(message)
    header = b"\n".join(line for name, line in mail.fields if not _ADDED.match(name))
    words = (mail.subject + b" " + mail.text).decode(errors="replace").lower()
    text = b" ".join(_UNSPACED.sub(lambda run: " ".join(run[0]), words).encode().split())
    texts = [
        _BASE64.sub(b"", header)[:5000],
        text[:4096],
        text[:300],
        text[-256:],
        tags(mail.html)[:1024],
    ]
    features = []
    for piece, (single, pair) in zip(texts, _FAMILIES, strict=True):
        starts, lengths = (column[:350] for column in find_words(piece))
        hashes = hash_spans(piece, starts, lengths)
        features.append(to_features(hashes, single.salt))
        features.append(to_features(chain(hashes[:-1], hashes[1:]), pair.salt))
        if tokens is not None:
            shown = [
                piece[start : start + min(length, WORD_BYTES)].decode(errors="replace")
                for start, length in zip(starts, lengths, strict=True)
            ]
            tokens += [Token(single.name, word) for word in shown]
            tokens += [Token(pair.name, f"{a} {b}") for a, b in itertools.pairwise(shown)]
    return np.concatenate(features)
