"""Group recipients into the copies that the next hop gets: one for each different verdict."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from filterd.intake.held import HeldMessage
from filterd.message.headers import FLAG_ALONE, is_flagged, verdict_fields
from filterd.proxy.envelope import Recipient
from filterd.verdict import Verdict


@dataclass(slots=True)
class Copy:
    recipients: list[Recipient]
    top: bytes  # our header fields
    rest: Iterable[bytes]


def group_into_copies(
    message: HeldMessage,
    recipients: Sequence[Recipient],
    verdicts: Mapping[Recipient, Verdict],
    shadow: bool,
    size_limit: int,
) -> list[Copy]:
    """Recipients who have no verdict are not filterd's, and get the message untouched."""
    groups: dict[object, list[Recipient]] = {}
    for recipient in recipients:
        verdict = verdicts.get(recipient)
        kind: object = verdict and (
            verdict.result,
            verdict.reason,
            is_flagged(verdict, message.flagged_earlier),
        )
        groups.setdefault(kind, []).append(recipient)

    copies = []
    for kind, group in groups.items():
        if kind is None:
            copies.append(Copy(group, b"", message.as_received()))
            continue
        mildest = min(map(verdicts.__getitem__, group), key=lambda each: abs(each.log_odds))
        flagged = is_flagged(mildest, message.flagged_earlier)
        top = verdict_fields(mildest, message.id, flagged=flagged, shadow=shadow)
        top += message.fold_guard
        if size_limit and message.size <= size_limit < message.size + len(top):
            # Our fields would make it bounce. The flag stays, or spam would be cut to this size.
            top = FLAG_ALONE + message.fold_guard if flagged and not shadow else b""
        copies.append(Copy(group, top, message.without_our_fields()))
    return copies
