"""Real Postfix, filterd on real Redis, and real Dovecot, in both placements."""

import json
import re
import smtplib

import pytest

from tests.daemon import wait_until
from tests.integration.mail_systems.mail_site import (
    ALICE,
    AWKWARD,
    BOB,
    CAROL,
    Site,
    assert_same_to_filterd,
    body,
    fresh,
    header,
    verdict,
)
from tests.servers.postfix import Postfix

PLACEMENTS = ["Before Dovecot", "After the queue"]
SIZE_LIMIT = 200_000
GHOST = "ghost@example.org"  # Postfix still lists this mailbox, and Dovecot has none


def make_postfix(host):
    mailboxes = ", ".join(f"{address}=ok" for address in (ALICE, BOB, CAROL, GHOST))
    return Postfix(
        host,
        virtual_mailbox_maps=f"inline:{{ {mailboxes} }}",
        message_size_limit=SIZE_LIMIT,
        smtputf8_enable="no",
        lmtp_line_length_limit=0,
    )


@pytest.fixture(scope="module", params=PLACEMENTS)
def built_site(request):
    with Site(make_postfix) as site:
        site.placement = request.param
        site.follow("postfix", site.placement)
        site.follow("dovecot", "Set it up")
        site.follow("postfix", "Switch over")
        yield site


def queue_id_of(site, message):
    """The first id that Postfix gave a message."""
    wanted = re.escape(header(message, "Message-ID")[0])
    return wait_until(lambda: re.search(rf"(\w+): message-id={wanted}", site.mta.log()))[1]


def test_two_users_who_disagree_and_one_who_is_unknown(site):
    site.disagree()
    issue = fresh("newsletter")

    refused = site.mta.send(issue, ALICE, "nobody@example.org", BOB, GHOST)

    assert {address: code for address, (code, _) in refused.items()} == {"nobody@example.org": 550}
    for address, expected in (ALICE, ("Junk", "spam", "YES")), (BOB, ("INBOX", "ham", "NO")):
        folder, copy = site.delivered(address, issue)
        assert (folder, verdict(copy), *header(copy, "X-Spam-Flag")) == expected
        assert copy.endswith(issue)
        assert (BOB if address == ALICE else ALICE).encode() not in copy
    wait_until(lambda: re.search(rf"to=<{GHOST}>.* dsn=5.1.1, status=bounced", site.mta.log()))
    wait_until(lambda: not site.mta.queue())


@pytest.mark.parametrize("address", ["sales@example.org", "Alice+lists@Example.ORG"])
def test_aliases_and_spellings_reach_their_owners_model(site, address):
    site.disagree()
    issue = fresh("newsletter")
    site.mta.send(issue, address)
    folder, copy = site.delivered(ALICE, issue)
    assert folder == "Junk"
    assert "model=user" in header(copy, "X-Filterd-Result")[0]


def test_one_log_line_joins_the_queue_id_and_the_header(site):
    message = fresh("ham")
    site.mta.send(message, CAROL)
    [result] = header(site.delivered(CAROL, message)[1], "X-Filterd-Result")
    ours = re.search(r"\bid=\S+", result)[0]
    line = wait_until(lambda: re.search(rf".* {ours} .*", site.filterd.log()))[0]
    assert f"queue_id={queue_id_of(site, message)} " in line
    assert header(message, "Subject")[0] not in line
    assert not re.search(r"postfix/filter.*: warning: .*", site.mta.log())


def test_awkward_lines_and_missing_headers_stay_as_they_are(site):
    message = re.sub(rb"Date: .*\n", b"", fresh("ham")) + AWKWARD
    # Postfix completes the headers of mail from its own address, and of no other.
    site.mta.send(message, CAROL, source="127.0.0.2")
    _, copy = site.delivered(CAROL, message)
    assert copy.endswith(message)


def test_xforward_reaches_the_second_postfix(site):
    message = fresh("ham")
    site.mta.send(message, CAROL, source="127.0.0.2")
    site.delivered(CAROL, message)
    passed_on = f"orig_queue_id={queue_id_of(site, message)}, orig_client=unknown[127.0.0.2]"
    assert (passed_on in site.mta.log()) == (site.placement == "After the queue")


def test_a_sender_who_asks_gets_one_notice_of_success(site):
    message = fresh("ham")
    options = {"mail_options": ["RET=HDRS"], "rcpt_options": ["NOTIFY=SUCCESS"]}
    site.mta.send(message, BOB, sender=CAROL, **options)
    site.delivered(BOB, message)
    wanted = header(message, "Message-ID")[0].encode()

    def notices():
        mail = site.dovecot.mail(CAROL) + site.dovecot.mail(CAROL, "Junk")
        return [each for each in mail if wanted in each]

    wait_until(lambda: notices() and not site.mta.queue())
    [notice] = notices()
    assert b"Status: 2.0.0" in notice
    assert site.placement != "Before Dovecot" or b"Action: delivered" in notice


def test_a_message_just_under_the_size_limit_is_not_bounced_for_our_headers(site):
    def accepted(size):
        message = fresh("ham")
        message += b"x" * (size - len(message) - 2) + b"\r\n"
        try:
            site.mta.send(message, CAROL)
        except smtplib.SMTPResponseException as refusal:
            assert refusal.smtp_code == 552
            return None
        return message

    largest = next(filter(None, map(accepted, range(SIZE_LIMIT, 0, -100))))
    assert body(site.delivered(CAROL, largest)[1]) == body(largest)


def test_an_earlier_filters_flag_stays_unless_the_recipient_vouches(site):
    site.disagree()
    issue = b"X-Spam-Flag: YES\r\nX-Filterd-Result: forged\r\n" + fresh("newsletter")
    work = b"X-Spam-Flag: YES\r\n" + fresh("ham")
    site.mta.send(issue, BOB)
    site.mta.send(work, CAROL)
    for address, message, expected in (BOB, issue, ("INBOX", "NO")), (CAROL, work, ("Junk", "YES")):
        folder, copy = site.delivered(address, message)
        assert (folder, *header(copy, "X-Spam-Flag")) == expected
        assert verdict(copy) == "ham"


def test_mail_waits_while_filterd_is_down_and_its_copy_is_the_message_that_was_scored(site):
    message = fresh("ham") + AWKWARD
    with site.filterd_down():
        site.mta.send(message, CAROL)
        queue_id = queue_id_of(site, message)
        wait_until(lambda: re.search(f"{queue_id}: .*status=deferred", site.mta.log()))
        scored = site.mta.queued_message(queue_id)
    site.mta.flush()
    _, copy = site.delivered(CAROL, message)
    assert verdict(copy) == "ham"
    assert_same_to_filterd(copy, scored)


def test_mail_goes_on_unscored_while_redis_is_frozen(site):
    message = fresh("spam")
    site.filterd.stop()
    with site.redis.frozen():
        site.filterd.start()  # with nothing in its cache
        site.mta.send(message, CAROL)
        folder, copy = site.delivered(CAROL, message)
    site.filterd.kill()
    site.filterd.start()
    assert (folder, verdict(copy)) == ("INBOX", "unscored")


def doctor(site):
    done = site.command("doctor", "--json", using="postconf")
    findings = [json.loads(line) for line in done.stdout.splitlines()]
    assert any("sends mail to" in finding["text"] for finding in findings), done
    return [
        each for each in findings if each["level"] != "ok" and each["topic"] in ("postfix", "loop")
    ]


def test_doctor_passes_the_guides_settings_and_finds_the_usual_mistakes(site):
    assert doctor(site) == []
    mistakes = {
        "Before Dovecot": {
            "-e smtputf8_enable=yes": "SMTPUTF8",
            "-e virtual_mailbox_maps=": "virtual_mailbox_maps is empty",
            "-e lmtp_fallback_relay=[127.0.0.1]:24": "forged verdict",
            "-e message_size_limit=0": "will then bounce",
        },
        "After the queue": {
            "-e receive_override_options=no_address_mappings": "sees aliases",
            "-PX 127.0.0.1:10026/inet/content_filter": "content filter again",
        },
    }[site.placement]
    folder = site.host.path("etc/postfix")
    good = {path: path.read_text() for path in (folder / "main.cf", folder / "master.cf")}
    try:
        for mistake in mistakes:
            site.mta.run("postconf", *site.on_free_ports(mistake).split())
        findings = doctor(site)
    finally:
        for path, text in good.items():
            path.write_text(text)
        site.mta.restart()
    assert len(findings) == len(mistakes)
    for words in mistakes.values():
        assert any(words in finding["text"] and finding["cure"] for finding in findings), words


def settings(site):
    return site.mta.run("postconf"), site.mta.run("postconf", "-M")


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_shadow_mode_and_the_way_back(placement):
    with Site(Postfix) as site:
        before = settings(site)
        site.follow("postfix", placement)
        site.follow("postfix", placement)  # pasting it twice does no harm
        site.follow("dovecot", "Set it up")

        spam = b"X-Spam-Status: No, says the old filter\r\n" + fresh("spam")
        site.mta.send(spam, ALICE)
        folder, copy = site.delivered(ALICE, spam)
        assert (folder, verdict(copy), header(copy, "X-Spam-Flag")) == ("INBOX", "spam", [])
        assert copy.endswith(spam)

        site.filterd.kill()
        stuck, later = fresh("ham"), fresh("ham")
        site.mta.send(stuck, ALICE)
        wait_until(lambda: "status=deferred" in site.mta.log())
        site.follow("postfix", "The way back")
        site.mta.send(later, ALICE)
        for message in stuck, later:
            assert header(site.delivered(ALICE, message)[1], "X-Filterd-Result") == []
        assert settings(site) == before


def test_outgoing_mail_passes_the_content_filter_untagged():
    with Site(make_postfix) as site:
        site.follow("postfix", "After the queue")
        site.mta.configure(default_transport="smtp", defer_transports="smtp")  # it stays queued
        site.mta.restart()
        message = fresh("spam")
        site.mta.send(message, "friend@outside.example", sender=ALICE)
        kept = wait_until(lambda: re.search(r"(\w+): to=.*deferred transport", site.mta.log()))[1]
        assert kept != queue_id_of(site, message)
        outgoing = site.mta.queued_message(kept)
        assert outgoing.endswith(message)
        assert b"X-Filterd" not in outgoing
