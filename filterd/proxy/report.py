"""The one log line of a message. It holds the envelope, and nothing from the message itself."""

import logging
from collections.abc import Mapping, Sequence
from time import perf_counter

from filterd.intake.held import HeldMessage
from filterd.logs import log
from filterd.message.headers import summary
from filterd.proxy.envelope import Envelope, Recipient
from filterd.proxy.replies import Reply
from filterd.verdict import Verdict


def outcome_of(reply: Reply) -> str:
    return "delivered" if reply.accepted else "refused" if reply.permanent else "deferred"


def log_message(
    listener: str,
    envelope: Envelope,
    message: HeldMessage,
    verdicts: Mapping[Recipient, Verdict],
    replies: Sequence[Reply],
    overall: Reply,
    started: float,
) -> None:
    extra = {}
    if queue_id := envelope.queue_id:
        extra["queue_id"] = queue_id.decode()
    if message.disk_error:
        extra["cause"] = f"cannot write to state_dir: {message.disk_error.strerror}"
    recipients = (
        f"{_text(recipient.address)}:{summary(verdicts.get(recipient))}:{reply[:3].decode()}"
        for recipient, reply in zip(envelope.recipients, replies, strict=True)
    )
    log(
        "message",
        logging.INFO if overall.accepted else logging.WARNING,
        id=message.id,
        **extra,
        listener=listener,
        sender=_text(envelope.sender) or "<>",
        recipients=",".join(recipients),
        bytes=message.size,
        reply=overall.text,
        ms=round((perf_counter() - started) * 1000, 1),
    )


def _text(address: bytes) -> str:
    return address.decode(errors="backslashreplace")
