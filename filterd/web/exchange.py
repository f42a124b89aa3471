"""What handlers share: reading a request's address, body and query, and writing JSON."""

import asyncio
from collections.abc import Mapping
from typing import TypeVar

import msgspec
from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError

from filterd.config import Config
from filterd.engine import Engine
from filterd.errors import FilterdError, InputError
from filterd.verdict import SITE

CONFIG = web.AppKey("config", Config)
ENGINE = web.AppKey("engine", Engine)
MOST_ROWS = 10_000

Choice = TypeVar("Choice")

_encode = msgspec.json.Encoder().encode
_JSON_HEADERS = {
    hdrs.CONTENT_TYPE: "application/json",
    hdrs.CACHE_CONTROL: "no-store",
    "X-Content-Type-Options": "nosniff",
}


class Refusal(FilterdError):
    """A request that gets a status of its own."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def answer(document: object, status: int = 200) -> web.Response:
    return web.Response(body=_encode(document), status=status, headers=_JSON_HEADERS)


def model_of(request: web.Request) -> str:
    address = request.match_info.get("address")
    return SITE if address is None else request.app[ENGINE].directory.require(address)


async def read_body(request: web.Request, limit: int, keep: int | None = None) -> bytes:
    """The body, or enough of it to hold its first `keep` bytes."""
    kept: list[bytes] = []
    size = 0
    while max(size, request.content_length or 0) <= limit:
        if request.content.at_eof():
            return b"".join(kept)
        chunk = await _next_chunk(request)
        if keep is None or size < keep:
            kept.append(chunk)
        size += len(chunk)
    raise Refusal(413, f"the body is over the limit of {limit} bytes")


async def _next_chunk(request: web.Request) -> bytes:
    patience = request.app[CONFIG].limits.idle_seconds
    try:
        if chunk := request.content.read_nowait():  # the usual case needs no timer
            return chunk
        async with asyncio.timeout(patience):
            return await request.content.readany()
    except TimeoutError:
        raise Refusal(408, f"the body stopped for {patience:g} seconds") from None
    except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
        raise InputError("the body is cut short, or not encoded as its headers say") from None


def query_choice(request: web.Request, name: str, choices: Mapping[str, Choice]) -> Choice:
    given = {value.strip().lower() for value in request.query.getall(name, ())}
    if len(given) != 1 or not given <= choices.keys():
        raise InputError(f"add one of {', '.join(f'?{name}={choice}' for choice in choices)}")
    return choices[given.pop()]


def query_limit(request: web.Request, default: int) -> int:
    try:
        if 1 <= (limit := int(request.query.get("limit", default))) <= MOST_ROWS:
            return limit
    except ValueError:
        pass
    raise InputError(f"limit must be a whole number from 1 to {MOST_ROWS}")
