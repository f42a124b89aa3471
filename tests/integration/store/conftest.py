"""One suite for every kind of store."""

from contextlib import AsyncExitStack
from itertools import count

import pytest

from filterd.config import Config, StoreSettings
from filterd.engine import open_engine
from tests.servers.redis import Redis

_numbers = count()


@pytest.fixture(scope="module")
def shared_redis(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def new_store(request, tmp_path):
    """Each call gives the settings of an empty store."""
    if request.param == "sqlite":
        return lambda: StoreSettings(f"sqlite://{tmp_path}/{next(_numbers)}.db")
    url = request.getfixturevalue("shared_redis").url
    return lambda: StoreSettings(url, prefix=f"test{next(_numbers)}:")


@pytest.fixture
async def new_engine(new_store):
    """Each call gives another worker's engine, on the same store."""
    store = new_store()
    async with AsyncExitStack() as engines:
        yield lambda **config: engines.enter_async_context(
            open_engine(Config(store=store, **config))
        )


@pytest.fixture
async def engine(new_engine):
    return await new_engine()
