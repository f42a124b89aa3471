"""The `rig` fixture, for the conftest of each folder that needs it."""

import logging
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from tests.dialogues.rig import Rig


@pytest.fixture
def rig(caplog):
    """Starts a Rig from its arguments. A logged bug fails the test, unless it clears caplog."""
    caplog.set_level(logging.INFO, "filterd")
    with ExitStack() as stack:

        def start(*arguments, hop_is_up=True, **options):
            # Not tmp_path, which can be too long for a Unix socket's name.
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            return stack.enter_context(closing(Rig(folder, *arguments, **options).start(hop_is_up)))

        yield start
    records = caplog.get_records("call") + caplog.records
    assert not [record for record in records if record.levelno >= logging.ERROR]
