"""Someone who has only the package gets the console and the examples, and nothing private."""

import shutil
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[3]


def test_the_wheel_holds_the_examples_but_no_password(tmp_path):
    for name in "filterd", "deploy":
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in "pyproject.toml", "README.md", "config.example.toml", ".gitignore":
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "deploy/container/.env").write_text("GRAFANA_PASSWORD=hush\n")

    [wheel] = WheelBuilder(str(tmp_path)).build(versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    assert "filterd/files/deploy/container/.env" not in names
    assert names >= {
        "filterd/files/config.example.toml",
        "filterd/files/deploy/container/compose.yaml",
        "filterd/web/static/index.html",
        "filterd/evaluation/report.css",
    }
