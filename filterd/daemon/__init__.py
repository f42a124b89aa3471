"""`filterd serve`: a supervisor that holds the sockets, and the workers that serve them."""

import signal
from pathlib import Path

from filterd.config import load_config
from filterd.daemon.shared_metrics import shared_metrics
from filterd.daemon.signals import SIGNALS


def serve(config_path: Path | None) -> None:
    config = load_config(config_path)
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)  # before a library can start a thread
    with shared_metrics():
        from filterd.daemon.supervisor import Supervisor  # which creates the metrics

        Supervisor(config_path).run(config)
