"""People who keep reporting mail, and who remember which reports were acknowledged."""

import random
import threading
import time
from contextlib import suppress
from http.client import HTTPException
from itertools import count

from filterd.config import load_config
from filterd.engine import open_engine
from filterd.message.digest import digest
from tests.mail import make_mail

PEOPLE = [f"reporter{number}@example.org" for number in range(8)]
_MOST_WAITING = 100  # or on a busy host the spool would take longer to drain than the run


class Reporters:
    """Within its block, two threads report over HTTP and one through the spool."""

    def __init__(self, daemon, seed):
        self.acknowledged = self.refused = 0
        self._daemon, self._seed = daemon, seed
        self._allowed = {}  # (person, digest): the labels that the store may hold, or "forget"
        self._numbers = count(1_000_000)
        self._stop, self._counting = threading.Event(), threading.Lock()
        self._threads = [
            threading.Thread(target=self._keep_reporting, args=(index, send))
            for index, send in enumerate([self._over_http, self._over_http, self._through_spool])
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def waiting(self):
        return len(list((self._daemon.state_dir / "spool/new").iterdir()))

    async def missing(self):
        """How many acknowledged reports the store does not reflect."""
        async with open_engine(load_config(self._daemon.config_path)) as engine:
            stored = {
                (person, lesson.digest): lesson.label
                for person in PEOPLE
                for lesson in await engine.accounts.lessons(person)
            }
        return sum(stored.get(key, "forget") not in fine for key, fine in self._allowed.items())

    def _keep_reporting(self, index, send):
        chance = random.Random(f"{self._seed} {index}")
        while not self._stop.wait(chance.uniform(0, 0.1)):
            if send == self._through_spool and self.waiting() > _MOST_WAITING:
                continue
            person, (right, wrong) = chance.choice(PEOPLE), chance.sample(["spam", "ham"], 2)
            message = make_mail(right, next(self._numbers))
            key = person, digest(message)
            undo = "forget" if send == self._over_http else wrong
            for label in chance.choice([[right], [right], [wrong, right], [right, undo]]):
                stored = send(person, label, message)
                # A report that was not acknowledged may or may not have been stored.
                earlier = set() if stored else self._allowed.get(key, {"forget"})
                self._allowed[key] = earlier | {label}
                with self._counting:
                    self.acknowledged += stored
                    self.refused += not stored

    def _over_http(self, person, label, message):
        with suppress(OSError, HTTPException):
            path = f"/v1/users/{person}/feedback?label={label}"
            return self._daemon.http("POST", path, message)[0] == 200
        return False

    def _through_spool(self, person, label, message):
        spool, name = self._daemon.state_dir / "spool", str(time.time_ns())
        (spool / "tmp" / name).write_bytes(f"{label} {person}\n".encode() + message)
        (spool / "tmp" / name).rename(spool / "new" / name)
        return True
