"""Real Exim in front of filterd: over LMTP, and through its spam condition."""

import mailbox

from tests.integration.mail_systems.mail_site import (
    ALICE,
    AWKWARD,
    BOB,
    CAROL,
    Site,
    assert_same_to_filterd,
    fresh,
    header,
    verdict,
)
from tests.servers.exim import Exim


def deliver(site, message, *recipients):
    # Debian's Exim verifies no recipient for 127.0.0.1.
    refused = site.mta.send(message, *recipients, source="127.0.0.2")
    site.mta.flush()
    return refused


def in_mail_spool(site, address, message):
    """The copy that Exim delivered by itself, as Debian has it do."""
    spool = mailbox.mbox(site.host.path(f"var/mail/{address.partition('@')[0]}"), create=False)
    copies = [spool.get_bytes(key) for key in spool.iterkeys()]
    spool.close()
    [copy] = [
        each for each in copies if header(each, "Message-ID") == header(message, "Message-ID")
    ]
    return copy


def test_over_lmtp():
    with Site(Exim) as site:
        configuration = site.host.path("etc/exim4")
        before = {path: path.read_text() for path in configuration.iterdir()}
        site.follow("exim", "Over LMTP")
        site.follow("exim", "Over LMTP")  # pasting it twice does no harm
        site.follow("dovecot", "Set it up")
        site.disagree()

        issue = fresh("newsletter")
        deliver(site, issue, ALICE)
        folder, copy = site.delivered(ALICE, issue)
        assert (folder, verdict(copy), header(copy, "X-Spam-Flag")) == ("INBOX", "spam", [])

        site.follow("exim", "Switch over")
        issue = fresh("newsletter")
        refused = deliver(site, issue, "sales@example.org", "unknown@example.org", BOB)
        assert list(refused) == ["unknown@example.org"]
        for address, expected in (ALICE, ("Junk", "spam")), (BOB, ("INBOX", "ham")):
            folder, copy = site.delivered(address, issue)
            assert (folder, verdict(copy)) == expected

        awkward = fresh("ham") + AWKWARD
        with site.filterd_down():
            deliver(site, awkward, CAROL)
            [queue_id] = site.mta.queue()
            scored = site.mta.queued_message(queue_id)
        site.mta.flush()
        _, copy = site.delivered(CAROL, awkward)
        assert copy.endswith(awkward)
        assert_same_to_filterd(copy, scored)

        site.filterd.kill()
        stuck = fresh("ham")
        deliver(site, stuck, CAROL)
        site.follow("exim", "The way back")
        assert header(in_mail_spool(site, CAROL, stuck), "X-Filterd-Result") == []
        assert {path: path.read_text() for path in before} == before


def test_the_spam_condition():
    def outcome(message, *recipients):
        deliver(site, message, *recipients)
        copy = in_mail_spool(site, recipients[0], message)
        results = [result.split("; ") for result in header(copy, "X-Filterd-Result")]
        return [(fields[0], fields[2]) for fields in results], header(copy, "X-Spam-Flag")

    with Site(Exim) as site:
        site.follow("exim", "As spamd")
        site.follow("exim", "As spamd")
        site.disagree()
        assert outcome(fresh("newsletter"), ALICE) == ([("spam", "model=user")], [])

        site.follow("exim", "Start flagging")
        forged = b"X-Filterd-Result: ham; probability=0; model=forged\r\n" + fresh("newsletter")
        assert outcome(forged, ALICE) == ([("spam", "model=user")], ["YES"])
        assert outcome(fresh("newsletter"), BOB) == ([("ham", "model=user")], [])
        assert outcome(fresh("spam"), BOB, ALICE) == ([("spam", "model=site")], ["YES"])
        assert outcome(fresh("ham"), ALICE, BOB) == ([("ham", "model=site")], [])

        with site.filterd_down():
            assert outcome(forged.replace(b"Message-ID: <", b"Message-ID: <2"), ALICE) == ([], [])

        site.follow("exim", "The way back")
        assert outcome(fresh("spam"), ALICE) == ([], [])
