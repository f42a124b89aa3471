"""A server process that cannot outlive the program that started it."""

import contextlib
import itertools
import os
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

# Linux sends the parent-death signal when the parent *thread* ends, so all servers are started
# from one thread that lasts as long as the program.
_starter = ThreadPoolExecutor(1, thread_name_prefix="server-starter")


# Below the range that the system gives to outgoing connections, and in turn, so that no port is
# handed out twice. Each process starts at a place of its own.
_ports = (12000 + step % 20000 for step in itertools.count(os.getpid() * 7919))


def free_port():
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", next(_ports)))
            return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        time.sleep(0.05)
    return found


class Server:
    """A context manager. A subclass gives `command` and `port`, and may say when it is `ready`."""

    port: int

    def __init__(self, log_path: Path):
        log_path.parent.mkdir(parents=True, exist_ok=True)
        log_path.touch()
        self.log_path = log_path
        self.process = None

    def command(self) -> list:
        raise NotImplementedError

    def ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Start it, or start it again on the same port and files, and wait until it serves."""
        with self.log_path.open("ab") as log:
            self._log_start = log.tell()
            self.process = _starter.submit(
                subprocess.Popen,
                ["setpriv", "--pdeathsig", "KILL", *map(str, self.command())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            ).result()

        def serving():
            assert self.process.poll() is None, f"{type(self).__name__} ended"
            return self.ready()

        try:
            wait_until(serving)
        except BaseException as error:
            error.add_note(self.log())
            self.kill()
            raise
        return self

    def stop(self):
        """SIGTERM, and wait for it to end."""
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        try:
            self.process.wait(40)
        finally:
            self.kill()

    def kill(self):
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def restart(self):
        self.stop()
        return self.start()

    @contextlib.contextmanager
    def frozen(self):
        """Within this block the server keeps its connections and answers nothing."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def cpu_seconds(self) -> float:
        """The CPU time of the server and its descendants, those that have ended included."""
        first, total = psutil.Process(self.process.pid), 0.0
        for process in [first, *first.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def log_since_start(self) -> str:
        return self.log_path.read_bytes()[self._log_start :].decode(errors="replace")
