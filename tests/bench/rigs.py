"""filterd and rspamd, each trained, each with one worker and a Redis of its own."""

import asyncio
import json
import random
import shutil
import time
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

from filterd.config import load_config
from filterd.engine import Report, open_engine
from filterd.verdict import SITE, Source
from tests.bench.clients import Http, Sink, Smtp, Spamd, flood
from tests.bench.meter import cpu_seconds
from tests.daemon import Daemon, free_port
from tests.servers.bundles import HOME
from tests.servers.mail_host import MailHost
from tests.servers.redis import Redis
from tests.servers.rspamd import Rspamd

SITE_LESSONS, USERS, REPORTS = 1000, 20, 50
_FIRST_SWEEP_SECONDS = 11
_KEPT_PATTERNS = HOME / "rspamd-patterns"  # which take it half a minute to compile


class Rig:
    processes: list

    async def cost(self, jobs, aftermath=0):
        """The CPU microseconds a job, with what is spent in so many seconds afterwards."""
        before = cpu_seconds(self.processes)
        answers = await flood(jobs)
        await asyncio.sleep(aftermath)
        spent = cpu_seconds(self.processes) - before
        self.verify(answers)
        return 1e6 * spent / len(answers)


class Filterd(Rig):
    """With the default settings, so it logs every message and keeps every metric."""

    def __init__(self, folder, sink_port):
        self.redis = Redis(folder / "redis")
        ports = {protocol: free_port() for protocol in ("smtp", "lmtp", "spamd")}
        settings = "".join(
            f'[[listener]]\nprotocol = "{protocol}"\nlisten = "127.0.0.1:{port}"\n'
            + (f'next_hop = "{protocol}://127.0.0.1:{sink_port}"\n' if protocol != "spamd" else "")
            for protocol, port in ports.items()
        )
        self.daemon = Daemon(folder, f'{settings}[store]\nurl = "{self.redis.url}"')
        self.config = load_config(self.daemon.config_path)
        self.smtp, self.lmtp = Smtp(ports["smtp"]), Smtp(ports["lmtp"], lmtp=True)
        self.smtp_once, self.spamd = Smtp(ports["smtp"], reuse=False), Spamd(ports["spamd"])
        self.users = [f"user{number}@example.org" for number in range(USERS)]

    @property
    def processes(self):
        return [self.daemon.process, self.redis.process]

    def start(self):
        self.daemon.start()
        self.started = time.monotonic()

    def engine(self):
        return open_engine(self.config)

    async def teach(self, samples_by_user):
        async with self.engine() as engine:
            for user, samples in samples_by_user.items():
                await engine.learn_many(user, [Report(*one) for one in samples], Source.CLI)

    async def wait_for_sweep(self):
        """It comes once after the start, and then only every six hours."""
        await asyncio.sleep(self.started + _FIRST_SWEEP_SECONDS - time.monotonic())

    def scans(self, samples, way="smtp", users=None):
        """Jobs that score each message for a user who is picked at random."""
        client = getattr(self, way)
        place = "/v1/users/{}/score" if way == "http" else "{}"
        return [
            (client, client.prepare(message, place.format(random.choice(users or self.users))))
            for message, _ in samples
        ]

    def reports(self, samples, users=None):
        path = "/v1/users/{}/feedback?label={}"
        return [
            (
                self.http,
                self.http.prepare(text, path.format(random.choice(users or self.users), label)),
            )
            for text, label in samples
        ]

    def verify(self, answers):
        for status, body in (answer for answer in answers if isinstance(answer, tuple)):
            assert status == 200, body
            assert b'"unchanged"' not in body
        for fault in "filterd_unscored_total", "filterd_model_rebuilds_total":
            assert not self.daemon.metric(fault), fault


@asynccontextmanager
async def filterd_rig(folder, samples, users=USERS, reports=REPORTS):
    async with AsyncExitStack() as stack:
        sink = await asyncio.get_running_loop().create_server(Sink, "127.0.0.1")
        stack.callback(sink.close)
        rig = Filterd(folder, sink.sockets[0].getsockname()[1])
        stack.enter_context(rig.redis)
        lessons = samples.to_teach(SITE_LESSONS + users * reports)
        own = {rig.users[at]: lessons[SITE_LESSONS + at :: users] for at in range(users)}
        await rig.teach({SITE: lessons[:SITE_LESSONS], **own})
        rig.start()
        stack.callback(rig.daemon.kill)
        rig.http = Http(rig.daemon.http_port, rig.daemon.token)
        for client in rig.smtp, rig.lmtp, rig.http:
            await stack.enter_async_context(aclosing(client))
        yield rig


class RspamdRig(Rig):
    """It has one model for everybody, which is its cheapest setting."""

    def __init__(self, redis, server):
        self.redis, self.processes = redis, [server.process, redis.process]
        self.scanner, self.controller = Http(server.port), Http(server.controller_port)

    def scans(self, samples):
        return [(self.scanner, self.scanner.prepare(text, "/checkv2")) for text, _ in samples]

    def reports(self, samples):
        # It would pass over a text that it has learned before, whatever the subject.
        if learned := self.redis.cli("keys", "learned_ids*").split():
            self.redis.cli("del", *learned)
        client = self.controller
        return [(client, client.prepare(text, f"/learn{label}")) for text, label in samples]

    def verify(self, answers):
        """It passes over some mail, such as that with too few words, but it must work on most."""
        worked = [
            answer.get("success") or any("BAYES" in name for name in answer.get("symbols", ()))
            for answer in (json.loads(body) for status, body in answers if status == 200)
        ]
        assert sum(worked) > len(answers) / 2, f"rspamd did no work: {answers[0]}"

    async def settle(self):
        """Wait until it has compiled its patterns."""
        before = -1
        while (now := cpu_seconds(self.processes)) > before + 0.02:
            before = now
            await asyncio.sleep(2)


@asynccontextmanager
async def rspamd_rig(folder, samples):
    with MailHost() as host, Redis(folder) as redis:
        server, patterns = Rspamd(host, redis), host.path("var/lib/rspamd")
        _copy_patterns(_KEPT_PATTERNS, patterns)
        with server:
            rig = RspamdRig(redis, server)
            await rig.cost(rig.reports(samples.training[: SITE_LESSONS + USERS * REPORTS]))
            await rig.settle()
            _copy_patterns(patterns, _KEPT_PATTERNS)
            async with aclosing(rig.scanner), aclosing(rig.controller):
                yield rig


def _copy_patterns(source, target):
    target.mkdir(exist_ok=True)
    for path in source.glob("*.hs.zst"):
        shutil.copy(path, target)
