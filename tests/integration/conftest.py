"""Fixtures for real servers, and the skip for one that this machine cannot have."""

import pytest

from tests.servers import programs
from tests.servers.debian import Unavailable
from tests.servers.redis import Redis


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except Unavailable as error:
        pytest.skip(str(error))


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture
def redis_server(tmp_path):
    """An empty Redis of the test's own."""
    with Redis(tmp_path / "redis") as server:
        yield server


@pytest.fixture(scope="session")
def chromium_path():
    return programs.chromium()
