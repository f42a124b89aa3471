"""The only edits that filterd makes to a message: its own header fields out, and new ones on top.

A message is never parsed and rebuilt, so every other byte, and with it a DKIM signature, survives.
"""

import re
from collections.abc import Iterable, Iterator

from filterd.verdict import Result, Verdict

REQUIRED_SCORE = 5.0  # SpamAssassin's threshold, which existing Sieve and Exim rules assume
FLAG_ALONE = b"X-Spam-Flag: YES\r\n"  # for a flagged message that has no room for more

# RFC 5322 section 4.5 lets white space precede the colon. A name with more of it than a line can
# hold is taken for ours unseen, so that _LOOKAHEAD bytes always decide.
_SPACE = rb"(?:[ \t]|\r?\n[ \t])"
_COLON = rb"(?:%b{0,998}+:|%b{998})" % (_SPACE, _SPACE)
_LOOKAHEAD = 8192

_OUR_FIELD = re.compile(rb"\n(?i:x-(?:filterd-result|spam-flag|spam-status))" + _COLON)
_OUR_SHADOW_FIELD = re.compile(rb"\n(?i:x-filterd-result)" + _COLON)
_FLAG_YES = re.compile(rb"x-spam-flag%b%b{0,998}+yes\b" % (_COLON, _SPACE), re.IGNORECASE)
_FIELD_END = re.compile(rb"\n(?![ \t])")
_HEADER_END = re.compile(rb"\n\r?\n")


def spam_score(verdict: Verdict) -> float:
    """The verdict on SpamAssassin's scale: above REQUIRED_SCORE for spam and only for spam."""
    if verdict.result is Result.UNSCORED:
        return 0.0
    score = REQUIRED_SCORE + verdict.log_odds - verdict.spam_above
    if verdict.result is Result.SPAM:
        return min(max(score, REQUIRED_SCORE + 0.1), 999.0)
    return max(min(score, REQUIRED_SCORE - 0.1), -999.0)


def is_flagged(verdict: Verdict, flagged_earlier: bool) -> bool:
    """An earlier filter's YES stands, so that adding filterd never lets more spam in."""
    return verdict.result is Result.SPAM or (flagged_earlier and not verdict.vouched)


def result_text(verdict: Verdict, message_id: str) -> str:
    """The value of X-Filterd-Result."""
    if verdict.result is Result.UNSCORED:
        return f"unscored; reason={verdict.reason}; id={message_id}"
    figures = f"probability={verdict.probability:.3f}; model={verdict.model}"
    return f"{verdict.result}; {figures}; id={message_id}"


def summary(verdict: Verdict | None) -> str:
    """A verdict for the log. None stands for a recipient who is not filterd's."""
    if verdict is None:
        return "untagged"
    return f"{verdict.result}({verdict.reason or format(verdict.probability, '.3f')})"


def verdict_fields(verdict: Verdict, message_id: str, *, flagged: bool, shadow: bool) -> bytes:
    """The lines to put on top of a message, each ending in CRLF."""
    fields = f"X-Filterd-Result: {result_text(verdict, message_id)}\r\n"
    if not shadow:
        fields += (
            f"X-Spam-Flag: {'YES' if flagged else 'NO'}\r\n"
            f"X-Spam-Status: {'Yes' if flagged else 'No'}, "
            f"score={spam_score(verdict):.1f} required={REQUIRED_SCORE}\r\n"
        )
    return fields.encode()


def fold_guard(message: bytes | bytearray) -> bytes:
    """What goes between our fields and the message.

    A first line that starts with a space would fold into our last field. As Postfix does, we end
    the header ahead of it.
    """
    return b"\r\n" if message.startswith((b" ", b"\t")) else b""


def header_block(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The start of a message, up to and with its first blank line."""
    before = b"\n"
    for chunk in chunks:
        if end := _HEADER_END.search(before + chunk):
            yield chunk[: end.end() - len(before)]
            return
        yield chunk
        before = (before + chunk[-2:])[-2:]


class HeaderFilter:
    """Removes incoming copies of filterd's fields from a message that comes in pieces.

    The result does not depend on how the message is split, and memory does not follow the
    header's size. In shadow mode the X-Spam fields are another filter's, and stay.
    """

    def __init__(self, shadow: bool) -> None:
        self.changed = False
        self.flagged_earlier = False
        self._in_body = False
        self._ours = _OUR_SHADOW_FIELD if shadow else _OUR_FIELD
        self._held = b"\n"  # the last byte dealt with, then those that are not yet
        self._dropping = False

    def feed(self, data: bytes, last: bool = False) -> bytes:
        """What can be passed on so far. The call with `last` gives up the rest."""
        if self._in_body:
            return data
        text = self._held + data
        header_end = _HEADER_END.search(text)
        if header_end or last:
            self._in_body = True
            decided = visible = header_end.start() + 1 if header_end else len(text)
        else:
            decided, visible = max(len(text) - _LOOKAHEAD, 1), len(text)

        kept = self._other_fields(text, decided, visible)
        if self._in_body:
            kept.append(text[decided:])
        self._held = b"" if self._in_body else text[decided - 1 :]
        return b"".join(kept)

    def _other_fields(self, text: bytes, decided: int, visible: int) -> list[bytes]:
        """The stretches of text[1:decided] that lie outside our fields."""
        kept = []
        at = 1
        while at < decided:
            if self._dropping:
                end = _FIELD_END.search(text, at, visible)
                if not end or end.end() > decided:
                    break
                at, self._dropping = end.end(), False
            else:
                ours = self._ours.search(text, at - 1, visible)
                start = min(ours.start() + 1, decided) if ours else decided
                kept.append(text[at:start])
                at = start
                if at < decided:
                    self._dropping = self.changed = True
                    self.flagged_earlier |= bool(_FLAG_YES.match(text, at, visible))
        return kept
