"""The listening sockets. They outlive the workers, so no connection is refused during a reload."""

import errno
import os
import shutil
import socket
from contextlib import suppress
from pathlib import Path

from filterd.config import Config, Endpoint
from filterd.errors import ConfigError

_BACKLOG = 1024


class Sockets(dict[Endpoint, socket.socket]):
    def open(self, config: Config) -> None:
        """Listen wherever the configuration asks and we do not yet."""
        for endpoint, group in _groups(config).items():
            try:
                if endpoint not in self:
                    self[endpoint] = _bind_unix(endpoint) if endpoint.path else _bind_tcp(endpoint)
                if endpoint.path and group:
                    shutil.chown(endpoint.path, group=group)
            except LookupError:
                raise ConfigError(f'socket_group: there is no group "{group}"; create it') from None
            except OSError as error:
                in_use = error.errno == errno.EADDRINUSE
                cause = "it is in use; stop what holds it or choose another" if in_use else error
                raise ConfigError(f"cannot listen on {endpoint}: {cause}") from None

    def close_all_but(self, config: Config | None, unlink: bool = True) -> None:
        for endpoint in self.keys() - (_groups(config) if config else ()):
            self.pop(endpoint).close()
            if endpoint.path and unlink:
                Path(endpoint.path).unlink(missing_ok=True)


def _groups(config: Config) -> dict[Endpoint, str | None]:
    groups = {listener.endpoint: listener.socket_group for listener in config.listeners}
    return {**groups, config.http.endpoint: None}


def _bind_tcp(endpoint: Endpoint) -> socket.socket:
    family = socket.AF_INET6 if ":" in endpoint.host else socket.AF_INET
    return socket.create_server((endpoint.host, endpoint.port), family=family, backlog=_BACKLOG)


def _bind_unix(endpoint: Endpoint) -> socket.socket:
    path = Path(endpoint.path)
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe, suppress(BlockingIOError):
            probe.setblocking(False)
            if probe.connect_ex(endpoint.path) == errno.ECONNREFUSED:  # left by a crash
                path.unlink()
    umask = os.umask(0o117)  # whoever can connect can relay mail
    try:
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(endpoint.path)
    finally:
        os.umask(umask)
    listener.listen(_BACKLOG)
    return listener
