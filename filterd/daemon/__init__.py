"""`filterd serve`: a supervisor that holds the sockets, and the workers that serve them."""

import io
import signal
import sys
from pathlib import Path

from filterd.config import load_config
from filterd.daemon.shared_metrics import shared_metrics
from filterd.daemon.signals import SIGNALS


def serve(config_path: Path | None) -> None:
    config = load_config(config_path)
    # With no buffer: on a full disk one would keep its lines, and every fork would fail on them.
    log = io.FileIO(sys.stderr.fileno(), "w", closefd=False)
    sys.stderr = io.TextIOWrapper(log, "utf-8", "backslashreplace", write_through=True)
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)  # before a library can start a thread
    with shared_metrics():
        from filterd.daemon.supervisor import Supervisor  # which creates the metrics

        Supervisor(config_path).run(config)
