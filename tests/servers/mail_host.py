"""A make-believe mail host: a folder with its own /etc, /run and /var, which mail servers share.

Each server runs chrooted there, with its bundle mounted on /usr, in mount and process namespaces
of its own. So files from deploy/ work at the paths that they name, and the real host is untouched.
"""

import contextlib
import os
import shutil
import smtplib
import subprocess
import tempfile
from pathlib import Path

import psutil

from tests.servers import bundles, programs
from tests.servers.debian import Unavailable
from tests.servers.process import Server

DOMAIN = "example.org"
PEOPLE = ("alice", "bob", "carol")
ACCOUNTS = [
    *("postfix", "postdrop", "dovecot", "dovenull", "vmail", "filterd", "Debian-exim"),
    *("opensmtpd", "opensmtpq", "mail", "uucp", "nobody", "nogroup", *PEOPLE),
]
IDS = {"root": 0} | {name: 59000 + index for index, name in enumerate(ACCOUNTS)}

# The first process of the namespace stays a root shell: changing user would cancel the signal that
# ends it with its parent, and its end is what ends every other process in there.
_ENTER = """
set -e
root=$1 usr=$2
shift 2
mount --no-mtab --bind -o ro "$usr" "$root/usr"
mount --no-mtab -t proc proc "$root/proc"
for device in null zero random urandom; do
    mount --no-mtab --bind /dev/$device "$root/dev/$device"
done
umask 022
env -i PATH=/opt/bin:/usr/sbin:/usr/bin LANG=C.UTF-8 chroot "$root" "$@"
exit
"""
_NAMESPACES = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]


class MailHost:
    """A context manager, which removes the folder at its end."""

    def __init__(self):
        # Not pytest's folder, whose path is too long for a Unix socket.
        self.folder = Path(tempfile.mkdtemp(prefix="mail-host-"))
        self.root = self.folder / "root"
        for folder in ("", "usr", "proc", "dev", "etc", "opt/bin", "run", "var/log", "tmp"):
            self.make_folder(folder)
        self.path("tmp").chmod(0o1777)
        self.path("var/run").symlink_to("../run")
        for name in ("bin", "sbin", "lib", "lib64"):
            self.path(name).symlink_to(f"usr/{name}")
        for device in ("null", "zero", "random", "urandom"):
            self.write(f"dev/{device}", "")
        users = (f"{name}:x:{id}:{id}::/home/{name}:/bin/sh\n" for name, id in IDS.items())
        self.write("etc/passwd", "".join(users))
        self.write("etc/group", "".join(f"{name}:x:{id}:\n" for name, id in IDS.items()))
        self.write("etc/hosts", f"127.0.0.1 localhost mx.{DOMAIN} {os.uname().nodename}\n")
        self.write("etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n")
        self.write("etc/resolv.conf", "lookup file\n")  # OpenSMTPD's way to say the same
        self.write("etc/mailname", f"{DOMAIN}\n")
        self.write("etc/aliases", "sales: alice\n")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.folder)

    def path(self, inside) -> Path:
        return self.root / str(inside).lstrip("/")

    def make_folder(self, inside, owner="root", group=None, mode=0o755) -> Path:
        path = self.path(inside)
        if path != self.root and not path.parent.exists():
            self.make_folder(path.parent.relative_to(self.root))
        path.mkdir(exist_ok=True)
        if owner != "root" or group:
            os.chown(path, IDS[owner], IDS[group or owner])
        path.chmod(mode)
        return path

    def write(self, inside, text, mode=0o644):
        path = self.path(inside)
        if not path.parent.exists():
            self.make_folder(Path(inside).parent)
        path.write_text(text)
        path.chmod(mode)

    def append(self, inside, text):
        with self.path(inside).open("a") as file:
            file.write(text)


class HostedServer(Server):
    """A server on a MailHost. A subclass names its `bundle` and the `foreground` command."""

    bundle: str
    foreground: tuple[str, ...]

    def __init__(self, host: MailHost):
        self.host = host
        if os.geteuid() or subprocess.run([*_NAMESPACES, "true"], capture_output=True).returncode:
            raise Unavailable(
                f"{self.bundle} needs several user ids and its own namespaces; "
                "run the tests as root, or under unshare --map-auto --map-root-user"
            )
        self.files = bundles.root(self.bundle)
        for name in ("services", "protocols"):
            host.write(f"etc/{name}", (self.files / "etc" / name).read_text())
        for name in ("vmail", *PEOPLE):
            host.make_folder(f"home/{name}", name)
        super().__init__(host.path(f"var/log/{self.bundle}.log"))

    def inside(self, *words) -> list:
        """The command line that runs a program of this server on its host."""
        enter = ["sh", "-c", _ENTER, "enter", self.host.root, self.files / "usr"]
        return [*_NAMESPACES, *enter, *map(str, words)]

    def run(self, *words) -> str:
        """The program's output, in which each character stands for one byte."""
        done = subprocess.run(
            self.inside(*words), input="", capture_output=True, encoding="latin-1"
        )
        assert done.returncode == 0, f"{words}: {done.stdout}{done.stderr}{self.log()[-2000:]}"
        return done.stdout

    def export(self, program) -> Path:
        """Make a program such as doveadm runnable from outside. Gives the folder for PATH."""
        folder = self.host.folder / "bin"
        folder.mkdir(exist_ok=True)
        programs.write_script(folder / program, self.inside(program))
        return folder

    def command(self):
        return self.inside(*self.foreground)

    def kill(self):
        """When this returns, every process of the server has ended."""
        if self.process is None:
            return
        if self.process.poll() is None and (first := psutil.Process(self.process.pid).children()):
            with contextlib.suppress(psutil.NoSuchProcess):
                first[0].kill()
            self.process.wait()
        super().kill()

    stop = kill  # unshare passes no signal on, and mail servers are built to survive this


class MailTransferAgent(HostedServer):
    def send(
        self,
        message: bytes,
        *recipients,
        sender="sender@outside.example",
        source="127.0.0.1",
        **options,
    ):
        """Send by SMTP. Gives the recipients that it refused. The options are smtplib's."""
        with smtplib.SMTP("127.0.0.1", self.port, "outside.example", 60, (source, 0)) as client:
            return client.sendmail(sender, recipients, message, **options)

    def _printed_message(self, *words) -> bytes:
        return self.run(*words).replace("\n", "\r\n").encode("latin-1")
