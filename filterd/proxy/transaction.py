"""A client's transaction from MAIL up to DATA, during which the next hop does the answering.

Pipelined commands are queued and put to the next hop together, so they cost one round trip.
"""

from collections.abc import Collection

from filterd.proxy.envelope import Envelope, Recipient
from filterd.proxy.leg import Leg
from filterd.proxy.next_hop import NextHop
from filterd.proxy.replies import OFFER_CHANGED, Reply

_REFUSED_KEPT = 100  # no limit bounds them; forgetting one can at worst duplicate a retry


class Transaction:
    def __init__(self, next_hop: NextHop, envelope: Envelope, offered: Collection[bytes]) -> None:
        self.envelope = envelope
        self.leg = Leg(next_hop, envelope)
        self.refused = False  # the next hop would not have the sender
        self._next_hop = next_hop
        self._offered = offered
        self._mail_is_queued = True
        self._queued: list[Recipient] = []

    @property
    def has_queued(self) -> bool:
        return self._mail_is_queued or bool(self._queued)

    @property
    def recipient_count(self) -> int:
        return len(self.envelope.recipients) + len(self._queued)

    def queue(self, recipient: Recipient) -> None:
        self._queued.append(recipient)

    async def settle(self, data_follows: bool) -> list[Reply]:
        """The replies to the queued commands."""
        queued, self._queued = self._queued, []
        # A lone recipient means a single copy, so the next hop's DATA need not wait for a verdict.
        early_data = data_follows and len(queued) == 1 and not self.envelope.recipients
        replies = await self.leg.propose(queued, data=early_data)
        for recipient, reply in zip(queued, replies, strict=True):
            if reply.accepted:
                self.envelope.recipients.append(recipient)
            elif len(self.envelope.refused) < _REFUSED_KEPT:
                self.envelope.refused.append(recipient)
        if early_data and not self.leg.accepted:
            self.leg.release()
        if self._mail_is_queued:
            self._mail_is_queued = False
            self.refused = not self.leg.mail_reply.accepted
            replies.insert(0, self.leg.mail_reply)
        return [reply if reply.accepted else self._fair(reply) for reply in replies]

    def _fair(self, refusal: Reply) -> Reply:
        """Mail must not bounce over a parameter that filterd's own greeting invited."""
        outdated = any(name not in self._next_hop.extensions for name in self._offered)
        return OFFER_CHANGED if outdated and refusal.startswith((b"501", b"555")) else refusal
