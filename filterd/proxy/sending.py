"""The two ways to send a message's copies: one after another, or all up to the dot together."""

import asyncio

from filterd.proxy.copies import Copy
from filterd.proxy.leg import Leg, Outcome

SPARE_CONNECTION_SECONDS = 3  # after which a copy waits for another copy's connection instead


async def send_in_turn(leg: Leg, copies: list[Copy]) -> Outcome:
    outcome: Outcome = {}
    for copy in copies:
        await leg.prepare(copy.recipients, copy.top, copy.rest, alone=True)
        outcome |= await leg.commit()
    return outcome


async def send_together(first: Leg, copies: list[Copy]) -> Outcome:
    """Take every copy up to its final dot before committing any, so that few fail alone."""
    first.release()
    legs = [first.twin(SPARE_CONNECTION_SECONDS) for _ in copies]
    try:
        async with asyncio.TaskGroup() as group:
            for leg, copy in zip(legs, copies, strict=True):
                group.create_task(leg.prepare(copy.recipients, copy.top, copy.rest, alone=False))
        admitted = [leg for leg in legs if not leg.mail_reply.temporary]
        for leg in admitted:
            for reply in leg.refused.values():
                if reply.temporary:
                    return {each: reply for copy in copies for each in copy.recipients}
        outcomes = await asyncio.gather(*(leg.commit() for leg in admitted))
    finally:
        for leg in legs:
            leg.release()
    # A next hop that takes few connections at once would turn these away at every retry too.
    rest = [copy for leg, copy in zip(legs, copies, strict=True) if leg not in admitted]
    outcomes.append(await send_in_turn(first, rest))
    return {each: reply for outcome in outcomes for each, reply in outcome.items()}
