import subprocess
import sys
from pathlib import Path

from tests.mail import write_folder


def test_the_benchmark_runs_on_any_folder(tmp_path, redis_server):  # skipped without a Redis
    arguments = [
        write_folder(tmp_path / "mail", "ham", 30),
        "--rows",
        "recipients",
        "--repeats",
        "1",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "tests.bench", *arguments],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "small plain: 10 messages" in done.stdout
    assert "LMTP to 50 recipients" in done.stdout
