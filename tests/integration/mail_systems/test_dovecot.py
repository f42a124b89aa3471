"""Moving mail in an IMAP client teaches filterd, on Dovecot 2.3 and 2.4."""

import itertools
import json
import re
import time

import pytest

from filterd.admin.importing import folders
from filterd.message.digest import digest
from tests.daemon import wait_until
from tests.integration.mail_systems.mail_site import (
    ALICE,
    AWKWARD,
    BOB,
    CAROL,
    PROJECT,
    Site,
    fresh,
    verdict,
)
from tests.mail import make_mail
from tests.servers.postfix import Postfix

VERSIONS = ["2.3", "2.4"]


@pytest.fixture(scope="module", params=VERSIONS)
def built_site(request):
    with Site(Postfix, version=request.param) as site:
        site.follow("postfix", "Before Dovecot")
        site.follow("dovecot", "Set it up")
        site.follow("postfix", "Switch over")
        yield site


@pytest.fixture(autouse=True)
def no_errors_in_dovecots_log(request):
    if "site" not in request.fixturenames:
        yield
        return
    dovecot = request.getfixturevalue("site").dovecot
    dovecot.log_path.write_text("")
    yield
    assert not re.findall(r".*(?:Error|Fatal|Panic):.*", dovecot.log())


def put(site, address, folder, *messages, flags=()):
    with site.dovecot.login(address) as client:
        if not client.folder_exists(folder):
            client.create_folder(folder)
        for message in messages:
            client.append(folder, message, flags)


def test_the_whole_story(site):
    # The site knows nothing of this topic, so its issues score near the middle. Fixed numbers keep
    # the story the same whichever tests ran before it.
    numbers = itertools.count(50_000)

    def publish():
        issue = make_mail("newsletter", next(numbers))
        site.mta.send(issue, ALICE, BOB)
        return issue, [site.delivered(address, issue)[0] for address in (ALICE, BOB)]

    # A newsletter reaches two inboxes, and one owner moves it to Junk.
    issues = []
    for _ in range(3):
        issue, landed = publish()
        assert landed == ["INBOX", "INBOX"]
        issues.append(issue)
    for issue in issues:
        site.move(ALICE, issue, "INBOX", "Junk")
    taught = {digest(issue): "spam" for issue in issues}
    assert site.lessons(ALICE) == taught

    # The next issue goes to her Junk and to his inbox. Filing it teaches nothing.
    issue, landed = publish()
    assert landed == ["Junk", "INBOX"]
    assert verdict(site.delivered(ALICE, issue)[1]) == "spam"
    assert site.lessons(ALICE) == taught

    # Moving one back relabels it.
    site.move(ALICE, issues[0], "Junk", "INBOX")
    taught[digest(issues[0])] = "ham"
    assert site.lessons(ALICE) == taught

    # Emptying Junk into Trash teaches nothing.
    for each in [*issues[1:], issue]:
        site.move(ALICE, each, "Junk", "Trash")
    assert site.lessons(ALICE) == taught
    assert site.lessons(BOB) == {}
    assert site.filterd.run("check").returncode == 0


MOVES = [
    ("INBOX", "Junk", "spam"),
    ("INBOX", "SPAM", "spam"),
    ("INBOX", "INBOX.Junk", "spam"),
    ("INBOX", "Courrier indésirable", "spam"),
    ("Trash", "Junk", "spam"),
    ("Junk", "Junk E-mail", "spam"),
    ("Junk", "Archive", "ham"),
    ("Junk", "Junkyard", "ham"),
    ("Junk", "Cabin", "ham"),
    ("Спам", "INBOX", "ham"),
    ("Junk", "Trash", None),
    ("Junk", "deleted items", None),
    ("Junk", "Корзина", None),
    ("Junk", "Roskakori", None),  # in no list, but Dovecot marks it as \Trash
    ("Junk", "Trash.Old", None),
    ("Junk", "Junk.Old", None),
    ("INBOX", "Trash.Junk", None),
    ("INBOX", "Archive", None),
    ("Trash", "INBOX", None),
]


def test_what_each_move_teaches(site):
    messages = {move: fresh("ham") for move in MOVES}
    for (source, _, _), message in messages.items():
        put(site, CAROL, source, message)
    site.forget_everybody()
    for (source, destination, _), message in messages.items():
        site.move(CAROL, message, source, destination)
    lessons = site.lessons(CAROL)
    assert [(*move[:2], lessons.get(digest(messages[move]))) for move in MOVES] == MOVES


def test_appending_and_copying_to_junk_teach_spam_and_a_flag_teaches_nothing(site):
    appended, copied, flagged = fresh("spam") + AWKWARD, fresh("spam"), fresh("spam")
    put(site, CAROL, "Junk", appended)
    put(site, CAROL, "Migrated", copied, flagged)
    with site.dovecot.login(CAROL) as client:
        client.select_folder("Migrated")
        client.copy([1], "Junk")
        client.add_flags([2], ["$Junk"])
    assert site.lessons(CAROL) == {digest(appended): "spam", digest(copied): "spam"}


def test_reports_made_while_filterd_is_down_are_learned_in_order(site):
    undecided, junk = fresh("ham"), fresh("spam")
    put(site, CAROL, "INBOX", undecided, junk)
    with site.filterd_down():
        site.move(CAROL, junk, "INBOX", "Junk")
        for _ in range(3):
            site.move(CAROL, undecided, "INBOX", "Junk")
            site.move(CAROL, undecided, "Junk", "INBOX")
        waiting = site.waiting_reports()
        assert len(waiting) == 7
        assert waiting[0].read_bytes() == f"spam {CAROL}\n".encode() + junk
        assert waiting[0].stat().st_mode & 0o777 == 0o640
    assert site.lessons(CAROL) == {digest(junk): "spam", digest(undecided): "ham"}


def test_the_backlog_is_exported_while_the_store_is_away(site):
    message = fresh("spam")
    with site.redis.frozen():
        put(site, CAROL, "Junk", message)
        wait_until(lambda: site.filterd.metric("filterd_spool_age_seconds") > 0)
        assert site.filterd.metric("filterd_spool_reports") == 1
    assert site.lessons(CAROL) == {digest(message): "spam"}
    wait_until(lambda: site.filterd.metric("filterd_spool_age_seconds") == 0)


def test_a_move_succeeds_when_the_spool_cannot_be_written(site):
    message = fresh("spam")
    put(site, CAROL, "INBOX", message)
    tmp = site.filterd.state_dir / "spool/tmp"
    tmp.chmod(0o2700)
    try:
        site.move(CAROL, message, "INBOX", "Junk")
    finally:
        tmp.chmod(0o2770)
    assert site.delivered(CAROL, message)[0] == "Junk"
    wait_until(lambda: re.search("Error: .*spool-report", site.dovecot.log()))
    site.dovecot.restart()  # so that all of its complaints are in
    site.dovecot.log_path.write_text("")


def test_moving_500_messages(site):
    pile = [fresh("spam") for _ in range(500)]
    with site.dovecot.login(BOB) as client:
        client.create_folder("Pile")
        client.multiappend("Pile", pile)
        client.select_folder("Pile")
        started, cpu = time.monotonic(), site.dovecot.cpu_seconds()
        client.move(client.search(), "Junk")
        seconds, cpu = time.monotonic() - started, site.dovecot.cpu_seconds() - cpu
    print(f"Dovecot {site.dovecot.version}: {seconds:.1f} s, with {cpu:.1f} s of CPU")
    assert site.lessons(BOB) == {digest(message): "spam" for message in pile}


@pytest.mark.parametrize("version", VERSIONS)
def test_import_through_doveadm_and_the_way_back(version):
    with Site(Postfix, version=version) as site:
        read, archived, junk = (
            fresh("ham") + AWKWARD + b"\f\r\nuid: 9\r\n",
            fresh("ham"),
            fresh("spam"),
        )
        rescued = fresh("newsletter")
        seen = ["\\Seen"]
        put(site, ALICE, "INBOX", read, flags=seen)
        put(site, ALICE, "INBOX", fresh("ham"))
        put(site, ALICE, "Entwürfe", fresh("ham"), flags=seen)
        put(site, ALICE, "Années 2020", archived, flags=seen)
        put(site, ALICE, "Junk", junk, rescued)
        for folder in "Trash", "Sent", "Drafts":
            put(site, ALICE, folder, fresh("ham"), flags=seen)
        put(site, BOB, "Спам", junk)
        site.follow("postfix", "Before Dovecot")
        site.follow("dovecot", "Set it up")
        site.report(ALICE, "ham", rescued)

        def run_import(*options):
            done = site.command("import", "--doveadm", "--json", *options, using="doveadm")
            assert done.returncode == 0, done.stderr
            rows = map(json.loads, done.stdout.splitlines())
            return {row["user"]: (row["spam"], row["ham"]) for row in rows}

        assert run_import("--dry-run")[BOB] == (1, 0)
        assert site.lessons(BOB) == {}
        run_import()
        hams = dict.fromkeys(map(digest, (read, archived, rescued)), "ham")
        assert site.lessons(ALICE) == hams | {digest(junk): "spam"}
        assert site.lessons(BOB) == {digest(junk): "spam"}
        assert set(run_import().values()) == {(0, 0)}

        site.follow("dovecot", "The way back")
        put(site, CAROL, "Junk", fresh("spam"))
        assert site.lessons(CAROL) == {}


def test_the_sieve_script_and_the_import_know_the_same_folders():
    script = (PROJECT / "deploy/dovecot/filterd/learn.sieve").read_text()
    for variable, names in ("junk", folders.JUNK), ("trash", folders.TRASH):
        listed = "|".join(re.findall(rf'set "{variable}" "(?:\$\{{\w+\}}\|)?(.*)";', script))
        assert set(listed.split("|")) == set(names.split(", "))
