"""A whole site on real servers, set up by running the commands in docs/ on the files in deploy/.

Three things differ from a real site. Fixed ports become free ones. filterd runs outside the host's
folder, on Redis. And this module plays `systemctl`, for which a reload is a restart.
"""

import contextlib
import functools
import itertools
import json
import os
import re
import shutil
import tempfile
from email import message_from_bytes
from pathlib import Path
from unittest import mock

from filterd.message import features
from filterd.message.digest import digest
from tests.daemon import Daemon, free_port, wait_until
from tests.mail import make_mail
from tests.servers.dovecot import Dovecot
from tests.servers.mail_host import MailHost
from tests.servers.redis import Redis

PROJECT = Path(__file__).resolve().parents[3]
ALICE, BOB, CAROL = "alice@example.org", "bob@example.org", "carol@example.org"

# Lines that a careless hop would fold, unstuff, quote or recode.
AWKWARD = b"x" * 5000 + b"\r\n.\r\n..\r\n.dot\r\nFrom here\r\ncaf\xe9\r\n"


class Site(contextlib.ExitStack):
    """Dovecot, a mail transfer agent and a taught site model. A guide starts filterd."""

    def __init__(self, make_mta, **dovecot):
        super().__init__()
        try:
            self.host = self.enter_context(MailHost())
            self.ports = {fixed: str(free_port()) for fixed in ("10025", "10026", "10783")}
            self.dovecot = self.enter_context(Dovecot(self.host, **dovecot))
            self.mta = self.enter_context(make_mta(self.host))
            self.redis = self.enter_context(taught_redis(self.host.folder / "redis"))
            self.filterd = Daemon(self.host.folder / "filterd")
            self.callback(self._stop_filterd)
            self._install_package()
        except BaseException:
            self.close()
            raise

    def _install_package(self):
        self.host.make_folder("etc/filterd")
        # The setgid bit stands in for the service's group, which filterd lacks here.
        state = self.host.make_folder("var/lib/filterd", group="filterd", mode=0o2750)
        self.filterd.state_dir.symlink_to(state)
        self.host.write("opt/bin/filterd", '#!/bin/sh\n[ "$1" = files ] && echo /opt\n', 0o755)
        deploy = shutil.copytree(PROJECT / "deploy", self.host.path("opt/deploy"))
        for path in deploy.rglob("*"):
            if path.is_file():
                path.write_text(self.on_free_ports(path.read_text()))

    def on_free_ports(self, text):
        return re.sub(rf"\b({'|'.join(self.ports)})\b", lambda port: self.ports[port[0]], text)

    def follow(self, guide, heading):
        """Run the first block of commands under a heading of a guide."""
        text = (PROJECT / "docs" / f"{guide}.md").read_text()
        block = re.search(rf"(?ms)^#+ {heading}\n.*?^```sh\n(.*?)^```", text)[1]
        server = self.dovecot if guide == "dovecot" else self.mta
        for step in re.split(r"(?m)^(systemctl .*)\n", self.on_free_ports(block)):
            if step.startswith("systemctl"):
                self._systemctl(*step.split()[1:], server)
            elif step:
                server.run("env", "EDITOR=true", "sh", "-ec", step)

    def _systemctl(self, verb, unit, server):
        if unit == "filterd":
            self._restart_filterd()
        else:
            assert unit[:4] == server.bundle[:4], f"no such unit in this guide: {unit}"
            getattr(server, "restart" if verb == "reload" else verb)()

    def _restart_filterd(self):
        self._stop_filterd()
        settings = self.host.path("etc/filterd/filterd.toml").read_text()
        settings = settings.replace("unix:///run", f"unix://{self.host.path('run')}")
        self.filterd.configure(f'{settings}\n[store]\nurl = "{self.redis.url}"')
        self.filterd.start()

    def _stop_filterd(self):
        if self.filterd.process and self.filterd.process.returncode is None:
            self.filterd.kill()

    def set_domains(self):
        """Uncomment the line that filterd.toml offers to sites with system users."""
        path = self.host.path("etc/filterd/filterd.toml")
        path.write_text(path.read_text().replace("# domains = ", "domains = "))
        self._restart_filterd()

    def command(self, *arguments, using):
        """Run a filterd command with one of the host's programs, such as doveadm, on the PATH."""
        server = self.dovecot if using == "doveadm" else self.mta
        with mock.patch.dict(os.environ, PATH=f"{server.export(using)}:{os.environ['PATH']}"):
            return self.filterd.run(*arguments)

    def report(self, address, label, *messages):
        for message in messages:
            path = f"/v1/users/{address}/feedback?label={label}"
            assert self.filterd.http("POST", path, message)[0] == 200

    def delivered(self, address, message):
        """Wait for a message to reach someone. Gives its folder, and the copy that is there."""
        wanted = message_from_bytes(message)["Message-ID"]

        def search():
            with self.dovecot.login(address) as client:
                for _, _, folder in client.list_folders():
                    client.select_folder(folder, readonly=True)
                    if uids := client.search(["HEADER", "Message-ID", wanted]):
                        [found] = client.fetch(uids, "BODY.PEEK[]").values()  # and only once
                        return folder, found[b"BODY[]"]
            return None

        try:
            return wait_until(search)
        except AssertionError as error:
            error.add_note(self.mta.log()[-3000:] + self.filterd.log()[-3000:])
            raise

    def move(self, address, message, source, destination):
        wanted = message_from_bytes(message)["Message-ID"]
        with self.dovecot.login(address) as client:
            if not client.folder_exists(destination):
                client.create_folder(destination)
            client.select_folder(source)
            [uid] = client.search(["HEADER", "Message-ID", wanted])
            client.move([uid], destination)

    def waiting_reports(self):
        return sorted((self.filterd.state_dir / "spool/new").iterdir())

    def lessons(self, address):
        """What someone has taught, as {digest: label}, once the spool is empty."""
        wait_until(lambda: not self.waiting_reports())
        status, body = self.filterd.http("GET", f"/v1/users/{address}/lessons?limit=1000")
        assert status == 200, body
        lessons = json.loads(body)["lessons"]
        return {bytes.fromhex(lesson["digest"]): lesson["label"] for lesson in lessons}

    def forget_everybody(self):
        wait_until(lambda: not self.waiting_reports())
        for address in ALICE, BOB, CAROL:
            assert self.filterd.http("DELETE", f"/v1/users/{address}")[0] in (200, 404)

    def disagree(self):
        """Alice reports three issues of the newsletter as spam, and Bob reports them as ham."""
        issues = [fresh("newsletter") for _ in range(3)]
        self.report(ALICE, "spam", *issues)
        self.report(BOB, "ham", *issues)

    @contextlib.contextmanager
    def filterd_down(self):
        self.filterd.stop()
        try:
            yield
        finally:
            self.filterd.start()


def taught_redis(folder):
    """A Redis, not yet started, that holds a site model."""
    redis = Redis(folder)
    (folder / "dump.rdb").write_bytes(_taught_dump())
    return redis


@functools.cache
def _taught_dump():
    with tempfile.TemporaryDirectory() as folder, Redis(folder) as redis:
        Daemon(folder, f'[store]\nurl = "{redis.url}"').teach_site(250)
        redis.cli("save")
        return (redis.folder / "dump.rdb").read_bytes()


_numbers = itertools.count()


def fresh(topic, **options):
    """A message that no other test has used."""
    return make_mail(topic, next(_numbers), **options)


def header(copy, name):
    """The values of all the fields of this name."""
    return message_from_bytes(copy).get_all(name, [])


def verdict(copy):
    [result] = header(copy, "X-Filterd-Result")
    return result.partition(";")[0]


def body(message):
    return message.partition(b"\r\n\r\n")[2]


def assert_same_to_filterd(copy, scored):
    assert copy != scored
    assert digest(copy) == digest(scored)
    assert features.extract(copy).tolist() == features.extract(scored).tolist()
