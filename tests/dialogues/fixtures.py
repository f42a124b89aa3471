"""The `rig` and `logged` fixtures, for the conftest of each folder that needs them."""

import io
import json
import logging
import tempfile
from contextlib import ExitStack, closing, redirect_stderr
from pathlib import Path

import pytest

from filterd.logs import start_logging
from tests.dialogues.rig import Rig


@pytest.fixture
def logged():
    """Gives the events since it was last called. An error that no test has taken is a failure."""
    stream, handlers = io.StringIO(), logging.root.handlers[:]

    def take():
        lines = stream.getvalue().splitlines()
        stream.seek(0)
        stream.truncate()
        return [json.loads(line) for line in lines]

    with redirect_stderr(stream):
        start_logging(as_json=True, level="info")
    yield take
    logging.root.handlers[:] = handlers
    assert not [event for event in take() if event["level"] == "error"]


@pytest.fixture
def rig(logged):
    """Starts a Rig from its arguments."""
    with ExitStack() as stack:

        def start(*arguments, hop_is_up=True, **options):
            # Not tmp_path, which can be too long for a Unix socket's name.
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            return stack.enter_context(closing(Rig(folder, *arguments, **options).start(hop_is_up)))

        yield start
