import base64
import email
import email.policy
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.message.charsets import _CODECS, decode_words, from_base64, to_utf8
from filterd.message.mime import BODY_BYTES, MAX_DEPTH, MAX_PARTS, decode

LINES = st.lists(st.text("abz =.-_?éßя你", min_size=1, max_size=90), min_size=1, max_size=4)
LEAVES = st.tuples(
    LINES.map("\n".join),
    st.sampled_from(["utf-8", "gb18030"]),
    st.sampled_from(["base64", "quoted-printable", "8bit"]),
)
TREES = st.recursive(LEAVES, lambda parts: st.lists(parts, min_size=1, max_size=3), max_leaves=5)


def build(tree, boundary="b"):
    """Each inner boundary starts with the one around it, as some mailers write them."""
    message = EmailMessage()
    if isinstance(tree, tuple):
        text, charset, encoding = tree
        message.set_content(text, charset=charset, cte=encoding)
    else:
        message["Content-Type"] = f'multipart/mixed; boundary="{boundary}%"'
        for number, child in enumerate(tree):
            message.attach(build(child, f"{boundary}%{number}"))
    return message


def multipart(*parts, boundary=b"b"):
    body = b"".join(b"--%b\n%b\n" % (boundary, part) for part in parts)
    return b"Content-Type: multipart/mixed; boundary=%b\n\n%b--%b--\n" % (boundary, body, boundary)


@given(TREES, st.sampled_from([email.policy.default, email.policy.SMTP]))
def test_the_text_is_what_the_standard_library_finds(tree, policy):
    raw = build(tree).as_bytes(policy=policy)
    parts = email.message_from_bytes(raw, policy=email.policy.default).walk()
    expected = " ".join(part.get_content() for part in parts if not part.is_multipart())
    assert decode(raw).text.decode().split() == expected.split()


@given(st.lists(st.text("abzéßя你_", min_size=1, max_size=20), max_size=12).map(" ".join))
def test_the_subject_is_what_the_standard_library_finds(subject):
    message = EmailMessage()
    message["Subject"] = subject
    raw = message.as_bytes()
    expected = email.message_from_bytes(raw, policy=email.policy.default)["Subject"]
    assert decode(raw).subject.decode().split() == expected.split()


@pytest.mark.parametrize(
    ("encoded", "text"),
    [
        (b"=?koi8-r?B?8NLJ18XU?=", "Привет"),
        (b"=?ISO-8859-1*de?q?Gr=FC=DFe_an?= alle", "Grüße an alle"),
        (b"=?utf-8?q?=C3?=\n =?utf-8?q?=A9?=", "é"),  # one character in two words
        (b"=?unknown?q?plain?=", "plain"),
        (b"=?utf-8?x?broken?= =?", "=?utf-8?x?broken?= =?"),
    ],
)
def test_encoded_words(encoded, text):
    assert decode_words(encoded).decode() == text


def test_html_is_preferred_unless_it_shows_nothing():
    plain, html = b"\nplain", b"Content-Type: TEXT/HTML\n\n"
    assert decode(multipart(plain, html + b"<p>rich</p>")).text == b"rich"
    assert decode(multipart(plain, html + b"<img src=x>")).text == b"plain"


def test_an_attachment_is_read_only_where_there_is_no_other_text():
    attached = b"Content-Type: text/html\nContent-Disposition: Attachment; filename=a\n\nattached"
    assert decode(multipart(attached, b"\nletter")).text == b"letter"
    assert decode(multipart(attached)).text == b"attached"


def test_a_forwarded_message_is_read():
    inner = b"Subject: inner\nContent-Transfer-Encoding: base64\n\naGVsbG8="
    assert decode(multipart(b"Content-Type: message/rfc822\n\n" + inner)).text == b"hello"


def test_html_may_declare_its_own_charset():
    html = '<meta charset="windows-1251">Привет'.encode("cp1251")
    assert decode(b"Content-Type: text/html\n\n" + html).text.decode() == "Привет"


@pytest.mark.parametrize(
    "message",
    [
        b"Content-Transfer-Encoding: base64\n\naGVs!bG8",
        b"Content-Transfer-Encoding: base64\n\naGVsbG8=\n-- \nA list's footer",
        b"Content-Type: multipart/mixed\n\nhello",
        b"Content-Type: multipart/mixed; boundary=absent\n\nhello",
        b"Content-Type: multipart/mixed; boundary=b\n\npreamble\n--b \n\nhello, and no end",
        b"Content-Type: nonsense\n\nhello",
        b"Content-Type: text/plain; charset=x-unknown\n\nhello",
        b"Content-Type: text/plain; charset=punycode\n\nhello",
        b"Content-Type: text/plain; charset=zlib\n\nhello",
        multipart(b" a folded line that follows nothing\n\nhello"),
        b"\nhello",
    ],
)
def test_malformed_mail_still_shows_its_text(message):
    assert decode(message).text.startswith(b"hello")


def test_undeclared_bytes_are_kept():
    text = "Привет".encode("koi8-r")
    assert decode(b"Content-Transfer-Encoding: quoted-printable\n\n" + text).text == text


@given(st.binary(max_size=30), st.integers(0, 40))
def test_base64_that_is_cut_off_gives_its_start(data, length):
    encoded = base64.b64encode(data)[:length]
    assert from_base64(encoded).startswith(data[: len(encoded.rstrip(b"=")) * 3 // 4])


def test_every_known_charset_turns_any_bytes_into_utf8():
    awkward = b"\x1b.J\x1bNa\x1b$B+2AA-~{" + bytes(range(256))
    assert len(_CODECS) > 200
    for label in _CODECS:
        assert to_utf8(awkward, label).decode()


def test_text_after_a_large_attachment_counts_within_the_limit():
    def after(size):
        return decode(multipart(b"Content-Type: image/png\n\n" + b"A" * size, b"\nhello")).text

    assert after(BODY_BYTES - 100) == b"hello"
    assert after(BODY_BYTES) == b""


def test_parts_past_the_limit_are_left_out():
    words = decode(multipart(*[b"\nword"] * 5000)).text.split()
    assert words == [b"word"] * (MAX_PARTS - 1)  # the message itself is the first


def test_parts_past_the_depth_limit_are_read_as_they_stand():
    message = b"Content-Transfer-Encoding: base64\n\naGVsbG8="
    for depth in range(MAX_DEPTH):
        message = multipart(message, boundary=b"level%d." % depth)
    assert decode(message).text == b"hello"
    assert b"aGVsbG8=" in decode(multipart(message)).text
