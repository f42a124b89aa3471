"""Every setting, with its default and its allowed values."""

import os
import re
import socket
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from filterd.config.endpoints import Endpoint, NextHop

MIB = 1 << 20
SYSTEM_STATE = Path("/var/lib/filterd")
_STORE_URL = re.compile(
    r"(sqlite|unix)://([^/]*@)?/.|rediss?\+(sentinel|cluster)://.|rediss?://[^/]+(/\d*)?(\?|$)"
)

Positive = Annotated[int, Meta(gt=0)]
Seconds = Annotated[float, Meta(gt=0, le=86400)]
Probability = Annotated[float, Meta(gt=0, lt=1)]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Listener(Section, frozen=True):
    protocol: Literal["smtp", "lmtp", "spamd"]
    listen: str
    next_hop: str | None = None
    socket_group: str | None = None
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    next_hop_tls: bool = False
    next_hop_ca_file: Path | None = None
    allow_tell: bool = False

    def __post_init__(self) -> None:
        endpoint = self.endpoint
        if self.protocol == "spamd":
            if self.next_hop or self.tls_certificate:
                raise ValueError("a spamd listener takes no next_hop or tls_certificate; remove it")
        elif self.next_hop is None:
            raise ValueError(
                'next_hop is missing; add one like next_hop = "smtp://127.0.0.1:10026"'
            )
        elif self.hop.endpoint == endpoint:
            raise ValueError("next_hop is this listener, so mail would loop; name the mail server")
        if bool(self.tls_certificate) != bool(self.tls_key):
            raise ValueError("tls_certificate and tls_key go together; set both or neither")
        if self.next_hop_ca_file and not self.next_hop_tls:
            raise ValueError("next_hop_ca_file does nothing alone; add next_hop_tls = true")

    @property
    def endpoint(self) -> Endpoint:
        return Endpoint.parse(self.listen)

    @property
    def hop(self) -> NextHop:
        return NextHop.parse(self.next_hop or "")


class StoreSettings(Section, frozen=True):
    url: str | None = None
    prefix: Annotated[str, Meta(pattern=r"^[\w.:/-]*$")] = "filterd:"
    cache_bytes: Annotated[int, Meta(ge=129 * MIB)] = 192 * MIB  # the site's table takes 128 MiB

    def __post_init__(self) -> None:
        if self.url is not None and not _STORE_URL.match(self.url):
            raise ValueError(
                "url names no store; write sqlite:///ABSOLUTE/PATH, redis://HOST:PORT/DB, "
                "unix:///PATH, redis+sentinel://HOST:PORT,.../NAME or redis+cluster://HOST:PORT,..."
            )


class Http(Section, frozen=True):
    listen: str = "127.0.0.1:9725"
    token_file: Path | None = None

    def __post_init__(self) -> None:
        Endpoint.parse(self.listen)

    @property
    def endpoint(self) -> Endpoint:
        return Endpoint.parse(self.listen)


class Users(Section, frozen=True):
    domains: tuple[str, ...] = ()
    aliases: Path | None = None
    opt_out: tuple[str, ...] = ()


class Thresholds(Section, frozen=True):
    ham: Probability = 0.5
    spam: Probability = 0.9

    def __post_init__(self) -> None:
        if self.ham > self.spam:
            raise ValueError(f"ham ({self.ham}) is above spam ({self.spam}); lower it")


class ModelSettings(Section, frozen=True):
    kind: Literal["weighted", "bernoulli", "multinomial"] = "weighted"
    smoothing: Annotated[float, Meta(gt=0)] = 1.0
    normalise_length: bool = False
    lowercase: bool = True
    stemmer: str | None = None
    stop_words: tuple[str, ...] = ()
    ngrams: Annotated[int, Meta(ge=1, le=5)] = 1
    dictionary_size: Positive | None = None

    def __post_init__(self) -> None:
        if self.kind == "weighted":
            for name, default in zip(self.__struct_fields__, self.__struct_defaults__, strict=True):
                if getattr(self, name) != default:
                    raise ValueError(f'{name} needs kind = "bernoulli" or "multinomial"')
        if self.normalise_length and self.kind != "multinomial":
            raise ValueError('normalise_length needs kind = "multinomial"')


class Limits(Section, frozen=True):
    message_bytes: Positive = 128 * MIB
    recipients: Positive = 1000
    connections: Positive = 2000
    idle_seconds: Seconds = 300
    scoring_seconds: Seconds = 2
    next_hop_seconds: Seconds = 300
    user_lessons: Positive = 5000
    site_lessons: Positive = 100_000
    lesson_days: Positive = 730


class Log(Section, frozen=True):
    format: Literal["text", "json"] = "text"
    level: Literal["debug", "info", "warning", "error"] = "info"


def default_state_dir() -> Path:
    # The daemon and a command run by hand must agree, whoever runs them.
    if SYSTEM_STATE.is_dir():
        return SYSTEM_STATE
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "filterd"


class Config(Section, frozen=True):
    workers: Annotated[int, Meta(ge=1, le=256)] = 1
    state_dir: Path = field(default_factory=default_state_dir)
    spool_dir: Path | None = None
    hostname: Annotated[str, Meta(pattern=r"^[!-~]+\Z")] = field(default_factory=socket.gethostname)
    trusted_networks: tuple[str, ...] = ("127.0.0.0/8", "::1")
    shadow: bool = False
    listeners: tuple[Listener, ...] = field(
        name="listener", default=(Listener("smtp", "127.0.0.1:10025", "smtp://127.0.0.1:10026"),)
    )
    store: StoreSettings = StoreSettings()
    http: Http = Http()
    users: Users = Users()
    thresholds: Thresholds = Thresholds()
    model: ModelSettings = ModelSettings()
    limits: Limits = Limits()
    log: Log = Log()

    def __post_init__(self) -> None:
        try:
            _ = self.networks
        except ValueError as error:
            raise ValueError(f'trusted_networks: {error}; write one like "192.0.2.0/24"') from None
        endpoints = [self.http.endpoint, *(listener.endpoint for listener in self.listeners)]
        for endpoint in endpoints:
            if endpoints.count(endpoint) > 1:
                raise ValueError(f"two listeners use {endpoint}; give each its own address")

    @property
    def networks(self) -> list[IPv4Network | IPv6Network]:
        return [ip_network(network) for network in self.trusted_networks]

    @property
    def store_url(self) -> str:
        return self.store.url or f"sqlite://{self.state_dir.absolute() / 'filterd.db'}"

    @property
    def token_file(self) -> Path:
        return self.http.token_file or self.state_dir / "token"

    @property
    def spool(self) -> Path:
        return self.spool_dir or self.state_dir / "spool"
