"""backup, restore and check."""

import sqlite3
from contextlib import closing

import pytest

from filterd.admin import backup as backups

USERS = (None, "alice@example.org", "bob@example.org")


def knowledge(site):
    exports = [site("user", "export", user).json for user in site.lessons()]
    return exports, [site.log_odds(user) for user in USERS]


@pytest.fixture
def backup(make_site, tmp_path):
    make_site(name="origin").teach()("backup", tmp_path / "backup")
    return tmp_path / "backup"


@pytest.mark.parametrize("stores", [("sqlite", "redis"), ("redis", "sqlite")])
def test_a_site_moves_between_stores(make_site, tmp_path, stores, monkeypatch):
    monkeypatch.setattr(backups, "SLICE_BYTES", 10_000)
    old, new = make_site(stores[0], "old").teach(), make_site(stores[1], "new")
    old("user", "thresholds", "carol@example.org", "--spam", "0.99")
    assert old("backup", "--json", tmp_path / "b").json == {"lessons": 66, "users": 3}
    assert (tmp_path / "b").stat().st_mode & 0o777 == 0o600
    assert new("restore", "--json", tmp_path / "b").json == {"lessons": 66, "users": 3}
    assert knowledge(new) == knowledge(old)
    new("check")


def test_a_backup_goes_through_a_pipe(make_site):
    old, new = make_site(name="old").teach(), make_site(name="new")
    assert new.run("restore", "-", input=old.run("backup", "-", input=b"").stdout).returncode == 0
    assert knowledge(new) == knowledge(old)


@pytest.mark.parametrize("whose", ["--site", "--user=carol@example.org"])
def test_lessons_are_replaced_only_when_asked(site, backup, make_site, whose):
    site("learn", "--ham", whose, site.mail("newsletter", 5, 20))
    before = knowledge(site)
    assert "--replace" in site("restore", backup, status=1).err
    assert knowledge(site) == before
    site("restore", "--replace", backup)
    assert knowledge(site) == knowledge(make_site(name="origin"))
    site("check")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:-99] + bytes([data[-99] ^ 1]) + data[-98:], "checksum"),
        (lambda data: data + b"\n", "checksum"),
        (lambda data: data.replace(b"backup 1", b"backup 2"), "upgrade filterd"),
        (lambda data: b"", "no filterd backup"),
        (lambda data: b"SQLite format 3\0", "no filterd backup"),
    ],
)
def test_a_bad_file_changes_nothing(make_site, backup, spoil, cause):
    site = make_site()
    site("learn", "--ham", "--user", "carol", site.mail("ham", 1))
    backup.write_bytes(spoil(backup.read_bytes()))
    assert cause in site("restore", "--replace", backup, status=1).err
    assert site.lessons() == {"carol": (1, 0)}


def test_other_model_settings_are_refused(make_site, backup):
    site = make_site()
    site.add_settings('[model]\nkind = "bernoulli"')
    assert 'kind = "weighted"' in site("restore", backup, status=1).err


def test_a_backup_overwrites_only_a_backup(make_site, backup):
    site = make_site(name="origin")
    site("backup", backup)
    for precious in site.state_dir / "filterd.db", site.config_path, site.folder:
        assert "is no backup" in site("backup", precious, status=1).err
    assert "choose another folder" in site("backup", site.folder / "no/such", status=1).err


def test_a_failed_backup_leaves_the_last_one(make_site, backup, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    before = backup.read_bytes(), sorted(backup.parent.iterdir())
    monkeypatch.setattr(backups.Writer, "finish", fail)
    assert "No space" in make_site(name="origin")("backup", backup, status=1).err
    assert (backup.read_bytes(), sorted(backup.parent.iterdir())) == before


@pytest.mark.parametrize("lost", ["counts", "head"])
@pytest.mark.parametrize("cure", ["rebuild", "restore"])
def test_lost_counts_are_found_and_made_good(make_site, backup, lost, cure):
    site = make_site(name="origin")
    before = knowledge(site)
    with closing(sqlite3.connect(site.state_dir / "filterd.db")) as database, database:
        assert database.execute("DELETE FROM fields WHERE field = ?", [lost]).rowcount
    assert "check --rebuild" in site("check", status=1).out
    site("check", "--rebuild") if cure == "rebuild" else site("restore", "--replace", backup)
    assert site("check", "--json").json == {"faults": []}
    assert knowledge(site) == before
