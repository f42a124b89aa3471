import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filterd.config import ModelSettings
from filterd.errors import ConfigError
from filterd.message.words import MAX_OCCURRENCES, TEXT_BYTES, Words


def texts(body, header="", kind="multinomial", **options):
    """The text behind each of the message's features."""
    words, message = Words(ModelSettings(kind=kind, **options)), f"{header}\n{body}".encode()
    tokens = words.describe(message)
    return sorted(tokens[feature].text for feature in words.extract(message).tolist())


def test_a_sentence_becomes_a_presence_vector():
    found = texts("Can I do something? I do understand!", kind="bernoulli")
    dictionary = ["can", "do", "each", "something", "understand", "when"]
    assert [found.count(word) for word in dictionary] == [1, 1, 0, 1, 1, 0]


def test_the_multinomial_model_gets_each_occurrence_up_to_a_limit():
    assert texts("buy now, buy") == ["buy", "buy", "now"]
    assert texts("buy " * 500 + "now") == ["buy"] * MAX_OCCURRENCES + ["now"]


def test_case_can_be_kept():
    assert texts("FREE free", lowercase=False) == ["FREE", "free"]


def test_stop_words_match_in_any_case_and_before_stemming():
    options = {"stemmer": "English", "stop_words": ("THE", "being", "don't"), "lowercase": False}
    assert texts("The runners don't like being running", **options) == ["like", "run", "runner"]


def test_ngrams_keep_their_order_and_every_length():
    assert texts("a b a", ngrams=3) == ["a", "a", "a b", "a b a", "b", "b a"]
    assert texts("a", ngrams=5) == ["a"]


def test_an_unknown_stemmer_lists_the_known_ones():
    with pytest.raises(ConfigError, match=r'"klingon".*english.*german'):
        texts("", stemmer="klingon")


def test_the_subject_and_decoded_text_count_and_no_other_field():
    header = (
        "From: alice@example.org\nSubject: =?utf-8?q?Gr=C3=BC=C3=9Fe?=\n"
        "Content-Type: text/html; charset=koi8-r\nContent-Transfer-Encoding: base64\n"
    )
    body = base64.b64encode("<p>Привет</p>".encode("koi8-r")).decode()
    assert texts(body, header) == ["grüße", "привет"]


def test_words_are_found_in_other_scripts():
    assert texts("abc免费 हिन्दी") == ["abc", "हिन्दी", "免", "费"]


def test_text_past_the_limit_is_not_read():
    assert "late" not in texts("early " * (TEXT_BYTES // 6 + 1) + "late")


@settings(max_examples=60)
@given(st.binary() | st.text("sS é免\u0301\0.\n").map(lambda text: b"\n" + text.encode()))
def test_any_bytes_give_sorted_features_that_can_be_described(message):
    words = Words(ModelSettings(kind="multinomial", ngrams=3, stemmer="porter"))
    features = words.extract(message).tolist()
    assert features == sorted(features)
    assert set(features) == set(words.describe(message))
