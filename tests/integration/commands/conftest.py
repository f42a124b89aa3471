"""A site to run commands on, with each kind of store."""

import json
import sys
from typing import NamedTuple

import pytest

from filterd.cli import main
from tests.daemon import Daemon
from tests.mail import write_folder


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        [only] = self.lines
        return only


class Site(Daemon):
    """Calling it runs a command in this process, which is quicker than `run`."""

    def __init__(self, folder, settings, capsys):
        super().__init__(folder, settings)
        self.settings, self._capsys = settings, capsys

    def __call__(self, *arguments, status=0):
        argv = ["filterd", *map(str, arguments), "--config", str(self.config_path)]
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.setattr("sys.argv", argv)
            patch.setattr("sys.stdout", sys.stdout)
            main()
        done = Done(ended.value.code, *self._capsys.readouterr())
        assert done.status == status, done
        return done

    def add_settings(self, settings):
        self.configure(f"{self.settings}\n{settings}")

    def mail(self, topic, count, first=0):
        return write_folder(self.folder / f"{topic}-{first}-{count}", topic, count, first)

    def teach(self):
        """A small site with two people who disagree about a newsletter."""
        self("learn", "--spam", "--site", self.mail("spam", 30))
        self("learn", "--ham", "--site", self.mail("ham", 30))
        self("learn", "--spam", "--user", "alice@example.org", self.mail("newsletter", 3))
        self("learn", "--ham", "--user", "bob@example.org", self.mail("newsletter", 3))
        return self

    def log_odds(self, user=None):
        """Of the newsletter's next issue."""
        whose = ["--user", user] if user else []
        return self("score", "--json", *whose, self.mail("newsletter", 1, 50)).json["log_odds"]

    def lessons(self):
        """Each user's hams and spams."""
        accounts = self("user", "list", "--json").lines
        return {account["name"]: (account["hams"], account["spams"]) for account in accounts}


@pytest.fixture
def make_site(request, tmp_path, capsys):
    def make(store="sqlite", name="site"):
        url = request.getfixturevalue("redis_server").url if store == "redis" else None
        settings = f'[store]\nurl = "{url}"\nprefix = "{name}:"' if url else ""
        return Site(tmp_path / name, settings, capsys)

    return make


@pytest.fixture(params=["sqlite", "redis"])
def site(request, make_site):
    return make_site(request.param)
