"""Real OpenSMTPD in front of filterd, over LMTP."""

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
    header,
    verdict,
)
from tests.servers.opensmtpd import OpenSMTPD

EXAMPLE = (PROJECT / "deploy/opensmtpd/smtpd.conf").read_text()


def straight_to_dovecot(host):
    return OpenSMTPD(host, EXAMPLE.replace("127.0.0.1:10025", "/run/dovecot/lmtp"))


def test_over_lmtp():
    with Site(straight_to_dovecot) as site:
        site.follow("opensmtpd", "Start in shadow mode")
        [action] = [line for line in site.on_free_ports(EXAMPLE).splitlines() if ' lmtp "' in line]
        assert action in site.host.path("etc/smtpd.conf").read_text().splitlines()
        site.follow("dovecot", "Set it up")
        site.disagree()

        issue = fresh("newsletter")
        site.mta.send(issue, ALICE)
        folder, copy = site.delivered(ALICE, issue)
        assert (folder, verdict(copy), header(copy, "X-Spam-Flag")) == ("INBOX", "spam", [])

        site.follow("opensmtpd", "Switch over")
        issue = fresh("newsletter")
        refused = site.mta.send(issue, "sales@example.org", "unknown@example.org", BOB)
        assert list(refused) == ["unknown@example.org"]
        for address, expected in (ALICE, ("Junk", "spam")), (BOB, ("INBOX", "ham")):
            folder, copy = site.delivered(address, issue)
            assert (folder, verdict(copy)) == expected

        awkward = fresh("ham") + AWKWARD
        with site.filterd_down():
            site.mta.send(awkward, CAROL)
            wait_until(lambda: "result=TempFail" in site.mta.log())
        site.mta.flush()
        _, copy = site.delivered(CAROL, awkward)
        assert copy.endswith(awkward)
        assert digest(copy) == digest(awkward)

        site.filterd.kill()
        site.follow("opensmtpd", "The way back")
        later = fresh("spam")
        site.mta.send(later, CAROL)
        assert header(site.delivered(CAROL, later)[1], "X-Filterd-Result") == []
