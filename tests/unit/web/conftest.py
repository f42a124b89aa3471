"""The real server on a private store, with a client that holds each answer to openapi.yaml."""

import socket
from contextlib import AsyncExitStack
from importlib.resources import files
from typing import NamedTuple

import aiohttp
import jsonschema
import msgspec
import pytest
import yaml
from aiohttp.test_utils import make_mocked_request
from yarl import URL

from filterd.config import Config
from filterd.engine import open_engine
from filterd.store.memory import MemoryRecords
from filterd.web import serving
from filterd.web.server import build_app

TOKEN = "a-test-token"


def closed(schema):
    """The same description, except that a key which it does not name is a fault."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return {"additionalProperties": False, **inner} if "properties" in schema else inner


SPEC = closed(yaml.safe_load((files("filterd.web") / "static/openapi.yaml").read_text()))


class Answer(NamedTuple):
    status: int
    body: object
    headers: object


class Api:
    spec, token = SPEC, TOKEN

    def __init__(self, session, address, engine):
        self.session, self.address, self.engine = session, address, engine
        self.router = build_app(engine.config, engine, TOKEN).router

    async def __call__(self, method, path, body=None, headers=None):
        url = URL(f"http://127.0.0.1:{self.address[1]}{path}", encoded=True)
        headers = {"Authorization": f"Bearer {TOKEN}", **(headers or {})}
        async with self.session.request(method, url, data=body, headers=headers) as response:
            is_json = response.content_type == "application/json"
            document = await (response.json() if is_json else response.text())
        schema = (await self._described(method, path, response.status))[response.content_type]
        validator = jsonschema.Draft202012Validator({**schema["schema"], **SPEC})
        validator.validate(document)
        return Answer(response.status, document, response.headers)

    async def _described(self, method, path, status):
        if status != 200:
            return SPEC["components"]["responses"]["Error"]["content"]
        match = await self.router.resolve(make_mocked_request(method, path))
        operation = SPEC["paths"][match.route.resource.canonical][method.lower()]
        return operation["responses"]["200"]["content"]


@pytest.fixture
async def start_api():
    async with AsyncExitStack() as stack:

        async def start(records=None, **settings):
            config = msgspec.convert(settings, Config, dec_hook=lambda kind, text: kind(text))
            engine = await stack.enter_async_context(
                open_engine(config, records or MemoryRecords())
            )
            sock = socket.create_server(("127.0.0.1", 0))
            address = sock.getsockname()
            await stack.enter_async_context(serving(sock, config, engine, TOKEN))
            return Api(await stack.enter_async_context(aiohttp.ClientSession()), address, engine)

        yield start


@pytest.fixture
async def api(start_api):
    return await start_api()
