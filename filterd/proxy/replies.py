"""SMTP replies: filterd's own, and the reading of the next hop's."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

MAX_REPLY_BYTES = 16 * 1024

_LINE = re.compile(rb"([2-5][0-9][0-9](?:[ -][^\r]*)?)\r?")
_CONTROL = re.compile(r"[^ -~]")
_NO_STATUS = re.compile(rb"^(([245])[0-9][0-9])(?![ -]\2\.[0-9]+\.[0-9])(?:(-)| ?)", re.MULTILINE)
_TEXT_BYTES = 480  # RFC 5321 section 4.5.3.1.5 allows a line 512, and the message's id follows


class Reply(bytes):
    """A whole reply as it is sent, but for the last line's CRLF."""

    __slots__ = ()

    @classmethod
    def of(cls, text: str) -> "Reply":
        """One line, whatever the text holds."""
        return cls(_CONTROL.sub("?", text[:_TEXT_BYTES]).encode())

    @property
    def accepted(self) -> bool:
        return self[0] == 0x32

    @property
    def permanent(self) -> bool:
        return self[0] == 0x35

    @property
    def temporary(self) -> bool:
        return not (self.accepted or self.permanent)

    @property
    def text(self) -> str:
        return self.replace(b"\r\n", b" ").decode(errors="replace")


OK = Reply(b"250 2.0.0 OK")
BYE = Reply(b"221 2.0.0 Bye")
CANNOT_VERIFY = Reply(b"252 2.0.0 Cannot verify; try RCPT")  # RFC 5321 section 3.5.3
START_DATA = Reply(b"354 End data with <CR><LF>.<CR><LF>")

# Any failure of filterd's own is temporary, so the sender keeps the message.
TRY_LATER = Reply(b"451 4.3.0 Internal error in filterd; try again later")
OFFER_CHANGED = Reply(b"451 4.3.5 The next hop's extensions have changed; greet again")
DISK_FULL = Reply(b"452 4.3.1 No room to hold the message; try again later")
TOO_MANY_RECIPIENTS = Reply(b"452 4.5.3 Too many recipients")  # RFC 5321 section 4.5.3.1.10
SESSION_FAILED = Reply(b"421 4.3.0 Internal error in filterd; closing")
TIMED_OUT = Reply(b"421 4.4.2 Idle or slow for too long; closing")
SHUTTING_DOWN = Reply(b"421 4.3.2 Shutting down; try again")

BAD_MAIL = Reply(b"501 5.5.4 Syntax: MAIL FROM:<address> [parameters]")
BAD_RCPT = Reply(b"501 5.5.4 Syntax: RCPT TO:<address> [parameters]")
BAD_XFORWARD = Reply(b"501 5.5.4 Syntax: XFORWARD attribute=value ...")
NO_ARGUMENT = Reply(b"501 5.5.4 This command takes no argument")
NEEDS_NAME = Reply(b"501 5.5.4 Give your host name")
NEEDS_GREETING = Reply(b"503 5.5.1 Greet first")
NEEDS_MAIL = Reply(b"503 5.5.1 Send MAIL first")
NEEDS_RCPT = Reply(b"503 5.5.1 No valid recipients")  # RFC 2033 section 4.2 requires a 503
IN_TRANSACTION = Reply(b"503 5.5.1 A transaction is in progress")
ALREADY_TLS = Reply(b"503 5.5.1 TLS is already active")
TOO_BIG = Reply(b"552 5.3.4 The message exceeds the size limit")


@lru_cache(maxsize=64)
def with_status(reply: Reply) -> Reply:
    """RFC 2034 section 4: every line has an enhanced code, if only the vaguest of its class."""
    return Reply(_NO_STATUS.sub(lambda m: b"%b%b%b.0.0 " % (m[1], m[3] or b" ", m[2]), reply))


def one_for_all(replies: Sequence[Reply]) -> Reply:
    """SMTP's single reply for recipients who each have their own."""
    failures = [reply for reply in replies if not reply.accepted]
    if not failures:
        return replies[0]
    temporary = [reply for reply in failures if reply.temporary]
    cause = (temporary or failures)[0]
    delivered = len(replies) - len(failures)
    if not delivered:
        return cause
    code = "451 4.3.0" if temporary else "554 5.3.0"
    return Reply.of(f"{code} Delivered to {delivered} of {len(replies)} recipients: {cause.text}")


class MalformedReplyError(Exception):
    """The next hop does not speak SMTP."""


class ReplyParser:
    """Splits what the next hop sends into replies (RFC 5321 section 4.2)."""

    def __init__(self) -> None:
        self._unfinished_line = b""
        self._earlier_lines = b""

    @property
    def midway(self) -> bool:
        return bool(self._unfinished_line or self._earlier_lines)

    def feed(self, data: bytes) -> Iterator[Reply]:
        *lines, self._unfinished_line = (self._unfinished_line + data).split(b"\n")
        for line in lines:
            match = _LINE.fullmatch(line)
            reply = self._earlier_lines + match[1] if match else b""
            if reply[:3] != line[:3] or not 0 < len(reply) <= MAX_REPLY_BYTES:
                raise MalformedReplyError(f"sent {line[:60]!r}, which is no SMTP reply")
            if line[3:4] == b"-":
                self._earlier_lines = reply + b"\r\n"
            else:
                self._earlier_lines = b""
                yield Reply(reply)
        if len(self._unfinished_line) > MAX_REPLY_BYTES + 1:
            raise MalformedReplyError("sent an endless line")
