"""A real `filterd serve`, in its own folder, for tests and benchmarks."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.mail import write_folder
from tests.servers.process import Server, free_port, wait_until

__all__ = ["FILTERD", "Daemon", "free_port", "wait_until"]

FILTERD = str(Path(sys.executable).with_name("filterd"))
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Daemon(Server):
    """`settings` is TOML without state_dir or [http]. With no [[listener]] there is only HTTP."""

    def __init__(self, folder, settings=""):
        self.folder = Path(folder)
        super().__init__(self.folder / "log")
        self.config_path = self.folder / "filterd.toml"
        self.state_dir = self.folder / "state"
        self.http_port = free_port()
        self.http_url = f"http://127.0.0.1:{self.http_port}"
        self.configure(settings)

    def configure(self, settings):
        listeners = "" if "[[listener]]" in settings else "listener = []\n"
        self.config_path.write_text(
            f'state_dir = "state"\n{listeners}{settings}\n'
            f'[http]\nlisten = "127.0.0.1:{self.http_port}"\n'
        )

    def __exit__(self, *_):
        self.stop()

    def command(self):
        return [FILTERD, "serve", "--config", self.config_path]

    def ready(self):
        return re.search(r"\bready\b", self.log_since_start())

    def kill(self):
        """kill -9 the supervisor and every worker, even those that have outlived it."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def workers(self):
        return psutil.Process(self.process.pid).children()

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
            with answer:
                return answer.code, answer.read()

    def metric(self, name, **labels):
        """The sum of the samples that have this name and these labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.http("GET", "/metrics")[1].decode())
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )
