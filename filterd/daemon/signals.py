"""What the daemon hears from a service manager, and what it tells one."""

import os
import signal
import socket
from contextlib import suppress

STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT}
SIGNALS = {*STOP_SIGNALS, signal.SIGHUP, signal.SIGCHLD}


def notify(state: str) -> None:
    """Tell systemd, where it started us. See sd_notify(3)."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, suppress(OSError):
            systemd.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)
