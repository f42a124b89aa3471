"""Postfix as Debian ships it, with virtual mailboxes that it delivers to over LMTP."""

import json
import re

from tests.servers.mail_host import DOMAIN, PEOPLE, MailTransferAgent
from tests.servers.process import free_port

SETTINGS = f"""\
compatibility_level = 3.6
myhostname = mx.{DOMAIN}
mydestination =
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mynetworks = 127.0.0.0/8
maillog_file = /var/log/postfix.log
alias_maps =
recipient_delimiter = +
virtual_mailbox_domains = {DOMAIN}
virtual_mailbox_maps = inline:{{ {", ".join(f"{name}@{DOMAIN}=ok" for name in PEOPLE)} }}
virtual_alias_maps = inline:{{ sales@{DOMAIN}=alice@{DOMAIN} }}
virtual_transport = lmtp:unix:/run/dovecot/lmtp

# Nothing leaves the host, and nothing is looked up.
default_transport = discard:
smtp_dns_support_level = disabled
smtpd_peername_lookup = no

# Retry within a second or two, and never slow the sender down.
queue_run_delay = 1s
minimal_backoff_time = 1s
maximal_backoff_time = 2s
in_flow_delay = 0
"""


class Postfix(MailTransferAgent):
    """`Postfix(host, virtual_transport="lmtp:inet:127.0.0.1:2424")`: keywords go into main.cf."""

    bundle = "postfix"
    foreground = ("postfix", "start-fg")

    def __init__(self, host, **settings):
        super().__init__(host)
        self.port = free_port()
        for name in ("postfix-files", "postfix-script", "post-install"):
            text = (self.files / "etc/postfix" / name).read_text()
            host.write(f"etc/postfix/{name}", text, 0o755)
        stock = (self.files / "usr/share/postfix/master.cf.dist").read_text()
        services = re.sub(r"(?m)^smtp +inet", f"127.0.0.1:{self.port} inet", stock)
        host.write("etc/postfix/master.cf", services)
        host.write("etc/postfix/main.cf", SETTINGS)
        host.write("etc/postfix/dynamicmaps.cf", "")
        self.log_path.chmod(0o666)  # postsuper writes to it as the user postfix
        host.make_folder("var/spool/postfix")
        host.make_folder("var/lib/postfix", "postfix")
        self.run("postconf", "-F", "*/*/chroot=n")
        self.configure(**settings)

    def configure(self, **settings):
        """Change main.cf. A running Postfix needs a restart."""
        if settings:
            self.run("postconf", "-e", *(f"{name}={value}" for name, value in settings.items()))

    def queue(self) -> list[dict]:
        return [json.loads(line) for line in self.run("postqueue", "-j").splitlines()]

    def queued_message(self, queue_id) -> bytes:
        return self._printed_message("postcat", "-bhq", queue_id)

    def flush(self):
        self.run("postqueue", "-f")
