"""The units pass systemd's own checks, and run commands that filterd has."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.daemon import FILTERD
from tests.servers import bundles, programs

FOLDER = Path(__file__).parents[3] / "deploy/systemd"
UNITS = ["filterd.service", "filterd-import.service", "filterd-import.timer"]


@pytest.fixture
def analyze(tmp_path):
    """systemd-analyze, on a system that holds these units and the programs that they name."""
    if os.geteuid() and not Path("/run/systemd").is_dir():
        pytest.skip("systemd-analyze needs /run/systemd, which only root can make")
    system = tmp_path / "etc/systemd/system"
    system.mkdir(parents=True)
    stock = next(bundles.root("systemd").glob("**/systemd/system/sysinit.target")).parent
    for unit in [*stock.glob("*.target"), *(FOLDER / name for name in UNITS)]:
        if unit.is_file():
            (system / unit.name).write_text(unit.read_text())
    for program in tmp_path / "usr/local/bin/filterd", tmp_path / "bin/kill":
        program.parent.mkdir(parents=True)
        program.touch(0o755)
    return lambda *arguments: programs.run(
        "systemd", "systemd-analyze", f"--root={tmp_path}", *arguments
    )


@pytest.mark.parametrize("unit", UNITS)
def test_unit_is_clean(analyze, unit):
    done = analyze("verify", "--man=no", unit)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_verify_notices_a_misspelt_setting(analyze, tmp_path):
    unit = tmp_path / "etc/systemd/system/filterd.service"
    unit.write_text(unit.read_text().replace("ProtectHome", "ProtectHomes"))
    assert "ProtectHomes" in analyze("verify", "--man=no", unit.name).stderr


def test_daemon_is_confined(analyze):
    done = analyze("security", "--offline=true", "--threshold=20", "filterd.service")
    assert done.returncode == 0, done.stdout + done.stderr


def test_sysusers_file_makes_the_user_and_group(tmp_path):
    (tmp_path / "etc").mkdir()
    arguments = ["--dry-run", f"--root={tmp_path}", FOLDER / "filterd.sysusers"]
    said = programs.run("systemd", "systemd-sysusers", *arguments).stderr
    assert "Creating group 'filterd'" in said
    assert "Creating user 'filterd'" in said


@pytest.mark.parametrize("unit", [unit for unit in UNITS if unit.endswith(".service")])
def test_filterd_knows_the_options(unit):
    lines = (FOLDER / unit).read_text().splitlines()
    [(_, *arguments)] = [shlex.split(line) for line in lines if line.startswith("ExecStart=")]
    done = subprocess.run([FILTERD, *arguments, "--help"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
