"""Postfix sends numbered mail through filterd while reports arrive and processes are killed.

As root: python -m tests.integration.faults.fault_run
"""

import argparse
import asyncio
import random
import re
import signal
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, fields

import psutil

from tests.daemon import Daemon, free_port, wait_until
from tests.integration.faults.reporters import Reporters
from tests.integration.faults.sink import Sink
from tests.mail import make_mail
from tests.servers.mail_host import MailHost
from tests.servers.postfix import Postfix
from tests.servers.redis import Redis

PLACEMENTS = ("lmtp", "smtp")
ALICE, BOB = "alice@example.org", "bob@example.org"
OTHERS = [f"user{number}@example.org" for number in range(20)]

_AWKWARD = b".\r\n..\r\n.dot\r\ncaf\xe9\r\n" + b"x" * 3000 + b"\r\n"
_ADDED_ON_THE_WAY = re.compile(
    rb"X-Filterd-Result: (\w+).*\nX-Spam-Flag: .*\nX-Spam-Status: .*\nReceived: .*\n(?:\t.*\n)*"
)


def numbered(number):
    """A newsletter, which Alice calls spam and Bob wants. One in fifty is too big for memory."""
    message = make_mail("newsletter", number, subject=f"Issue {number}")
    return message + _AWKWARD * (1 if number % 50 else 100)


def recipients_of(number):
    return [ALICE, BOB, *random.Random(number).sample(OTHERS, 1 + number % 3)]


@dataclass
class Tally:
    kills: dict = field(default_factory=dict)
    deliveries_due: int = 0
    lost: int = 0
    changed_or_misdirected: int = 0
    duplicates: int = 0
    unscored: int = 0
    messages_with_differing_verdicts: int = 0
    reports_acknowledged: int = 0
    reports_refused: int = 0
    lessons_missing: int = 0
    check_faults: str = ""
    bugs_logged: int = 0
    rebuilds: int = 0

    @property
    def passed(self):
        # The store loses no write here, so a rebuild would be covering up a fault of ours.
        harm = self.lost, self.changed_or_misdirected, self.lessons_missing, self.check_faults
        return not any([*harm, self.bugs_logged, self.rebuilds])

    def count_mail(self, messages, copies):
        due = {(number, to) for number in range(messages) for to in recipients_of(number)}
        arrived, verdicts = Counter(), defaultdict(set)
        for recipient, copy in copies:
            added, subject = _ADDED_ON_THE_WAY.match(copy), re.search(rb"Issue (\d+)", copy)
            number = int(subject[1]) if subject else None
            if added and (number, recipient) in due and copy[added.end() :] == numbered(number):
                arrived[number, recipient] += 1
                verdicts[number].add(added[1])
                self.unscored += added[1] == b"unscored"
            else:
                self.changed_or_misdirected += 1
        self.deliveries_due, self.lost = len(due), len(due - arrived.keys())
        self.duplicates = arrived.total() - len(arrived)
        self.messages_with_differing_verdicts = sum(
            len(each - {b"unscored"}) > 1 for each in verdicts.values()
        )


class Site(ExitStack):
    """Postfix, filterd with two workers, a store that syncs every write, and a next hop."""

    def start(self, placement, store):
        host, port = self.enter_context(MailHost()), free_port()
        self.servers, url = {}, f"sqlite://{host.folder}/filterd.db"
        if store == "redis":
            redis = Redis(host.folder / "redis", "--appendonly", "yes", "--appendfsync", "always")
            self.servers["redis"], url = self.enter_context(redis), redis.url
        self.sink = self.enter_context(Sink(host.folder / "sink", placement))
        self.daemon = Daemon(
            host.folder / "filterd",
            f'workers = 2\n[store]\nurl = "{url}"\n'
            f'[[listener]]\nprotocol = "{placement}"\nlisten = "127.0.0.1:{port}"\n'
            f'next_hop = "{placement}://127.0.0.1:{self.sink.port}"\n',
        )
        self.daemon.teach_site()
        self.servers |= {"daemon": self.enter_context(self.daemon), "next hop": self.sink}
        for number in range(-10, 0):
            for user, label in (ALICE, "spam"), (BOB, "ham"):
                path = f"/v1/users/{user}/feedback?label={label}"
                assert self.daemon.http("POST", path, numbered(number))[0] == 200
        route = {"virtual_transport": f"lmtp:inet:127.0.0.1:{port}"}
        if placement == "smtp":
            route = {"content_filter": f"smtp:[127.0.0.1]:{port}"}
        as_deployed = {
            f"{placement}_line_length_limit": 0,
            f"{placement}_send_xforward_command": "yes",
            "disable_mime_output_conversion": "yes",
        }
        self.postfix = self.enter_context(
            Postfix(host, virtual_mailbox_maps="static:ok", **route, **as_deployed)
        )

    def wait_for_a_delivery(self, batch):
        """Or for the batch to be sent, as all of it may have arrived already."""
        last = self.sink.last_delivery()
        wait_until(lambda: self.sink.last_delivery() != last or all(one.done() for one in batch))

    def queue_is_empty(self):
        self.postfix.flush()  # or a retry can sit in its incoming queue for minutes
        time.sleep(1)
        return not self.postfix.queue()

    def kill(self, victims, chance):
        """kill -9, and start them again after a while. A worker is the daemon's to replace."""
        if "worker" in victims:
            with suppress(psutil.NoSuchProcess):
                chance.choice(wait_until(self.daemon.workers)).kill()
        down = [self.servers[victim] for victim in victims if victim != "worker"]
        for server in down:
            server.kill()
        for server in down:
            time.sleep(chance.uniform(0, 0.5))
            server.start()


def plan(names, kills, chance):
    """Each round's victims."""
    rounds = [[names[index % len(names)]] for index in range(kills)]
    chance.shuffle(rounds)
    for victims in rounds[4::5]:  # now and then, two at once
        victims.append(chance.choice([other for other in names if other not in victims]))
    return rounds


def run(placement, messages, kills, seed, store="redis", reloads=False):
    chance, tally, killed = random.Random(seed), Tally(), Counter()
    with Site() as site, ThreadPoolExecutor(4) as senders:
        site.start(placement, store)
        with Reporters(site.daemon, seed) as reporters:
            for index, victims in enumerate(plan(["worker", *site.servers], kills, chance)):
                batch = [
                    senders.submit(site.postfix.send, numbered(number), *recipients_of(number))
                    for number in range(index, messages, kills)
                ]
                if reloads and index % 3 == 2:  # so that some kills come during a reload
                    site.daemon.process.send_signal(signal.SIGHUP)
                site.wait_for_a_delivery(batch)
                site.kill(victims, chance)
                killed.update(victims)
                assert not any(sent.result() for sent in batch), "Postfix refused a recipient"
        wait_until(site.queue_is_empty, 60 + messages / 5)
        wait_until(lambda: not reporters.waiting())

        tally.kills = dict(sorted(killed.items()))
        tally.count_mail(messages, site.sink.copies())
        tally.reports_acknowledged = reporters.acknowledged
        tally.reports_refused = reporters.refused
        tally.lessons_missing = asyncio.run(reporters.missing())
        if (check := site.daemon.run("check")).returncode:
            tally.check_faults = check.stdout + check.stderr or f"status {check.returncode}"
        bugs = [line for line in site.daemon.log().splitlines() if "Traceback" in line]
        print(*bugs[:5], sep="\n", file=sys.stderr)
        tally.bugs_logged, tally.rebuilds = len(bugs), site.daemon.log().count("model-rebuilt")
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=5000)
    parser.add_argument("--kills", type=int, default=100, help="rounds of killing")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--placement", choices=PLACEMENTS, help="default: both")
    parser.add_argument("--store", choices=["redis", "sqlite"], default="redis")
    parser.add_argument("--reloads", action="store_true", help="SIGHUP in every third round")
    options, passed = parser.parse_args(), True
    for placement in [options.placement] if options.placement else PLACEMENTS:
        started = time.monotonic()
        tally = run(
            placement, options.messages, options.kills, options.seed, options.store, options.reloads
        )
        passed &= tally.passed
        outcome = "passed" if tally.passed else "FAILED"
        print(f"{placement}: {outcome} in {time.monotonic() - started:.0f} s")
        for each in fields(tally):
            print(f"  {each.name.replace('_', ' '):34}{getattr(tally, each.name)}", flush=True)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
