"""Prometheus and promtool."""

import json
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from tests.servers import programs
from tests.servers.process import Server, free_port


def promtool(*arguments, **options):
    return programs.run("prometheus", "promtool", *arguments, **options)


class Prometheus(Server):
    def __init__(self, folder, config_path, *arguments):
        self.folder = Path(folder)
        super().__init__(self.folder / "prometheus.log")
        self.config_path, self.arguments = config_path, arguments
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def command(self):
        return [
            *programs.command("prometheus", "prometheus"),
            f"--config.file={self.config_path}",
            f"--storage.tsdb.path={self.folder / 'data'}",
            f"--web.listen-address=127.0.0.1:{self.port}",
            *self.arguments,
        ]

    def ready(self):
        try:
            return bool(self.query("vector(1)"))
        except OSError:
            return False

    def api(self, path, **parameters):
        """The `data` of a call such as `api("alerts")`."""
        url = f"{self.url}/api/v1/{path}?{urlencode(parameters)}"
        with build_opener(ProxyHandler({})).open(url, timeout=30) as answer:
            return json.load(answer)["data"]

    def query(self, expression):
        return self.api("query", query=expression)["result"]
