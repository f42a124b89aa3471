"""OpenSMTPD, with virtual mailboxes."""

import re

from tests.servers.mail_host import DOMAIN, PEOPLE, MailTransferAgent
from tests.servers.process import free_port


class OpenSMTPD(MailTransferAgent):
    """Runs this smtpd.conf, but listens on loopback and drops its rules for relaying."""

    bundle = "opensmtpd"
    foreground = ("smtpd", "-d")

    def __init__(self, host, config):
        super().__init__(host)
        self.port = free_port()
        listen = f"listen on 127.0.0.1 port {self.port} hostname mx.{DOMAIN}"
        config = re.sub(r"(?m)^listen on .*", listen, config)
        host.write("etc/smtpd.conf", re.sub(r"(?m)^match .* for any .*", "", config))
        host.make_folder("var/lib/opensmtpd/empty")
        host.make_folder("var/spool/smtpd", mode=0o711)
        mailboxes = "".join(f"{name}@{DOMAIN} vmail\n" for name in PEOPLE)
        host.write("etc/virtuals", f"{mailboxes}sales@{DOMAIN} alice@{DOMAIN}\n")

    def flush(self):
        # smtpctl insists on the group that it would be set-group-ID to.
        self.run("chroot", "--userspec=root:opensmtpq", "/", "smtpctl", "schedule", "all")
