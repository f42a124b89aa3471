"""The first day: learning from the mailboxes that people have."""

import os
import time

import pytest

from filterd.admin.importing import maildirs
from tests.mail import make_mail
from tests.servers.dovecot import Dovecot
from tests.servers.mail_host import MailHost

ALICE, BOB = "alice@example.org", "bob@example.org"
FLAGGED = b"Return-Path: <x@example.net>\r\nX-Filterd-Result: spam; probability=0.99\r\n"


class Mailboxes:
    def __init__(self, folder):
        self.folder, self.pattern, self.count = folder, f"{folder}/{{domain}}/{{user}}", 0

    def put(self, folder="", flags="S", *, user="alice", days=2, top=b"", part="cur"):
        self.count += 1
        home = self.folder / "example.org" / user
        for made in home / "cur", home / folder / part:
            made.mkdir(parents=True, exist_ok=True)
        path = home / folder / part / f"{self.count}.host:2,{flags}"
        path.write_bytes(top + make_mail("spam" if "Junk" in folder else "ham", self.count))
        os.utime(path, (time.time() - days * 86400,) * 2)
        return path


@pytest.fixture
def boxes(tmp_path):
    return Mailboxes(tmp_path / "vmail [1]")


def taught(done):
    return {line["user"]: (line["ham"], line["spam"]) for line in done.lines}


def test_junk_is_spam_and_read_mail_is_ham(site, boxes):
    for ham in "", ".Lists.Python", "Work/2026":
        boxes.put(ham)
    boxes.put(".Junk")
    boxes.put(".Junk", "", part="new")
    boxes.put(".INBOX.Spam", user="bob")
    for left_out in ".Trash", ".Trash.Old", ".Sent", ".Drafts", ".Entw&APw-rfe":
        boxes.put(left_out)
    for flags in "", "ST", "DS":
        boxes.put("", flags)
    (boxes.put(days=9999).parent / "link:2,S").symlink_to(boxes.put(user="carol"))
    site.add_settings('[users]\nopt_out = ["carol@example.org"]')
    expected = {ALICE: (3, 2), BOB: (0, 1)}
    assert taught(site("import", boxes.pattern, "--dry-run", "--json")) == expected
    assert site.lessons() == {}
    assert "Taught 3 spam and 3 ham for 2 users" in site("import", boxes.pattern).out
    assert site.lessons() == expected
    site("check")


def test_a_repeat_opens_only_newly_read_mail(site, boxes, monkeypatch):
    old, unread = boxes.put(), boxes.put("", "")
    site("import", boxes.pattern)
    site("learn", "--forget", "--user", ALICE, old.rename(f"{old}R"))
    newly_read = unread.rename(f"{unread}S")
    opened, read = [], maildirs.read_message
    monkeypatch.setattr(
        maildirs, "read_message", lambda at, how: opened.append(at) or read(at, how)
    )
    site("import", boxes.pattern)
    assert opened == [str(newly_read)]
    assert site.lessons() == {ALICE: (1, 0)}


def test_a_mailbox_over_the_cap_settles_and_spares_own_reports(site, boxes):
    site.add_settings("[limits]\nuser_lessons = 11")
    site("learn", "--spam", "--user", ALICE, boxes.put(days=1))
    for days in range(2, 30):
        boxes.put(days=days)
        boxes.put(".Junk", days=days)
    assert taught(site("import", boxes.pattern, "--json")) == {ALICE: (6, 5)}
    site("learn", "--ham", "--user", ALICE, site.mail("ham", 3, 500))
    lessons = site("user", "export", ALICE).json["lessons"]
    own = sorted(lesson["label"] for lesson in lessons if lesson["source"] == "cli")
    assert own == ["ham", "ham", "ham", "spam"]
    assert taught(site("import", boxes.pattern, "--json")) == {ALICE: (0, 0)}
    assert site("user", "export", ALICE).json["lessons"] == lessons


def test_junk_that_filterd_filed_counts_once_somebody_has_looked(site, boxes):
    filed = boxes.put(".Junk", "", top=FLAGGED)
    boxes.put(".Junk", "", top=FLAGGED.replace(b"spam", b"ham") + FLAGGED)
    assert site("import", boxes.pattern, "--json").json["unchecked"] == 1
    assert site.lessons() == {ALICE: (0, 1)}
    filed.rename(f"{filed}S")
    site("import", boxes.pattern)
    assert site.lessons() == {ALICE: (0, 2)}


def test_a_later_move_relabels_an_import(site, boxes):
    message = boxes.put()
    junk = boxes.put(".Junk").parent
    site("import", boxes.pattern)
    message.rename(junk / message.name)
    site("import", boxes.pattern)
    assert site.lessons() == {ALICE: (0, 2)}


def test_options(make_site, boxes):
    site = make_site()
    home = boxes.put(days=0).parents[1]
    for folder in "", ".Rubbish", ".Feeds", ".Feeds.News":
        boxes.put(folder)
    boxes.put(user="bob")
    options = "--junk", "rubbish", "--skip", "Feeds", "--min-age", "24", "--json", "--dry-run"
    for place in home, boxes.pattern:
        assert taught(site("import", place, "--user", ALICE, *options)) == {ALICE: (1, 1)}


def test_an_unreadable_file_is_named_and_tried_again(site, boxes):
    boxes.put()
    packed = boxes.put()
    packed.write_bytes(b"\x1f\x8b\x08")
    assert f"{packed}: is compressed" in site("import", boxes.pattern, status=1).err
    packed.write_bytes(make_mail("ham", 77))
    site("import", boxes.pattern)
    assert site.lessons() == {ALICE: (2, 0)}


def test_mistaken_arguments_say_what_to_do(make_site, boxes, monkeypatch):
    site = make_site()
    boxes.put()
    assert "exactly one" in site("import", status=2).err
    assert "add --user" in site("import", boxes.folder, status=1).err
    assert "no Maildir" in site("import", boxes.folder, "--user", ALICE, status=1).err
    assert "no Maildir fits" in site("import", boxes.pattern + "/Maildir", status=1).err
    assert "wildcard" in site("import", "--doveadm", "--user", "*@example.org", status=1).err
    monkeypatch.setenv("PATH", str(boxes.folder))
    assert "on the PATH" in site("import", "--doveadm", status=2).err
    site.add_settings('[users]\ndomains = ["example.net"]')
    assert "users.domains" in site("import", boxes.pattern, status=1).err


def test_a_stopped_import_is_finished_by_the_next(site, boxes, monkeypatch):
    for _ in range(160):
        boxes.put()
        boxes.put(".Junk")
    allowed, read = iter(range(300)), maildirs.read_message

    def read_until_stopped(*arguments):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return read(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(maildirs, "read_message", read_until_stopped)
        site("import", boxes.pattern, status=130)
    site("check")
    site("import", boxes.pattern)
    assert site.lessons() == {ALICE: (160, 160)}
    assert all(lesson["weights"] for lesson in site("user", "export", ALICE).json["lessons"])


@pytest.mark.parametrize("version", ["2.3", "2.4"])
def test_doveadm_gives_what_the_maildirs_hold(make_site, monkeypatch, version):
    awkward = b"Subject: pages\r\n\r\n\x0c\r\nuid: 9\r\n\xe9\t and no line end"
    with MailHost() as host, Dovecot(host, version) as dovecot:
        with dovecot.login(ALICE) as client:
            for folder in "Unerwünscht", "Gelöschte Elemente":
                client.create_folder(folder)
                client.append(folder, make_mail("spam", len(folder)))
            client.append("INBOX", make_mail("ham", 1))
            client.append("INBOX", make_mail("ham", 2), flags=["\\Seen", "\\Deleted"])
            for message in awkward, make_mail("ham", 3):
                client.append("INBOX", message, flags=["\\Seen"])
        monkeypatch.setenv("PATH", f"{dovecot.export('doveadm')}:{os.environ['PATH']}")
        through, direct = make_site(name="through"), make_site(name="direct")
        through("import", "--doveadm")
        direct("import", host.path("var/vmail/{domain}/{user}/Maildir"))
        assert taught(through("import", "--doveadm", "--user", ALICE, "--json")) == {ALICE: (0, 0)}
        missing = through("import", "--doveadm", "--user", "nobody@example.org", status=1)
    assert "doesn't exist" in missing.err
    assert through.lessons() == {ALICE: (2, 1)}
    first, second = (
        {each["digest"]: each["features"] for each in site("user", "export", ALICE).json["lessons"]}
        for site in (through, direct)
    )
    assert first == second
