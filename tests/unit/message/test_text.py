import pytest

from filterd.message.html import END_BYTES, START_BYTES, tags, visible_text
from filterd.message.text import normalise


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p>one</p>\n  <p class=x>two</p>", "one two"),
        ("<STYLE>p > a { b: '<' }</STYLE>one<script src=x>if (a<b) c()</script>two", "one two"),
        ("<!DOCTYPE html><?xml?>one<!-- <b>hidden</b> -> -->two", "one two"),
        ("<!--[if !mso]><!-->shown<!--<![endif]-->", "shown"),
        ("<span>1 < 2 > 0</span><styled>kept</styled>", "1 < 2 > 0 kept"),
        (
            "caf&eacute;&nbsp;&#8364;5 &#x20AC;6 &amp;lt; AT&T &unknown;",
            "café €5 €6 &lt; AT&T &unknown;",
        ),
        ("&#55296;&#99999999;", "\ufffd\ufffd"),
        ("one<a href='never closed", "one"),
        ("one<!-- never closed <b>", "one"),
    ],
)
def test_visible_text(markup, text):
    assert visible_text(markup.encode()).decode() == text


def test_text_after_a_long_style_block_counts():
    assert visible_text(b"<style>" + b"p { margin: 0 }\n" * 20_000 + b"</style>hello") == b"hello"


def test_a_long_text_keeps_its_start_and_end():
    text = visible_text(b"first " + b"middle " * 20_000 + b"last")
    assert text.startswith(b"first ") and text.endswith(b" last")
    assert len(text) <= START_BYTES + END_BYTES + 1


def test_tags_leave_out_the_text():
    assert tags(b"one<p class=x>two</p><a href") == b"<p class=x> </p> <a href"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Plain TEXT", "plain text"),
        ("GRÜSSE ПРИВЕТ", "grüsse привет"),
        ("免费iPhone手机", "免 费 iphone 手 机"),
        ("ฟรี now", "ฟ ร ี now"),
        ("fr\u200bee mo\u00adney", "free money"),
        ("one\u00a0two\u200c \u034f \u200c three", "one two three"),
    ],
)
def test_normalised_words(text, words):
    assert normalise(text.encode()).split() == words.encode().split()


def test_bytes_that_are_not_utf8_stay():
    assert normalise(b"CAF\xe9 \xf0\xd2") == b"caf\xe9 \xf0\xd2"
