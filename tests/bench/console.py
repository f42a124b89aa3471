"""Time a scrape and the console's calls on a store of many users, and how they delay mail.

python -m tests.bench.console [USERS]
"""

import asyncio
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles

from filterd.config import load_config
from filterd.engine import Report, open_engine
from filterd.verdict import Label, Source
from tests.daemon import Daemon
from tests.mail import make_mail
from tests.servers.redis import Redis
from tests.traffic import Traffic

REPEATS = 20
BUSY_USER, BUSY_LESSONS = "user0@example.org", 500
MESSAGE = make_mail("newsletter")
CALLS = {
    "no call": [],
    "scrape": [("GET", "/metrics")],
    "overview": [("GET", "/v1/overview")],
    "search": [("GET", "/v1/users?q=user")],
    "user": [("GET", f"/v1/users/{BUSY_USER}"), ("GET", f"/v1/users/{BUSY_USER}/lessons")],
    "message": [("POST", f"/v1/users/{BUSY_USER}/explain", MESSAGE)],
}


async def fill(config_path, users):
    async with open_engine(load_config(config_path)) as engine:
        for number in range(users):
            label = Label.SPAM if number % 2 else Label.HAM
            message = make_mail(label, number)
            await engine.learn(f"user{number}@example.org", message, label, Source.HTTP)
        reports = (Report(make_mail("ham", number), Label.HAM) for number in range(BUSY_LESSONS))
        await engine.learn_many(BUSY_USER, reports, Source.CLI)


def milliseconds(action, *arguments):
    started = time.perf_counter()
    action(*arguments)
    return 1000 * (time.perf_counter() - started)


def measure(daemon, client, calls):
    """The worker's CPU for the calls; then their times, and those of mail that flows meanwhile."""

    def call():
        for each in calls:
            assert daemon.http(*each)[0] == 200

    def repeat():
        times = []
        for _ in range(REPEATS):
            times.append(milliseconds(call))
            time.sleep(0.05)
        return times

    [worker] = daemon.workers()
    before = sum(worker.cpu_times()[:2])
    repeat()
    cpu = 1000 * (sum(worker.cpu_times()[:2]) - before) / REPEATS

    mail = []
    with ThreadPoolExecutor() as pool:
        calling = pool.submit(repeat)
        while not calling.done():
            mail.append(milliseconds(client.sendmail, "bob@example.net", [BUSY_USER], MESSAGE))
    return cpu, calling.result(), mail


def main(users=10_000):
    print(f"{'store':8}{'call':10}{'CPU ms':>8}{'median ms':>10}{'mail: median':>14}{'99th':>8}")
    with tempfile.TemporaryDirectory() as name, Redis(Path(name) / "redis") as redis:
        for store, setting in {"sqlite": "", "redis": f'url = "{redis.url}"'}.items():
            traffic = Traffic()
            daemon = Daemon(Path(name) / store, f"{traffic.settings}[store]\n{setting}")
            asyncio.run(fill(daemon.config_path, int(users)))
            with traffic, daemon, traffic.connect() as client:
                for page, calls in CALLS.items():
                    cpu, times, mail = measure(daemon, client, calls)
                    delay = f"{median(mail):14.1f}{quantiles(mail, n=100)[-1]:8.1f}"
                    print(f"{store:8}{page:10}{cpu:8.1f}{median(times):10.1f}{delay}")


if __name__ == "__main__":
    main(*sys.argv[1:])
