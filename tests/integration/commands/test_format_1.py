"""Every release opens the backup and the SQLite file of format 1. Never record them again."""

import json
import shutil
from pathlib import Path

SAMPLE = Path(__file__).parents[2] / "fixtures/format-1"
RECORDED = json.loads((SAMPLE / "users.json").read_text())


def assert_whole(site):
    site("check")
    assert [site("user", "export", user).json for user in site.lessons()] == RECORDED
    assert site("backup", "--json", site.folder / "again").json == {"lessons": 10, "users": 2}
    site("learn", "--ham", "--user", "alice@example.org", site.mail("ham", 1, 9))
    site("user", "erase", RECORDED[1]["user"])
    site("check")


def test_the_backup_restores(site):
    site("restore", SAMPLE / "filterd.backup")
    assert_whole(site)


def test_the_sqlite_file_opens(make_site):
    site = make_site()
    site.state_dir.mkdir()
    shutil.copyfile(SAMPLE / "filterd.db", site.state_dir / "filterd.db")
    assert_whole(site)
