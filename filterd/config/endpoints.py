"""The spellings of a place to listen on or to connect to."""

from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A Unix socket where `path` is set, and otherwise a TCP port."""

    host: str = ""
    port: int = 0
    path: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        if text.startswith("unix:/"):
            return cls(path=text.removeprefix("unix:"))
        try:
            url = urlsplit(f"//{text}")
            if url.hostname and url.port and url.netloc == text:
                return cls(url.hostname, url.port)
        except ValueError:
            pass
        raise ValueError(f'"{text}" is no address; write HOST:PORT, [IPV6]:PORT or unix:/PATH')

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"unix:{self.path}" if self.path else f"{host}:{self.port}"


@dataclass(frozen=True, slots=True)
class NextHop:
    lmtp: bool
    endpoint: Endpoint

    @classmethod
    def parse(cls, text: str) -> Self:
        scheme, _, place = text.partition("://")
        protocol, plus, transport = scheme.lower().partition("+")
        if protocol not in ("smtp", "lmtp") or plus + transport not in ("", "+unix"):
            raise ValueError(
                f'"{text}" is no next hop; '
                "write smtp://HOST:PORT, lmtp://HOST:PORT or lmtp+unix:///PATH"
            )
        return cls(
            protocol == "lmtp", Endpoint.parse(f"unix:{place}" if plus else place.rstrip("/"))
        )

    def __str__(self) -> str:
        protocol, path = "lmtp" if self.lmtp else "smtp", self.endpoint.path
        return f"{protocol}+unix://{path}" if path else f"{protocol}://{self.endpoint}"
