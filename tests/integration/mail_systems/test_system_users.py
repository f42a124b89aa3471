"""People who log in without a domain have one model under their login name and their address."""

from filterd.message.digest import digest
from tests.integration.mail_systems.mail_site import ALICE, Site, fresh, header
from tests.servers.opensmtpd import OpenSMTPD
from tests.servers.postfix import Postfix

SMTPD_CONF = """
table aliases file:/etc/aliases
listen on localhost
action "mailboxes" lmtp "/run/dovecot/lmtp" alias <aliases>
match from any for domain "example.org" action "mailboxes"
"""


def assert_a_move_teaches_the_model_that_delivery_uses(site):
    site.set_domains()
    site.follow("dovecot", "Set it up")
    first, second = fresh("newsletter"), fresh("newsletter")
    site.mta.send(first, ALICE)
    assert "model=site" in header(site.delivered("alice", first)[1], "X-Filterd-Result")[0]
    site.move("alice", first, "INBOX", "Junk")
    assert site.lessons(ALICE) == {digest(first): "spam"}
    site.mta.send(second, "sales@example.org")
    assert "model=user" in header(site.delivered("alice", second)[1], "X-Filterd-Result")[0]


def test_postfix():
    def make_postfix(host):
        return Postfix(
            host,
            mydestination="example.org",
            myorigin="example.org",
            virtual_mailbox_domains="",
            virtual_alias_maps="",
            alias_maps="inline:{sales=alice}",
        )

    with Site(make_postfix, system_users=True) as site:
        site.mta.configure(mailbox_transport=site.on_free_ports("filterd:inet:127.0.0.1:10025"))
        site.follow("postfix", "Before Dovecot")
        assert_a_move_teaches_the_model_that_delivery_uses(site)


def test_opensmtpd():
    with Site(lambda host: OpenSMTPD(host, SMTPD_CONF), system_users=True) as site:
        site.follow("opensmtpd", "Start in shadow mode")
        assert_a_move_teaches_the_model_that_delivery_uses(site)
