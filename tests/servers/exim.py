"""Exim with Debian's configuration, for system users."""

from tests.servers.mail_host import DOMAIN, MailTransferAgent
from tests.servers.process import free_port

ANSWERS = """\
dc_eximconfig_configtype='local'
dc_other_hostnames='{domain}'
dc_local_interfaces='127.0.0.1.{port}'
dc_minimaldns='true'
dc_use_split_config='false'
dc_localdelivery='mail_spool'
CFILEMODE='644'
"""


class Exim(MailTransferAgent):
    """The daemon only queues, since delivering would need a set-user-ID program: call `flush`."""

    bundle = "exim"
    foreground = ("sh", "-c", "update-exim4.conf && exec exim4 -bdf -odq")

    def __init__(self, host):
        super().__init__(host)
        self.port = free_port()
        template = "etc/exim4/exim4.conf.template"
        host.write(template, (self.files / template).read_text())
        host.write(
            "etc/exim4/update-exim4.conf.conf", ANSWERS.format(domain=DOMAIN, port=self.port)
        )
        host.write("etc/exim4/exim4.conf.localmacros", "IGNORE_SMTP_LINE_LENGTH_LIMIT = yes\n")
        host.write("opt/bin/hostname", f"#!/bin/sh\necho mx.{DOMAIN}\n", 0o755)
        host.make_folder("var/lib/exim4")
        host.make_folder("var/mail", group="mail", mode=0o2775)
        for folder in ("var/spool/exim4", "var/log/exim4", "run/exim4"):
            host.make_folder(folder, "Debian-exim")

    def flush(self):
        """Try each queued message now, and return when that is done."""
        self.run("exim4", "-qff")

    def queue(self) -> list[str]:
        return [entry.split()[2] for entry in self.run("exim4", "-bp").split("\n\n") if entry]

    def queued_message(self, queue_id) -> bytes:
        return self._printed_message("exim4", "-Mvc", queue_id)

    def log(self):
        logs = [self.log_path, *self.host.path("var/log/exim4").iterdir()]
        return "".join(path.read_text(errors="replace") for path in logs)
