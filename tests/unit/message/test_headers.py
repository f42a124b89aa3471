import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.message.headers import HeaderFilter, header_block, verdict_fields
from filterd.verdict import Reason, Result, Verdict

FORGED = [
    b"X-Spam-Flag: NO\r\n",
    b"x-spam-STATUS:No,\r\n\tscore=-9\r\n \r\n",
    b"X-FILTERD-RESULT \t: ham\r\n",
    b"X-Filterd-Result\r\n : ham\r\n",
    b"X-Spam-Flag" + b" " * 20_000 + b": NO\r\n",
    b"X-Spam-Status: No\r\n" + b" more\r\n" * 5000,
    b"X-Spam-Flag: NO\n",
]
HONEST = [
    b"Subject: X-Spam-Flag: YES\r\n",
    b"X-Spam-Flagged: YES\r\n",
    b"Old-X-Spam-Flag: YES\r\n",
    b"X-Spam-Level: ***\r\n X-Spam-Flag: YES\r\n",
    b"X-Spam-Flag without a colon\r\n",
    b"References:" + b" <a@b>\r\n" * 3000,
    b"X-Long: " + b"\xff\0" * 4090 + b"\n",
]
BODIES = [b"", b"\r\n", b"\r\nX-Spam-Flag: YES\r\n", b"\nX-Filterd-Result: ham"]


def filtered(*pieces, shadow=False):
    header_filter = HeaderFilter(shadow)
    kept = b"".join(map(header_filter.feed, pieces)) + header_filter.feed(b"", last=True)
    return kept, header_filter


@given(
    st.lists(st.sampled_from(FORGED + HONEST)), st.sampled_from(BODIES), st.integers(500, 30_000)
)
def test_forged_fields_go_and_nothing_else_does(fields, body, size):
    message = b"".join(fields) + body
    pieces = [message[at : at + size] for at in range(0, len(message), size)]
    kept, header_filter = filtered(*pieces)
    assert kept == b"".join(field for field in fields if field in HONEST) + body
    assert header_filter.changed == (kept != message)
    assert not header_filter.flagged_earlier


def test_a_split_at_any_byte_of_a_long_header_changes_nothing():
    before, after = b"A: b\r\n", b"X-Long: " + b"x" * 8192 + b"\r\n"
    message = before + b"X-Spam-Flag :\r\n yes\r\n" + after + b"\r\nBody"
    for cut in [*range(50), *range(8180, len(message))]:
        kept, header_filter = filtered(message[:cut], message[cut:])
        assert kept == before + after + b"\r\nBody"
        assert header_filter.flagged_earlier


@pytest.mark.parametrize(
    ("value", "flagged"), [(b"YES", True), (b" yes ", True), (b"NO", False), (b"yesterday", False)]
)
def test_an_earlier_flag(value, flagged):
    assert filtered(b"X-Spam-Flag:%b\r\n\r\n" % value)[1].flagged_earlier == flagged


def test_shadow_mode_leaves_another_filters_fields():
    theirs = b"X-Spam-Flag: YES\r\nX-Spam-Status: Yes\r\n\r\n"
    assert filtered(b"X-Filterd-Result: ham\r\n" + theirs, shadow=True)[0] == theirs
    fields = verdict_fields(Verdict(Result.HAM, -2.0), "1a", flagged=False, shadow=True)
    assert fields == b"X-Filterd-Result: ham; probability=0.119; model=site; id=1a\r\n"


def test_unscored_mail_says_why():
    verdict = Verdict(Result.UNSCORED, reason=Reason.DEADLINE)
    assert verdict_fields(verdict, "1a", flagged=False, shadow=False) == (
        b"X-Filterd-Result: unscored; reason=deadline; id=1a\r\n"
        b"X-Spam-Flag: NO\r\nX-Spam-Status: No, score=0.0 required=5.0\r\n"
    )


@given(st.floats(-1e6, 1e6), st.sampled_from([-0.01, 0, 1e-9, 0.04, 3, -3, -math.inf]))
def test_the_score_passes_the_required_one_exactly_for_spam(log_odds, margin):
    verdict = Verdict(Result.SPAM if margin > 0 else Result.UNSURE, log_odds, log_odds - margin)
    fields = verdict_fields(verdict, "1a", flagged=False, shadow=False)
    score = float(re.search(rb"score=(-?\d+\.\d) required=5.0", fields)[1])
    assert score > 5 if margin > 0 else score < 5


@pytest.mark.parametrize("header", [b"\r\n", b"A: b\r\n\r\n", b"A: b\n c\n\n"])
def test_the_header_block_ends_at_the_first_blank_line(header):
    message = header + b"Body\r\n\r\n"
    assert b"".join(header_block([message])) == header
    assert b"".join(header_block(bytes([byte]) for byte in message)) == header
