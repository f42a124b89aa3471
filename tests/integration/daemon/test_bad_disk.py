"""Mail flows when the disk fills up, or when the SQLite file is ruined."""

import os
import shlex
import smtplib
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.daemon import FILTERD, Daemon, wait_until
from tests.mail import make_mail
from tests.servers.debian import Unavailable

HAM = make_mail("ham")


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    """A folder on an 8 MB file system, mounted where only filterd's commands see it."""
    disk, wrapper = tmp_path / "disk", tmp_path / "filterd"
    disk.mkdir()
    mount = 'mount --no-mtab -t tmpfs -o size=8m small "$0" && echo mounted && exec cat'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", mount, disk], **pipes) as holder:
        if not holder.stdout.readline():
            raise Unavailable("a small disk can be mounted only as root, where unshare is allowed")
        enter = f"nsenter --target {holder.pid} --mount"
        wrapper.write_text(f'#!/bin/sh\nexec {enter} {shlex.quote(FILTERD)} "$@"\n')
        wrapper.chmod(0o755)
        monkeypatch.setattr("tests.daemon.FILTERD", str(wrapper))
        monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
        yield Path(f"/proc/{holder.pid}/root{disk}")


def fill(*paths):
    for path in paths:
        with path.open("ab", buffering=0) as file, suppress(OSError):
            while True:
                file.write(b"\n" * 65536)


def report(daemon, number):
    message = make_mail("spam", number)
    return daemon.http("POST", "/v1/users/alice@example.org/feedback?label=spam", message)[0]


def test_a_full_disk_under_the_store_the_spool_and_the_log(small_disk, mail):
    large = HAM + (b"x" * 998 + b"\r\n") * 500
    with Daemon(small_disk, mail.listener) as daemon:
        assert report(daemon, 0) == 200
        spool = daemon.state_dir / "spool"
        (spool / "tmp/1").write_bytes(b"ham alice@example.org\n" + HAM)
        fill(small_disk / "filler", small_disk / "log")
        (spool / "tmp/1").rename(spool / "new/1")

        for _ in "with the first worker", "with its replacement":
            assert report(daemon, 1) == 503
            assert "model=user" in mail.verdict_on(HAM)
            with pytest.raises(smtplib.SMTPDataError, match="452"):
                mail.verdict_on(large)
            daemon.workers()[0].kill()
        assert (spool / "new/1").exists()

        (small_disk / "filler").unlink()
        mail.verdict_on(large)
        assert report(daemon, 1) == 200
        wait_until(lambda: not (spool / "new/1").exists())
        assert daemon.metric("filterd_reports_total") == 3
    assert daemon.process.returncode == 0
    assert daemon.run("check").returncode == 0


@pytest.mark.parametrize("start", [0, 4096], ids=["all of it", "all but its first page"])
def test_a_ruined_sqlite_file_is_named_and_a_backup_mends_it(tmp_path, mail, start):
    daemon, backup = Daemon(tmp_path, mail.listener), tmp_path / "backup"
    path = daemon.state_dir / "filterd.db"
    daemon.run("learn", "--ham", "--user", "alice@example.org", "-", input=HAM)
    daemon.run("backup", backup)
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), b"\xff" * (path.stat().st_size - start), start)
    with daemon:
        assert mail.verdict_on(HAM).startswith("unscored; reason=store-unavailable")
        assert report(daemon, 0) == 503
        assert str(path) in daemon.log()
        check = daemon.run("check")
        assert check.returncode == 75 and str(path) in check.stderr
    for ruined in path.parent.glob("filterd.db*"):
        ruined.unlink()
    assert daemon.run("restore", backup).returncode == 0
    with daemon:
        assert "model=user" in mail.verdict_on(HAM)
