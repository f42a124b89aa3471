"""How the command behaves as a process: signals, pipes, terminals, ownership and start-up."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.daemon import FILTERD, free_port
from tests.mail import make_mail

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
MBOX_ENTRY = b"From - Mon Jan  4 10:00:00 2027\n" + make_mail("ham") + b"\n"


def start(site, *arguments, **options):
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    command = [FILTERD, *arguments, "--config", site.config_path]
    return subprocess.Popen(command, env=buffered, **PIPES | options)


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "filterd", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"rich", "numpy", "redis", "asyncio", "msgspec", "prometheus_client"}


@pytest.mark.parametrize("arguments", [("score", "-"), ("learn", "--ham", "--site", "-")])
def test_ctrl_c_is_quiet_even_while_input_is_awaited(make_site, arguments):
    site = make_site()
    with start(site, *arguments) as process:
        process.stdin.write(MBOX_ENTRY * 600)  # more than a pipe holds, so it is being read
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, b"")
    site("check")


@pytest.mark.parametrize("count", [1, 300])
def test_a_closed_pipe_is_quiet(make_site, count):
    site = make_site()
    with start(site, "score", site.mail("ham", count)) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


def test_a_full_disk_under_the_output_is_named(make_site):
    site = make_site()
    with (
        open("/dev/full", "wb") as full,  # noqa: PTH123
        start(site, "score", site.mail("ham", 1), stdout=full) as process,
    ):
        assert process.stderr.read() == b"filterd: No space left on device\n"
        assert process.wait() == 1


def test_colour_and_bars_are_for_terminals(make_site, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    site = make_site()

    def on_terminal(*arguments):
        ours, theirs = pty.openpty()
        shown = b""
        with start(site, *arguments, stdout=theirs, stderr=theirs), suppress(OSError):
            os.close(theirs)
            while True:
                shown += os.read(ours, 4096)
        os.close(ours)
        return shown

    mail = site.mail("ham", 2)
    assert b"\x1b[33munsure" in on_terminal("score", mail)
    assert b"Learning" in on_terminal("learn", "--ham", "--site", mail)
    piped = site.run("score", mail)
    assert ("\x1b" in piped.stdout, piped.stderr) == (False, "")


def test_a_dead_store_says_to_try_later(make_site):
    site = make_site()
    site.configure(f'[store]\nurl = "redis://:hush@127.0.0.1:{free_port()}"')
    mail = site.mail("ham", 1)
    for arguments in (
        ("learn", "--ham", "--site", mail),
        ("score", mail),
        ("backup", site.folder / "backup"),
        ("user", "list"),
        ("check",),
    ):
        error = site(*arguments, status=75).err
        assert error.count("\n") == 1
        assert "hush" not in error


def test_bad_settings_are_a_usage_error(make_site):
    site = make_site()
    site.configure("worker = 2")
    assert 'did you mean "workers"' in site("check", status=2).err


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_root_leaves_the_store_to_the_daemons_user(make_site):
    site = make_site()
    site.state_dir.mkdir()
    os.chown(site.state_dir, 59123, 59123)
    site("learn", "--ham", "--site", site.mail("ham", 1))
    assert {path.stat().st_uid for path in site.state_dir.iterdir()} == {59123}
