"""What each spamd verb does, and the answer that it gets."""

import asyncio
import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from time import perf_counter

from filterd import metrics
from filterd.config import Config, Listener
from filterd.engine import Engine, Outcome
from filterd.errors import StoreError
from filterd.intake.held import CHUNK_BYTES, HeldMessage
from filterd.logs import log
from filterd.message import headers
from filterd.spamd.request import Exit, RefusedError, Request
from filterd.verdict import SITE, Label, Result, Source, Verdict

_OK = b"SPAMD/1.1 0 EX_OK\r\n"
_PONG = b"SPAMD/1.5 0 PONG\r\n"
_LINE_WITHOUT_CR = re.compile(rb"[^\r\n]*\n")
_MBOX_LINE = re.compile(rb"From (?![ \t]*:).*\n")
# Exim puts these in front of the message, and the delivered copy does not have them.
_EXIM_PRELUDE = re.compile(_MBOX_LINE.pattern + rb"(?:X-Envelope-(?:From|To):.*\n(?:[ \t].*\n)*)*")


class Verbs:
    def __init__(
        self, listener: Listener, config: Config, engine: Engine, counters: metrics.ListenerMetrics
    ) -> None:
        self._listener = listener
        self._shadow = config.shadow
        self._engine = engine
        self._counters = counters
        self._one_large_report = asyncio.Lock()  # learning needs the whole message in memory

    def vet(self, request: Request) -> None:
        """Refuse what can be refused before its message is read."""
        if request.verb == "TELL" and not self._listener.allow_tell:
            raise RefusedError(Exit.UNAVAILABLE, "TELL is off; set allow_tell on this listener")

    async def answer(self, request: Request, message: HeldMessage) -> Iterable[bytes]:
        if not request.has_message:
            return [_PONG] if request.verb == "PING" else []
        name = request.headers.get("user")
        user = self._engine.directory.model_for(name) if name else SITE
        if request.verb == "TELL":
            return [await self._tell(request, user, message)]

        verdict = await self._score(request, user, message)
        if request.verb in ("PROCESS", "HEADERS"):
            size = 0
            for piece in self._returned(request, message, verdict):
                size += len(piece)
                await asyncio.sleep(0)
            return chain([_head(verdict, size)], self._returned(request, message, verdict))
        text = _text(request.verb, verdict, message.id)
        # Exim sends 1.2, and takes no line between the Spam line and the blank one.
        sized = request.verb != "CHECK" and request.minor_version >= 3
        return [_head(verdict, len(text) if sized else None) + text]

    async def _score(
        self, request: Request, user: str | None, message: HeldMessage
    ) -> Verdict | None:
        """None for a user who is not filterd's."""
        started = perf_counter()
        verdict = None
        if user is not None:
            [verdict] = await self._engine.score_in_transit(_as_delivered(message.prefix), [user])
        metrics.message_bytes.observe(message.size)
        self._counters.messages["scored"].inc()
        log(
            "message",
            id=message.id,
            listener=self._listener.listen,
            verb=request.verb,
            user=request.headers.get("user", ""),
            verdict=headers.summary(verdict),
            bytes=message.size,
            ms=round((perf_counter() - started) * 1000, 1),
        )
        return verdict

    def _returned(
        self, request: Request, message: HeldMessage, verdict: Verdict | None
    ) -> Iterable[bytes]:
        whole = self._tagged(message, verdict) if verdict else message.as_received()
        return headers.header_block(whole) if request.verb == "HEADERS" else whole

    def _tagged(self, message: HeldMessage, verdict: Verdict) -> Iterator[bytes]:
        """Our fields go below an mbox From line, and take the message's own line ends."""
        chunks = filter(None, message.without_our_fields())
        first = next(chunks, b"")
        below = line.end() if (line := _MBOX_LINE.match(first)) else 0
        flagged = headers.is_flagged(verdict, message.flagged_earlier)
        top = headers.verdict_fields(verdict, message.id, flagged=flagged, shadow=self._shadow)
        top += headers.fold_guard(first[below : below + 1])
        if _LINE_WITHOUT_CR.match(first, below):
            top = top.replace(b"\r\n", b"\n")
        yield first[:below] + top + first[below:]
        yield from chunks

    async def _tell(self, request: Request, user: str | None, message: HeldMessage) -> bytes:
        # "remote" asks for a report to outside services, which filterd does not make.
        learn, forget = ("local" in request.headers.get(n, "").lower() for n in ("set", "remove"))
        named = request.headers.get("message-class", "").lower()
        if learn and (forget or named not in tuple(Label)):
            raise RefusedError(
                Exit.PROTOCOL, "Set: local needs Message-class: spam or ham, and no Remove: local"
            )
        if not learn and not forget:
            return _OK + b"\r\n"
        if user is None:
            raise RefusedError(Exit.NOUSER, "the User is outside users.domains, or has opted out")
        if not message.size:
            raise RefusedError(Exit.DATAERR, "the message is empty")
        label = Label(named) if learn else None
        try:
            async with self._one_large_report if message.size > CHUNK_BYTES else nullcontext():
                whole = _as_delivered(b"".join(message.as_received()))
                learned = await self._engine.learn(user, whole, label, Source.SPAMD)
        except StoreError:
            raise RefusedError(Exit.TEMPFAIL, "the store is unavailable; try again") from None
        if learned.outcome is Outcome.UNCHANGED:  # spamc then says that it was already learned
            return _OK + b"\r\n"
        return _OK + (b"DidSet" if learn else b"DidRemove") + b": local\r\n\r\n"


def _as_delivered(message: bytes) -> bytes:
    prelude = _EXIM_PRELUDE.match(message)
    return message[prelude.end() :] if prelude else message


def _head(verdict: Verdict | None, length: int | None) -> bytes:
    is_spam = verdict is not None and verdict.result is Result.SPAM
    score = headers.spam_score(verdict) if verdict else 0.0
    lines = f"Spam: {is_spam} ; {score:.1f} / {headers.REQUIRED_SCORE}\r\n"
    if length is not None:
        lines += f"Content-length: {length}\r\n"
    return _OK + lines.encode() + b"\r\n"


def _text(verb: str, verdict: Verdict | None, message_id: str) -> bytes:
    if verdict is None or verb == "CHECK":
        return b""
    if verb == "SYMBOLS":
        return f"FILTERD_{verdict.result.name}".encode()
    if verb == "REPORT" or verdict.result is Result.SPAM:
        return f"{headers.result_text(verdict, message_id)}\n".encode()
    return b""
