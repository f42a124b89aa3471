"""Redis 7, Redis 8 and Valkey: alone, over TLS, as a Sentinel or as a Cluster node."""

import re
from pathlib import Path

from tests.servers import programs
from tests.servers.process import Server, free_port

FLAVOURS = {"redis": "redis", "redis8": "redis", "valkey": "valkey"}  # bundle: its programs' name


class Redis(Server):
    """`Redis(folder, "--appendonly", "yes")`. With `tls`, a (certificate, key), it speaks TLS only.

    It saves nothing unless the arguments say so.
    """

    def __init__(self, folder, *arguments, flavour="redis", tls=None):
        self.folder = Path(folder)
        super().__init__(self.folder / "redis.log")
        self.arguments, self.flavour, self.tls = list(arguments), flavour, tls
        self.port = free_port()
        self.url = f"{'rediss' if tls else 'redis'}://127.0.0.1:{self.port}/0"
        self.config_path = self.folder / "redis.conf"
        self.config_path.write_text('bind 127.0.0.1\nsave ""\n')

    def command(self):
        port = ["--port", self.port]
        if self.tls:
            port = ["--port", 0, "--tls-port", self.port, "--tls-auth-clients", "no"]
            port += ["--tls-cert-file", self.tls[0], "--tls-key-file", self.tls[1]]
        server = programs.command(self.flavour, f"{FLAVOURS[self.flavour]}-server")
        return [*server, self.config_path, "--dir", self.folder, *port, *self.arguments]

    def ready(self):
        # The port opens while the data is still loading.
        loaded = re.search("Ready to accept connections|Sentinel ID is", self.log_since_start())
        return loaded and super().ready()

    def cli(self, *arguments) -> str:
        """What redis-cli prints for these arguments."""
        tls = ["--tls", "--insecure"] if self.tls else []
        program = f"{FLAVOURS[self.flavour]}-cli"
        done = programs.run(self.flavour, program, "-p", self.port, *tls, *arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()


class Sentinel(Redis):
    """Watches `primary` under `name`, and fails over once it has been silent for a second."""

    def __init__(self, folder, primary, *settings, name="filterd", quorum=1):
        super().__init__(folder, "--sentinel", flavour=primary.flavour)
        lines = [
            "bind 127.0.0.1",
            f"sentinel monitor {name} 127.0.0.1 {primary.port} {quorum}",
            f"sentinel down-after-milliseconds {name} 1000",
            f"sentinel failover-timeout {name} 5000",
            *settings,
        ]
        self.config_path.write_text("\n".join(lines) + "\n")


class ClusterNode(Redis):
    """Join some with `node.cli("--cluster", "create", *addresses, "--cluster-yes")`."""

    def __init__(self, folder, *arguments, flavour="redis"):
        bus = ["--cluster-enabled", "yes", "--cluster-port", free_port()]
        super().__init__(folder, *bus, *arguments, flavour=flavour)
        self.address = f"127.0.0.1:{self.port}"
