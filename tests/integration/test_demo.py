import os
import signal
import subprocess
import sys
from itertools import takewhile
from pathlib import Path


def test_make_run_shows_two_verdicts_and_stops_on_ctrl_c(tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-m", "tests.demo"]
    options = {"cwd": tmp_path, "env": environment, "stdout": subprocess.PIPE, "text": True}
    # A shell that runs the tests in the background has them ignore Ctrl-C.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, **options) as demo:
        shown = " ".join(takewhile(lambda line: "Ctrl-C" not in line, demo.stdout))
        demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
    assert "alice@example.org  X-Filterd-Result: spam" in shown
    assert "bob@example.org    X-Filterd-Result: ham" in shown
