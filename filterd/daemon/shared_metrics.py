"""Let workers' metrics add up, through prometheus-client's memory-mapped files.

The files are named by seat, not by process id. A new worker takes a free seat and counts on
from there, so the files stay few however many workers come and go.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "filterd-metrics-"
_seat: int | None = None  # the supervisor has none


@contextmanager
def shared_metrics() -> Iterator[None]:
    # In memory where possible: on a full disk, a write to a mapped file kills the process.
    parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else tempfile.gettempdir()
    _remove_abandoned(Path(parent))
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent) as folder,
        Path(folder, "unlocked").open("w") as lock,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)  # the workers inherit it
        Path(lock.name).rename(Path(folder, "lock"))
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        from prometheus_client import values

        values.ValueClass = values.MultiProcessValue(lambda: _seat)  # type: ignore[no-untyped-call]
        yield


def _remove_abandoned(parent: Path) -> None:
    """A daemon that was killed leaves its folder behind, and in memory."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.geteuid():
                with (folder / "lock").open() as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)


def take_seat(seat: int) -> None:
    global _seat
    _seat = seat


def vacate_seat(seat: int) -> None:
    """Drop the gauges of a worker that has ended."""
    from prometheus_client.multiprocess import mark_process_dead

    mark_process_dead(seat)  # type: ignore[no-untyped-call]
