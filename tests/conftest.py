"""Rules for every test: seeded properties, no stray state, and no skips in CI."""

import logging
import os

import pytest
from hypothesis import HealthCheck, settings

from filterd import logs

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def private_state(tmp_path_factory):
    """Keep commands away from a filterd that is installed on this host."""
    folder = tmp_path_factory.mktemp("state")
    config = folder / "filterd.toml"
    config.write_text('state_dir = "."\n')
    os.environ.update(FILTERD_CONFIG=str(config), XDG_STATE_HOME=str(folder))


@pytest.fixture(autouse=True)
def private_logging(monkeypatch):
    """Undo start_logging, whose stream is one test's."""
    monkeypatch.setattr(logs, "_lines", None)
    handlers = logging.root.handlers[:]
    yield
    logging.root.handlers[:] = handlers


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"CI allows no skip: {report.longrepr}"
    return report
