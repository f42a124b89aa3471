"""The spool is drained in order, and nothing in it can hold up the rest."""

import os

import pytest

from filterd.admin.spool import drain
from filterd.config import Config, Limits, Users
from filterd.engine import open_engine
from filterd.errors import StoreError
from filterd.store.memory import MemoryRecords
from tests.mail import make_mail

ALICE = "alice@example.org"


@pytest.fixture
async def engine(tmp_path):
    users, limits = Users(domains=("example.org",)), Limits(message_bytes=5000)
    config = Config(state_dir=tmp_path, users=users, limits=limits)
    for folder in "new", "tmp":
        (config.spool / folder).mkdir(parents=True)
    async with open_engine(config, MemoryRecords()) as engine:
        yield engine


def put(engine, name, first_line="spam Alice", message=None):
    path = engine.config.spool / "new" / name
    path.write_bytes(
        f"{first_line}\n".encode() + (make_mail("ham") if message is None else message)
    )
    return path


def names(engine, folder):
    return sorted(path.name for path in (engine.config.spool / folder).glob("*"))


async def labels(engine, user=ALICE):
    return [(lesson.label, lesson.source) for lesson in await engine.accounts.lessons(user)]


async def test_the_last_move_counts(engine):
    put(engine, "9", "ham alice")
    for name in "87654321":
        put(engine, name)
    put(engine, "0", "spam stranger@example.net")
    await drain(engine.config, engine)
    assert await labels(engine) == [("ham", "imap")]
    assert names(engine, "new") == names(engine, "bad") == []


async def test_bad_files_are_set_aside_and_links_are_not_followed(engine, tmp_path):
    new = engine.config.spool / "new"
    private = put(engine, "x", message=make_mail("ham", 1)).rename(tmp_path / "private")
    (new / "1").symlink_to(private)
    os.mkfifo(new / "2")
    (new / "3").mkdir()
    put(engine, "4", "junk alice")
    put(engine, "5", "spam")
    put(engine, "6", message=b"")
    put(engine, "7", message=b"x" * 9000)
    put(engine, "8")
    await drain(engine.config, engine)
    assert await labels(engine) == [("spam", "imap")]
    assert (names(engine, "new"), names(engine, "bad")) == ([], list("1234567"))
    assert private.exists()


async def test_a_link_in_place_of_the_folder_is_refused(engine, tmp_path):
    put(engine, "1")
    (engine.config.spool / "new").rename(tmp_path / "elsewhere")
    (engine.config.spool / "new").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(OSError):
        await drain(engine.config, engine)
    assert (tmp_path / "elsewhere/1").exists()


async def test_a_report_stays_until_it_is_stored(engine, monkeypatch):
    async def refuse(*_, **__):
        raise StoreError("down")

    put(engine, "1")
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(engine.records, "write", refuse)
        await drain(engine.config, engine)
    assert names(engine, "new") == ["1"]
    await drain(engine.config, engine)
    assert await labels(engine) == [("spam", "imap")]


async def test_a_report_that_meets_a_bug_is_kept_and_passed(engine, monkeypatch):
    learn = engine.learn

    async def fail_for_bob(user, *rest):
        return await learn(user, *rest) if user == ALICE else 1 / 0

    monkeypatch.setattr(engine, "learn", fail_for_bob)
    put(engine, "1", "spam bob")
    put(engine, "2")
    await drain(engine.config, engine)
    assert (names(engine, "bad"), await labels(engine)) == (["1"], [("spam", "imap")])


async def test_only_old_leftovers_leave_tmp(engine):
    for name in "old", "young":
        (engine.config.spool / "tmp" / name).touch()
    os.utime(engine.config.spool / "tmp/old", (0, 0))
    put(engine, "1")
    await drain(engine.config, engine)
    assert names(engine, "tmp") == ["young"]


async def test_two_drainers_keep_the_order(engine, monkeypatch):
    """During a reload, the old worker and the new one are both at work."""
    put(engine, "1", "spam alice")
    put(engine, "2", "ham alice")
    learn = engine.learn

    async def learn_after_the_other(*arguments):
        monkeypatch.undo()
        await drain(engine.config, engine)
        return await learn(*arguments)

    monkeypatch.setattr(engine, "learn", learn_after_the_other)
    await drain(engine.config, engine)
    assert await labels(engine) == [("ham", "imap")]
