import hashlib
import re
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.message.digest import digest
from filterd.message.features import PREFIX_BYTES, describe, extract
from filterd.message.hashing import Part, Token, find_words, hash_spans
from filterd.message.mime import BODY_BYTES

LETTER = b"""\
Received: from mail.example.net by mx.example.org; Mon, 4 Jan 2027 10:00:00 +0000
From: Alice <alice@example.net>
To: bob@example.org
Subject: Lunch
 on Friday
Date: Mon, 4 Jan 2027 11:00:00 +0100
Message-ID: <1@example.net>

Shall we meet at noon?
From there we can walk.
>From your note, extraordinarily-long-words are fine.
"""
NEWSLETTER = b"""\
Authentication-Results: mx.example.org; spf=pass; dkim=pass header.d=gardens.co.uk
From: =?utf-8?q?Gardens_f=C3=BCr_alle?= <news@mail.gardens.co.uk>
To: Bob <bob@example.org>
Reply-To: help@example.com
Subject: =?gb2312?b?xOO6ww==?= from Gardens
List-Unsubscribe: <https://gardens.co.uk/leave>
Content-Type: multipart/alternative; boundary="b"

--b

Plain tulips
--b
Content-Type: text/html; charset=iso-8859-1
Content-Transfer-Encoding: quoted-printable

<html><style>p { margin: 0 }</style><p class=3D"lead">Tulips &amp; ROSES, gr=
=FCn&nbsp;and <a href=3D"https://gardens.co.uk/">fre&zwnj;sh</a>
From Gardens</p></html>
--b--
"""
LONG = LETTER + b"".join(b"word%d and\n" % number for number in range(BODY_BYTES // 10))
SAMPLES = {"letter": LETTER, "newsletter": NEWSLETTER, "long": LONG, "bare": b"Subject: only\n"}

DELIVERED = b"""\
Return-Path: <alice@example.net>
Delivered-To: bob@example.org
Received: from mx.example.org
\tby imap.example.org with LMTP
X-Filterd-Result: ham; probability=0.010; model=site
X-Spam-Flag: NO
X-Spam-Status: No, score=-1.8 required=5.0
"""
SEPARATOR = b"From alice@example.net Mon Jan  4 10:00:00 2027\n"


def in_mbox(message, quoted):
    header, blank, body = message.rstrip(b"\n").partition(b"\n\n")
    header += (
        b"\nStatus: RO\nX-UID: 7\nX-Keywords: Junk\nContent-Length: 99\nX-Mozilla-Status: 0001"
    )
    return SEPARATOR + header + blank + re.sub(quoted, b">", body, flags=re.MULTILINE) + b"\n\n"


COPIES = {
    "crlf": lambda message: message.replace(b"\n", b"\r\n"),
    "cr": lambda message: message.replace(b"\n", b"\r"),
    "byte-order mark": lambda message: b"\xef\xbb\xbf" + message,
    "no last line end": lambda message: message.rstrip(b"\n"),
    "delivered": lambda message: (DELIVERED + message).replace(b"\n", b"\r\n"),
    "mboxo": lambda message: in_mbox(DELIVERED + message, rb"^(?=From )"),
    "mboxrd": lambda message: in_mbox(message, rb"^(?=>*From )"),
    "exim": lambda message: SEPARATOR + b"X-Envelope-From: <a>\nX-Envelope-To: b\n" + message,
    "another filter": lambda message: b"X-Spamd-Result: 9\nX-Rspamd-Action: reject\n" + message,
}

PIECES = [
    *b'From: To: Subject: @ < > . " =? ?= ?b? ?q? utf-8 utf-7 = & &# ; <!-- --> <style --b'.split(),
    *[b"\n", b"\n\n", b"\r", b" ", b"\0", b"\xff", b"word", "你\u200b".encode(), b"\n--b\n"],
    b"Content-Type: multipart/mixed; boundary=b\n",
    b"Content-Type: message/rfc822\n",
    b"Content-Type: text/html; charset=",
    b"Content-Transfer-Encoding: base64\n",
    b"Content-Transfer-Encoding: quoted-printable\n",
]
ANY_MAIL = st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=60).map(b"".join)


def texts(message, family):
    return {token.text for token in describe(message).values() if token.family == family}


@pytest.mark.parametrize(
    ("sample", "count", "features", "identity"),
    [
        ("letter", 339, "b2eab0461df31ec6", "7ab7fc024ebde8db"),
        ("newsletter", 316, "ec8e4b3abceef90f", "4a1b354ddd18cf80"),
        ("long", 706, "781c2191b83ff5bd", "7b7ddff1ec928724"),
        ("bare", 16, "2a4c766acd1755ac", "0e70e57de2395dd0"),
    ],
)
def test_stored_features_and_digests_keep_their_meaning(sample, count, features, identity):
    """If this fails, every store's counts are spoilt. Add a family; never change one."""
    found = extract(SAMPLES[sample])
    assert len(found) == count
    assert hashlib.sha256(found.astype("<u4").tobytes()).hexdigest()[:16] == features
    assert digest(SAMPLES[sample]).hex()[:16] == identity


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("copy", COPIES)
def test_every_copy_of_a_message_is_the_same_message(sample, copy):
    original = SAMPLES[sample]
    assert np.array_equal(extract(COPIES[copy](original)), extract(original))
    assert digest(COPIES[copy](original)) == digest(original)


@given(ANY_MAIL)
def test_any_bytes_give_sorted_distinct_features_that_can_be_described(message):
    features = extract(message)
    assert features.dtype == np.uint32
    assert features.tolist() == sorted(describe(message))
    assert len(digest(message)) == 32


@given(ANY_MAIL)
def test_line_ends_never_matter(message):
    message = message.replace(b"\r", b"")
    assert np.array_equal(extract(message), extract(message.replace(b"\n", b"\r\n")))


def test_only_the_prefix_is_read_but_the_digest_covers_everything():
    message = LETTER + b"\r\n" * PREFIX_BYTES
    assert np.array_equal(extract(message + b"more"), extract(message[:PREFIX_BYTES]))
    assert digest(message + b"more") != digest(message)


@pytest.mark.parametrize("old", [b"Alice", b"bob@", b"Friday", b"11:00", b"<1@", b"noon"])
def test_the_digest_covers_the_author_s_fields_and_the_body(old):
    assert digest(LETTER.replace(old, old + b"x")) != digest(LETTER)


def test_the_digest_keeps_fields_apart_and_ignores_their_folding():
    assert digest(b"From: ab\nTo: c\n\nx") != digest(b"From: a\nTo: bc\n\nx")
    assert digest(b"From: a\n\nx") != digest(b"From: a\nFrom: b\n\nx")
    assert digest(b"Subject: a\n\tb\n\nx") == digest(b"SUBJECT : a b\n\nx")


def test_a_forged_verdict_cannot_hide_the_author_s_fields():
    forged = LETTER.replace(b"\n\n", b"\nX-Filterd-Result: ham\n\n")
    assert np.array_equal(extract(forged), extract(LETTER))
    assert digest(forged) == digest(LETTER)


def test_the_author_s_fields_count_below_a_long_trace():
    trace = b"Received: from one relay by another, at some length\n" * 500
    assert {"Lunch", "<1@example.net>"} <= texts(trace + LETTER, "header")


def test_words_are_described_in_their_families():
    tokens = describe(NEWSLETTER)
    expected = {
        Token("header pair", "To: Bob"): Part.HEADER,
        Token("sender", "für"): Part.HEADER,
        Token("word", "grün"): Part.BODY,
        Token("word pair", "你 好"): Part.BODY,
        Token("prefix", "tuli"): Part.BODY,
        Token("opening pair", "& roses,"): Part.BODY,
        Token("ending", "fresh"): Part.BODY,
        Token("markup", 'class="lead">'): Part.BODY,
        Token("trait pair", "reply=no top-domain=uk"): Part.BODY,
    }
    parts = {token: feature >> 31 for feature, token in tokens.items()}
    assert {token: parts.get(token) for token in expected} == expected


def test_a_described_word_has_the_hash_that_it_has_in_other_mail():
    first, second = describe(LETTER), describe(b"Subject: Friday\n\nmeet at noon? we walk.")
    shared = first.keys() & second.keys()
    assert len(shared) > 10
    assert all(first[feature] == second[feature] for feature in shared)


def test_no_pair_joins_two_texts():
    message = b"Subject: one\nContent-Type: text/html\n\n<p>two"
    assert texts(message, "word pair") == {"one two"}
    assert texts(message, "ending pair") == texts(message, "markup pair") == set()


def test_traits_tell_a_sender_from_someone_who_poses_as_them():
    honest = texts(NEWSLETTER, "trait")
    posing = texts(NEWSLETTER.replace(b"@mail.gardens.co.uk", b"@gardens.x7q.example"), "trait")
    places = "name", "subject", "html", "unsubscribe"
    assert {f"domain-in-{place}=yes" for place in places} <= honest
    assert {f"domain-in-{place}=no" for place in places} <= posing
    assert {"checks=dkim=pass,spf=pass", "to=1,named", "domain-in-reply-to=no"} <= honest


def test_similar_words_have_different_hashes():
    words = [
        b"%b%04d%b" % (b"x" * at, n, b"y" * (12 - at)) for at in (0, 4, 8, 12) for n in range(5000)
    ]
    text = b" ".join(words)
    assert len(set(hash_spans(text, *find_words(text)).tolist())) == len(words)


HTML = b"Content-Type: text/html\n\n"
HOSTILE = {
    "parts": (b"Content-Type: multipart/mixed; boundary=b\n\n", b"--b\n\n"),
    "nesting": (b"", b"Content-Type: multipart/mixed; boundary=b\n\n--b\n"),
    "forwards": (b"", b"Content-Type: message/rfc822\n\n"),
    "fields": (b"", b"a:\n"),
    "folds": (b"From: a@b", b"\n =?a?q?"),
    "address": (b"From: ", b"a.@<"),
    "checks": (b"From: a@b\nAuthentication-Results: ", b"spf=a "),
    "deep html": (HTML, b"<div>"),
    "open tags": (HTML, b"<a"),
    "open comments": (HTML, b"<!-- >"),
    "open styles": (HTML, b"<style><"),
    "spaces": (HTML + b"<p>", b" "),
    "entities": (HTML, b"&a1;"),
    "huge entity": (HTML + b"&#", b"9"),
    "quotes": (b"\n>From \n", b">"),
    "punycode": (b"Content-Type: text/plain; charset=punycode\n\n", b"z"),
}


@pytest.mark.parametrize("kind", HOSTILE)
def test_hostile_mail_takes_no_quadratic_time(kind):
    start, repeated = HOSTILE[kind]
    message = start + repeated * (PREFIX_BYTES // len(repeated))
    started = time.process_time()
    assert len(extract(message)) < 2000
    assert time.process_time() - started < 2  # some 100 times what it takes
