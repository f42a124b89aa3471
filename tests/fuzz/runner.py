"""Run one fuzz target. The same seed gives the same inputs."""

import random
import time
from contextlib import closing

from tests.fuzz import parsers, servers

SLOWEST_SECONDS = 5  # of CPU, for one input; any more means work that outgrows its input
TARGETS = {
    target.__name__: target
    for target in (
        servers.commands,
        parsers.data,
        parsers.replies,
        servers.next_hop,
        parsers.headers,
        servers.spamd,
        parsers.messages,
        parsers.addresses,
    )
}


def fuzz(name, seed):
    """Yields the CPU time of each input that passes. A failure names the input."""
    with closing(TARGETS[name](random.Random(seed))) as target:
        given = next(target)
        while True:
            started = time.process_time()
            try:
                following = next(target)
                seconds = time.process_time() - started
                assert seconds < SLOWEST_SECONDS, f"took {seconds:.1f} s"
            except Exception as error:
                error.add_note(f"{name}, seed {seed}, {len(given)} bytes: {given[:2000]!r}")
                raise
            given = following
            yield seconds
