"""The features of the weighted model: which pieces of a message are hashed, in which families.

Stored counts outlive the mail that made them. A release may add a family, never redefine one.
"""

from collections.abc import Callable
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from filterd.message.fields import BY_THE_AUTHOR, Field
from filterd.message.hashing import (
    WORD_BYTES,
    Family,
    Features,
    Offsets,
    Part,
    Token,
    chain,
    distinct,
    find_words,
    hash_spans,
    hash_strings,
    to_features,
)
from filterd.message.html import tags
from filterd.message.mime import PREFIX_BYTES, Decoded, decode
from filterd.message.text import normalise
from filterd.message.traits import traits

__all__ = ["PREFIX_BYTES", "Token", "describe", "extract"]

FIELD_BYTES = 256  # the rest of a long field is mostly a signature or a tracking code
HEADER_BYTES = 4096
HEADER_WORDS = 160
AUTHOR_BYTES = 96
TEXT_BYTES = 4096
TEXT_WORDS, TEXT_PAIRS, PREFIXES = 350, 150, 200
GRAM_BYTES = 4  # of a word's prefix, and of each piece of the From field
EDGE_BYTES, EDGE_WORDS = 512, 40  # the opening and the ending
MARKUP_BYTES, MARKUP_WORDS = 2048, 80

# These differ between the copy that is scored and the one that is reported, or are the verdicts
# of other filters, which filterd would otherwise learn to repeat.
_LEFT_OUT = (
    # filters
    *b"x-filterd x-spam x-rspam x-bogosity x-dspam x-crm114 x-virus x-amavis".split(),
    *b"x-microsoft-antispam x-forefront-antispam x-barracuda x-proofpoint".split(),
    # delivery
    *b"return-path delivered-to delivery-date x-original-to envelope-to x-envelope".split(),
    # mailboxes and mail readers
    *b"status x-status x-keywords x-uid x-imap content-length lines x-mozilla-".split(),
    *b"x-evolution x-gmail-labels x-gm-thrid x-account-key x-sieve".split(),
)

_HEADER, _HEADER_PAIR = Family("header", Part.HEADER), Family("header pair", Part.HEADER)
_SENDER = Family("sender", Part.HEADER)
_WORD, _WORD_PAIR, _PREFIX = Family("word"), Family("word pair"), Family("prefix")
_OPENING, _OPENING_PAIR = Family("opening"), Family("opening pair")
_ENDING, _ENDING_PAIR = Family("ending"), Family("ending pair")
_MARKUP, _MARKUP_PAIR = Family("markup"), Family("markup pair")
_TRAIT, _TRAIT_PAIR = Family("trait"), Family("trait pair")

# Hashes, to score a message, or the texts that they stand for, to explain it.
Items = NDArray[Any]


class _Form(NamedTuple):
    """How items are made: from spans of a text, from whole strings, and from two others."""

    spans: Callable[[bytes, Offsets, Offsets], Items]
    strings: Callable[[list[bytes]], Items]
    pairs: Callable[[Items, Items], Items]


def extract(message: bytes) -> Features:
    """The message's distinct features, sorted. Any bytes will do."""
    return distinct(_features(decode(message)))


def describe(message: bytes) -> dict[int, Token]:
    """What each of the message's features stands for."""
    mail = decode(message)
    families = _families(mail, _TEXTS)
    tokens = [Token(family.name, text) for family, texts in families for text in texts]
    return dict(zip(_features(mail).tolist(), tokens, strict=True))


def _features(mail: Decoded) -> Features:
    families = _families(mail, _HASHES)
    salts = np.array([family.salt for family, _ in families], np.uint32)
    hashes = [items for _, items in families]
    return to_features(np.concatenate(hashes), salts.repeat([len(one) for one in hashes]))


def _families(mail: Decoded, form: _Form) -> list[tuple[Family, Items]]:
    text = normalise(mail.subject + b" " + mail.text[:TEXT_BYTES])
    end = normalise(mail.text[-EDGE_BYTES:])
    author = mail.author[:AUTHOR_BYTES].lower()
    texts = author, _header(mail.fields), text, end, tags(mail.html[:MARKUP_BYTES]).lower()

    # A numpy call costs as much as hundreds of words, so all the spans are hashed together: the
    # words of every text, then the prefixes, then the pieces of the author.
    joined = b" ".join(texts)
    starts, lengths = find_words(joined)
    bounds = starts.searchsorted(list(accumulate([len(one) + 1 for one in texts]))).tolist()
    prefixed = slice(bounds[1], min(bounds[1] + PREFIXES, bounds[2]))
    gram_starts, gram_lengths = _all_grams(len(author))
    spans = form.spans(
        joined,
        np.concatenate([starts, starts[prefixed], gram_starts]),
        np.concatenate([lengths, np.minimum(lengths[prefixed], GRAM_BYTES), gram_lengths]),
    )
    first_gram = len(spans) - len(gram_starts)
    pairs = form.pairs(spans[:-1], spans[1:])
    header, words, ending, markup = [spans[start:stop] for start, stop in pairwise(bounds)]
    header_pairs, word_pairs, ending_pairs, markup_pairs = [
        pairs[start:stop][: stop - start - 1] for start, stop in pairwise(bounds)
    ]
    facts = form.strings(traits(mail, text + end))
    one, other = _all_pairs(len(facts))
    return [
        (_HEADER, header[:HEADER_WORDS]),
        (_HEADER_PAIR, header_pairs[:HEADER_WORDS]),
        (_SENDER, spans[first_gram:]),
        (_WORD, words[:TEXT_WORDS]),
        (_WORD_PAIR, word_pairs[:TEXT_PAIRS]),
        (_PREFIX, spans[len(starts) : first_gram]),
        (_OPENING, words[:EDGE_WORDS]),
        (_OPENING_PAIR, word_pairs[:EDGE_WORDS]),
        (_ENDING, ending[-EDGE_WORDS:]),
        (_ENDING_PAIR, ending_pairs[-EDGE_WORDS:]),
        (_MARKUP, markup[:MARKUP_WORDS]),
        (_MARKUP_PAIR, markup_pairs[:MARKUP_WORDS]),
        (_TRAIT, facts),
        (_TRAIT_PAIR, form.pairs(facts[one], facts[other])),
    ]


def _header(fields: list[Field]) -> bytes:
    """The author's fields come first, since relays can put many kilobytes above them."""
    authors, others = [], []
    for name, line in fields:
        if name in BY_THE_AUTHOR:
            authors.append(line[:FIELD_BYTES])
        elif not name.startswith(_LEFT_OUT):
            others.append(line[:FIELD_BYTES])
    return b" ".join(authors + others)[:HEADER_BYTES]


@cache
def _all_grams(length: int) -> tuple[Offsets, Offsets]:
    starts = np.arange(length - GRAM_BYTES + 1)
    return starts, np.full(len(starts), GRAM_BYTES)


@cache
def _all_pairs(count: int) -> tuple[Offsets, ...]:
    return np.triu_indices(count, 1)


def _show(strings: list[bytes]) -> Items:
    return np.array([string.decode(errors="replace") for string in strings], object)


def _show_spans(text: bytes, starts: Offsets, lengths: Offsets) -> Items:
    spans = zip(starts.tolist(), (starts + lengths.clip(0, WORD_BYTES)).tolist(), strict=True)
    return _show([text[start:end] for start, end in spans])


_HASHES = _Form(hash_spans, hash_strings, chain)
_TEXTS = _Form(_show_spans, _show, lambda first, second: first + " " + second)
