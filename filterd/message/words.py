"""The features of the textbook models: the words of the subject and text, and their n-grams."""

import re
from typing import Any

import numpy as np
import snowballstemmer  # type: ignore[import-untyped]

from filterd.config import ModelSettings
from filterd.errors import ConfigError
from filterd.message.hashing import (
    Family,
    Features,
    Token,
    chain,
    find_words,
    hash_spans,
    to_features,
)
from filterd.message.mime import decode

TEXT_BYTES = 32 * 1024
# Of one word in one message. A site's 100,000 lessons then cannot overflow a 32-bit count.
MAX_OCCURRENCES = 80

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces: a character is a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# \w leaves out combining accents, Hebrew and Arabic points, and the vowel signs of India.
_MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff"
_WORD = re.compile(rf"(?:[^\W{_UNSPACED}]+|[{_MARKS}])++|[{_UNSPACED}]")


class Words:
    """Stop words go first, then stemming; n-grams are made of what is left."""

    def __init__(self, settings: ModelSettings) -> None:
        self._lowercase = settings.lowercase
        self._stop_words = frozenset(_WORD.findall(" ".join(settings.stop_words).lower()))
        self._stemmer = None if settings.stemmer is None else _stemmer(settings.stemmer)
        self._families = [
            Family("word"),
            *(Family(f"{n}-gram") for n in range(2, settings.ngrams + 1)),
        ]
        self._repeats = MAX_OCCURRENCES if settings.kind == "multinomial" else 1

    def extract(self, message: bytes) -> Features:
        """Sorted; for the multinomial model, once for each occurrence. Any bytes will do."""
        features = np.sort(self._hash(self._words(message)))
        keep = np.ones(len(features), np.bool_)
        keep[self._repeats :] = features[self._repeats :] != features[: -self._repeats]
        return features.compress(keep)

    def describe(self, message: bytes) -> dict[int, Token]:
        words = self._words(message)
        tokens = [
            Token(family.name, " ".join(words[start : start + length]))
            for length, family in enumerate(self._families, 1)
            for start in range(len(words) - length + 1)
        ]
        return dict(zip(self._hash(words).tolist(), tokens, strict=True))

    def _words(self, message: bytes) -> list[str]:
        mail = decode(message)
        text = (mail.subject + b" " + mail.text)[:TEXT_BYTES].decode(errors="replace")
        words: list[str] = _WORD.findall(text.lower() if self._lowercase else text)
        if self._stop_words:
            words = [word for word in words if word.lower() not in self._stop_words]
        if self._stemmer:
            words = [stem for stem in self._stemmer.stemWords(words) if stem]
        return words

    def _hash(self, words: list[str]) -> Features:
        text = " ".join(words).encode()
        grams = singles = hash_spans(text, *find_words(text))
        features = []
        for length, family in enumerate(self._families, 1):
            features.append(to_features(grams, family.salt))
            grams = chain(grams[:-1], singles[length:])
        return np.concatenate(features)


def _stemmer(name: str) -> Any:
    if name.lower() not in snowballstemmer.algorithms():
        known = ", ".join(snowballstemmer.algorithms())
        raise ConfigError(f'model stemmer: unknown value "{name}"; choose from {known}')
    return snowballstemmer.stemmer(name.lower())
