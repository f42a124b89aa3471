"""What happens between a message's final dot and the reply: score, copy, deliver, record.

filterd has no queue. A recipient's reply is 250 only where the next hop's was.
"""

from time import perf_counter

from filterd import metrics
from filterd.config import Config, Listener
from filterd.engine import Engine
from filterd.intake.held import HeldMessage
from filterd.logs import log_bug
from filterd.proxy.copies import Copy, group_into_copies
from filterd.proxy.envelope import Envelope, Recipient
from filterd.proxy.fingerprint import fingerprint
from filterd.proxy.leg import Leg, Outcome
from filterd.proxy.next_hop import NextHop
from filterd.proxy.replies import DISK_FULL, TOO_BIG, TRY_LATER, Reply, one_for_all
from filterd.proxy.report import log_message, outcome_of
from filterd.proxy.sending import send_in_turn, send_together
from filterd.store.deliveries import Deliveries, Note, mark
from filterd.verdict import Verdict

_DELIVERED_EARLIER = Reply(b"250 2.0.0 Delivered at an earlier attempt")


class Relay:
    def __init__(
        self,
        listener: Listener,
        config: Config,
        engine: Engine,
        next_hop: NextHop,
        counters: metrics.ListenerMetrics,
    ) -> None:
        self.lmtp = listener.protocol == "lmtp"
        self.next_hop = next_hop
        self._name = listener.listen
        self._shadow = config.shadow
        self._engine = engine
        self._counters = counters
        self._deliveries = Deliveries(engine.records, lambda: engine.breaker.is_open)

    async def deliver(self, leg: Leg, message: HeldMessage, started: float) -> list[Reply]:
        """The replies to the final dot. `leg` is the transaction that vetted the recipients."""
        envelope = leg.envelope
        metrics.stage_seconds["receive"].observe(perf_counter() - started)
        metrics.message_bytes.observe(message.size)
        verdicts: dict[Recipient, Verdict] = {}
        if message.too_big or message.disk_error:
            replies = [TOO_BIG if message.too_big else DISK_FULL] * len(envelope.recipients)
        else:
            try:
                verdicts = await self._score(envelope, message)
                replies = await self._forward(leg, message, verdicts)
            except Exception:
                log_bug("delivery-failed", id=message.id)
                replies = [TRY_LATER] * len(envelope.recipients)

        overall = one_for_all(replies)
        self._counters.messages[outcome_of(overall)].inc()
        log_message(self._name, envelope, message, verdicts, replies, overall, started)
        # The sender logs this reply, which joins its log to ours and to the header.
        suffix = b" (filterd id=%b)" % message.id.encode()
        return [Reply(reply + suffix) for reply in (replies if self.lmtp else [overall])]

    async def _score(self, envelope: Envelope, message: HeldMessage) -> dict[Recipient, Verdict]:
        model_for = self._engine.directory.model_for
        users = {
            recipient: user
            for recipient in envelope.recipients
            if (user := model_for(recipient.address.decode(errors="surrogateescape")))
        }
        if not users:
            return {}
        verdicts = await self._engine.score_in_transit(message.prefix, list(users.values()))
        return dict(zip(users, verdicts, strict=True))

    async def _forward(
        self, leg: Leg, message: HeldMessage, verdicts: dict[Recipient, Verdict]
    ) -> list[Reply]:
        started = perf_counter()
        recipients = leg.envelope.recipients
        if self.lmtp:
            outcome = await send_in_turn(leg, self._copies(message, recipients, verdicts))
        else:
            outcome = await self._send_to_those_waiting(leg, message, verdicts)
        metrics.stage_seconds["deliver"].observe(perf_counter() - started)
        return [outcome[recipient] for recipient in recipients]

    def _copies(
        self, message: HeldMessage, recipients: list[Recipient], verdicts: dict[Recipient, Verdict]
    ) -> list[Copy]:
        size_limit = self.next_hop.size_limit
        return group_into_copies(message, recipients, verdicts, self._shadow, size_limit)

    async def _send_to_those_waiting(
        self, leg: Leg, message: HeldMessage, verdicts: dict[Recipient, Verdict]
    ) -> Outcome:
        """SMTP's one 451 makes the sender retry everyone, so a note says who to skip then."""
        sender, recipients = leg.envelope.sender, leg.envelope.recipients
        key, delivered, waiting = None, frozenset[bytes](), recipients
        if await self._deliveries.may_have_note(sender):
            key = await fingerprint(leg.envelope, message.as_received())
            named = (mark(each.address) for each in recipients + leg.envelope.refused)
            delivered = (await self._deliveries.take(key, named)).delivered
            waiting = [each for each in recipients if mark(each.address) not in delivered]

        copies = self._copies(message, waiting, verdicts)
        send = send_together if len(copies) > 1 else send_in_turn
        outcome = await send(leg, copies)

        if any(reply.temporary for reply in outcome.values()):
            failed = frozenset(mark(each.address) for each in waiting if not outcome[each].accepted)
            if delivered := (delivered | {mark(each.address) for each in waiting}) - failed:
                key = key or await fingerprint(leg.envelope, message.as_received())
                await self._deliveries.leave(key, sender, Note(delivered, failed))
        return dict.fromkeys(recipients, _DELIVERED_EARLIER) | outcome
