"""One transaction at the next hop, from MAIL to the final dot.

Until that dot nothing is delivered, so a leg whose connection has gone stale starts again on a new
one. After the dot it never does: whether to risk a duplicate is then the sender's decision.
"""

from collections.abc import Iterable, Sequence

from filterd.proxy.connection import CONNECT_SECONDS, Connection
from filterd.proxy.envelope import Envelope, Recipient, xforward_commands
from filterd.proxy.next_hop import NextHop
from filterd.proxy.replies import TRY_LATER, Reply, one_for_all, with_status

Outcome = dict[Recipient, Reply]

_DATA = b"DATA\r\n"


class Leg:
    def __init__(
        self, next_hop: NextHop, envelope: Envelope, connect_seconds: float = CONNECT_SECONDS
    ) -> None:
        self.envelope = envelope
        self.mail_reply = TRY_LATER
        self.accepted: list[Recipient] = []  # on the present connection
        self.refused: Outcome = {}
        self._next_hop = next_hop
        self._connect_seconds = connect_seconds
        self._connection: Connection | None = None
        self._in_data = False

    def twin(self, connect_seconds: float) -> "Leg":
        """Another transaction for the same message."""
        return Leg(self._next_hop, self.envelope, connect_seconds)

    async def propose(self, recipients: Sequence[Recipient], *, data: bool) -> list[Reply]:
        """The replies to these recipients' RCPT. MAIL goes first if due, and DATA last if asked."""
        earlier = list(self.accepted)
        connection = self._connection or self._next_hop.take_idle()
        if connection:
            replies = await self._ask(connection, recipients, data)
            if not connection.hung_up:
                return replies
        self.release()
        connection = await self._next_hop.connect(self._connect_seconds)
        replies = await self._ask(connection, [*earlier, *recipients], data)
        return replies[len(earlier) :]

    async def prepare(
        self, recipients: list[Recipient], top: bytes, message: Iterable[bytes], *, alone: bool
    ) -> None:
        """Send these recipients' copy up to its final dot. Those who dropped out are `refused`."""
        self.refused = {}
        if self.accepted != recipients or not self._connection or self._connection.failure:
            self.release()
            await self.propose(recipients, data=True)
        elif not self._in_data:
            await self.propose((), data=True)
        if self._connection and self.accepted:
            await self._connection.send(top, message, hold_last=alone)
            if self._connection.failure:
                self._refuse_all(self._connection.failure)

    async def commit(self) -> Outcome:
        """Every prepared recipient's fate."""
        outcome = dict(self.refused)
        if self._connection and self.accepted:
            # RFC 2033 section 4.2: one reply for each accepted RCPT, in order, repeats included.
            lmtp, count = self._next_hop.address.lmtp, len(self.accepted)
            replies = await self._connection.commit(count if lmtp else 1)
            self._in_data = False
            for recipient, reply in zip(
                self.accepted, replies if lmtp else replies * count, strict=True
            ):
                outcome[recipient] = _passed_on(reply, self._connection)
            if not self._connection.failure:  # a failure has been counted as one
                self._next_hop.count(one_for_all(replies))
        self.release()
        return outcome

    def release(self) -> None:
        """Call off whatever is not committed, and free the connection."""
        if self._connection and (self._in_data or self._connection.busy):
            self._connection.abort()
        elif self._connection:
            self._next_hop.give_back(self._connection)
        self._connection, self._in_data, self.accepted = None, False, []

    async def _ask(
        self, connection: Connection, recipients: Sequence[Recipient], data: bool
    ) -> list[Reply]:
        opening = [] if connection is self._connection else self._opening(connection)
        self._connection = connection
        commands = opening + [recipient.command for recipient in recipients]
        if data:
            commands.append(_DATA)
        replies = await connection.ask(commands)

        data_reply = replies.pop() if data else None
        self._in_data = bool(data_reply and data_reply.startswith(b"354"))
        if opening:
            self.mail_reply = _passed_on(replies[len(opening) - 1], connection)
        if self.mail_reply.accepted:
            replies = [_passed_on(reply, connection) for reply in replies[len(opening) :]]
        else:
            replies = [self.mail_reply] * len(recipients)  # not the 503s that follow from it
        for recipient, reply in zip(recipients, replies, strict=True):
            if reply.accepted:
                self.accepted.append(recipient)
                self.refused.pop(recipient, None)
            elif data:
                self.refused[recipient] = reply
        if data_reply and self.accepted and not self._in_data and not connection.hung_up:
            if data_reply.accepted:  # it must never pass for a delivery
                connection.fail(f"answered DATA with {data_reply.text}")
            self._refuse_all(connection.failure or _passed_on(data_reply, connection))
        return replies

    def _opening(self, connection: Connection) -> list[bytes]:
        commands = [b"RSET\r\n"] if connection.needs_reset else []
        connection.needs_reset = True
        if self.envelope.xforward:
            offered = connection.extensions.get(b"XFORWARD", ())
            commands += xforward_commands(self.envelope.xforward, offered)
        return [*commands, self.envelope.command]

    def _refuse_all(self, reply: Reply) -> None:
        self.refused.update(dict.fromkeys(self.accepted, reply))
        self.accepted = []


def _passed_on(reply: Reply, connection: Connection) -> Reply:
    # These find fault with filterd's connection and not with the mail, which must not bounce:
    # a go-ahead out of place, commands out of sequence, or a demand for TLS or a login.
    if reply.startswith((b"3", b"503", b"530")):
        connection.fail(f"objected: {reply.text}")
        return connection.failure or TRY_LATER
    return reply if b"ENHANCEDSTATUSCODES" in connection.extensions else with_status(reply)
