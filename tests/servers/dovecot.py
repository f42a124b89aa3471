"""Dovecot 2.3 or 2.4 as Debian ships it, with Maildirs."""

from imapclient import IMAPClient

from tests.servers.mail_host import DOMAIN, PEOPLE, HostedServer
from tests.servers.process import free_port

PASSWORD = "secret"

COMMON = """
protocols = imap lmtp
listen = 127.0.0.1
ssl = no
log_path = /var/log/dovecot{version}.log
recipient_delimiter = +
postmaster_address = postmaster@example.org
namespace inbox {{
  mailbox Roskakori {{
    special_use = \\Trash
  }}
}}
service imap-login {{
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = 0
  }}
}}
"""
SETTINGS = {
    "2.3": """
mail_location = maildir:~/Maildir
passdb {
  driver = passwd-file
  args = /etc/dovecot/users
}
userdb {
  driver = passwd-file
  args = /etc/dovecot/users
}
""",
    "2.4": """
mail_driver = maildir
mail_path = ~/Maildir
mail_inbox_path = ~/Maildir
protocol lmtp {
  auth_username_format = %{user | lower}
}
passdb passwd-file {
  passwd_file_path = /etc/dovecot/users
}
userdb passwd-file {
  passwd_file_path = /etc/dovecot/users
}
""",
}


class Dovecot(HostedServer):
    """It serves IMAP on `port`, and LMTP on the socket `lmtp_path`."""

    foreground = ("sh", "-c", "rm -f /run/dovecot/master.pid; exec dovecot -F")

    def __init__(self, host, version="2.3", system_users=False):
        self.bundle, self.version = f"dovecot{version}", version
        super().__init__(host)
        self.port = free_port()
        self.lmtp_path = host.path("run/dovecot/lmtp")
        stock = self.files / "usr/share/dovecot"
        for path in [stock / "dovecot.conf", *stock.glob("conf.d/[0-9]*.conf")]:
            if path.name not in ("10-ssl.conf", "10-auth.conf", "99-local.conf"):
                host.write(f"etc/dovecot/{path.relative_to(stock)}", path.read_text())
        local = COMMON.format(version=version, port=self.port) + SETTINGS[version]
        line = "{0}@{1}:{{PLAIN}}{2}:vmail:vmail::/var/vmail/{1}/{0}\n"
        if system_users:  # 2.3 only
            local += "auth_username_format = %Ln\n"
            line = "{0}:{{PLAIN}}{2}:{0}:{0}::/home/{0}\n"
        host.write("etc/dovecot/local.conf", local)
        host.write("etc/dovecot/users", "".join(line.format(p, DOMAIN, PASSWORD) for p in PEOPLE))
        host.make_folder("var/vmail", "vmail")
        host.make_folder("var/lib/dovecot")

    def login(self, address) -> IMAPClient:
        client = IMAPClient("127.0.0.1", self.port, ssl=False, timeout=120)
        client.login(address, PASSWORD)
        return client

    def mail(self, address, folder="INBOX") -> list[bytes]:
        """The messages in a folder, oldest first, as an IMAP client gets them."""
        with self.login(address) as client:
            client.select_folder(folder, readonly=True)
            fetched = client.fetch(client.search(), "BODY.PEEK[]")
            return [fetched[uid][b"BODY[]"] for uid in sorted(fetched)]
