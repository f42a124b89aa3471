"""Let workers' metrics add up, through prometheus-client's memory-mapped files.

The files are named by seat, not by process id. A new worker takes a free seat and counts on
from there, so the files stay few however many workers come and go.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

_seat: int | None = None  # the supervisor has none


@contextmanager
def shared_metrics() -> Iterator[None]:
    # In memory where possible: on a full disk, a write to a mapped file kills the process.
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="filterd-metrics-", dir=memory) as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        from prometheus_client import values

        values.ValueClass = values.MultiProcessValue(lambda: _seat)  # type: ignore[no-untyped-call]
        yield


def take_seat(seat: int) -> None:
    global _seat
    _seat = seat


def vacate_seat(seat: int) -> None:
    """Drop the gauges of a worker that has ended."""
    from prometheus_client.multiprocess import mark_process_dead

    mark_process_dead(seat)  # type: ignore[no-untyped-call]
