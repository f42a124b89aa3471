"""A real `filterd serve`, in its own folder, for tests and benchmarks."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.mail import write_folder

FILTERD = str(Path(sys.executable).with_name("filterd"))
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        time.sleep(0.05)
    return found


class Daemon:
    """`settings` is TOML without state_dir or [http]. With no [[listener]] there is only HTTP."""

    def __init__(self, folder, settings=""):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config_path = self.folder / "filterd.toml"
        self.state_dir = self.folder / "state"
        self.http_port = free_port()
        self.http_url = f"http://127.0.0.1:{self.http_port}"
        self.process = None
        self.configure(settings)

    def configure(self, settings):
        listeners = "" if "[[listener]]" in settings else "listener = []\n"
        self.config_path.write_text(
            f'state_dir = "state"\n{listeners}{settings}\n'
            f'[http]\nlisten = "127.0.0.1:{self.http_port}"\n'
        )

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        started_before = self.log().count("ready")
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [FILTERD, "serve", "--config", self.config_path], stderr=log, process_group=0
            )

        def ready():
            assert self.process.poll() is None, self.log()
            return self.log().count("ready") > started_before

        wait_until(ready)
        return self

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(40)
        finally:
            self.kill()

    def kill(self):
        """kill -9 the supervisor and every worker."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def workers(self):
        return psutil.Process(self.process.pid).children()

    def log(self):
        path = self.folder / "log"
        return path.read_text() if path.exists() else ""

    @property
    def token(self):
        return (self.state_dir / "token").read_text().strip()

    def run(self, *arguments, input=None):
        """Run a command with this daemon's configuration."""
        command = [FILTERD, *map(str, arguments), "--config", self.config_path]
        return subprocess.run(command, input=input, capture_output=True, text=input is None)

    def teach_site(self, count=150):
        """Teach the site enough generated spam and ham for it to flag mail."""
        for label in "spam", "ham":
            folder = write_folder(self.folder / label, label, count, first=100_000)
            done = self.run("learn", f"--{label}", "--site", folder)
            assert done.returncode == 0, done.stderr

    def http(self, method, path, body=None):
        """The status and the body."""
        headers = {"Authorization": f"Bearer {self.token}"}
        request = urllib.request.Request(self.http_url + path, body, headers, method=method)
        try:
            with _DIRECT.open(request, timeout=60) as answer:
                return answer.status, answer.read()
        except urllib.error.HTTPError as answer:
            return answer.code, answer.read()

    def metric(self, name, **labels):
        """The sum of the samples that have this name and these labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.http("GET", "/metrics")[1].decode())
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )
