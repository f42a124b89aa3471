"""`make run`: filterd on SQLite before a Maildir, and two people who disagree on a newsletter."""

import shutil
import smtplib
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Mailbox

from tests.mail import make_mail, write_folder

FOLDER = Path(".demo")
CONFIG = FOLDER / "filterd.toml"
FILTERD = Path(sys.executable).with_name("filterd")
OPINIONS = {"alice@example.org": "spam", "bob@example.org": "ham"}


def port_near(usual):
    """A mail host may be using the usual port."""
    for port in range(usual, usual + 1000, 10):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise SystemExit(f"No free port near {usual}.")


def teach(label, topic, count, *whom):
    folder = write_folder(FOLDER / "lessons" / topic, topic, count)
    command = [FILTERD, "learn", "--config", CONFIG, f"--{label}", *whom, folder]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def start_filterd(cleanup):
    daemon = subprocess.Popen([FILTERD, "serve", "--config", CONFIG], stderr=subprocess.PIPE)
    cleanup.enter_context(daemon)
    cleanup.callback(daemon.terminate)
    if b"event=ready" not in (line := daemon.stderr.readline()):
        raise SystemExit((line + daemon.stderr.read()).decode())
    return daemon


def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    smtp, hop, http = map(port_near, (10025, 10026, 9725))
    CONFIG.write_text(
        f'state_dir = "state"\n\n[[listener]]\nprotocol = "smtp"\nlisten = "127.0.0.1:{smtp}"\n'
        f'next_hop = "smtp://127.0.0.1:{hop}"\n\n[http]\nlisten = "127.0.0.1:{http}"\n'
    )
    with ExitStack() as cleanup:
        maildir = Mailbox(FOLDER / "Maildir")
        next_hop = Controller(maildir, "127.0.0.1", hop, server_hostname="demo", ready_timeout=30)
        next_hop.start()
        cleanup.callback(next_hop.stop)
        daemon = start_filterd(cleanup)

        print("Teaching the site 250 generated spams and 250 hams.")
        for label in "spam", "ham":
            teach(label, label, 250, "--site")
        for user, label in OPINIONS.items():
            print(f"{user} reports three issues of The Garden Weekly as {label}.")
            teach(label, "newsletter", 3, "--user", user)

        print("\nThe next issue is sent once, to both:\n")
        issue = FOLDER / "issue.eml"
        issue.write_bytes(make_mail("newsletter", 3))
        with smtplib.SMTP("127.0.0.1", smtp, "demo") as client:
            client.sendmail("weekly@garden.example", list(OPINIONS), issue.read_bytes())
        for copy in sorted(maildir.mailbox, key=lambda copy: copy["X-RcptTo"]):
            print(f"  {copy['X-RcptTo']:18} X-Filterd-Result: {copy['X-Filterd-Result']}")

        print(f"""
Send mail of your own in place of {issue}, and find it in {FOLDER}/Maildir/new:

  curl smtp://127.0.0.1:{smtp} --mail-from me@example.com --mail-rcpt alice@example.org -T {issue}

Ask why, or teach it:

  .venv/bin/filterd explain --config {CONFIG} --user alice@example.org {issue}
  .venv/bin/filterd learn --config {CONFIG} --ham --user alice@example.org {issue}

The console is at http://127.0.0.1:{http}/ and its token is in {FOLDER}/state/token.
filterd's log follows. Ctrl-C stops it.
""")
        for line in daemon.stderr:
            print(line.decode(), end="")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    with suppress(KeyboardInterrupt):
        main()
