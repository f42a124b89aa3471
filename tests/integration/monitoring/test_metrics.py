"""What a real daemon with two workers exports."""

import re
import signal
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.daemon import Daemon, wait_until
from tests.mail import make_mail
from tests.servers.prometheus import promtool
from tests.traffic import Traffic

ROOT = Path(__file__).parents[3]


@pytest.fixture
def traffic():
    with Traffic() as traffic:
        yield traffic


@pytest.fixture
def daemon(tmp_path, traffic):
    with Daemon(tmp_path, f"workers = 2\n{traffic.settings}") as daemon:
        yield daemon


def scrape(daemon):
    return daemon.http("GET", "/metrics")[1].decode()


def series(text):
    families = text_string_to_metric_families(text)
    return {(one.name, *one.labels.items()) for family in families for one in family.samples}


def test_every_series_is_there_from_the_start_clean_and_documented(daemon, traffic):
    at_start = scrape(daemon)
    traffic.send(make_mail("ham"))
    daemon.http("POST", "/v1/users/alice@example.org/feedback?label=spam", make_mail("spam"))
    assert series(scrape(daemon)) == series(at_start)

    done = promtool("check", "metrics", input=at_start)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    exported = set(re.findall(r"^# TYPE (\w+)", at_start, re.MULTILINE))
    assert exported == set(
        re.findall(r"`(filterd_\w+)`", (ROOT / "docs/monitoring.md").read_text())
    )
    rules = (ROOT / "deploy/prometheus/filterd.rules.yml").read_text()
    assert set(re.findall(r"(?<!:)filterd_\w+", rules)) <= {name for name, *_ in series(at_start)}


def test_counts_add_up_across_workers_deaths_and_reloads(daemon, traffic):
    def delivered():
        return daemon.metric("filterd_messages_total", outcome="delivered")

    for total, worker in enumerate(daemon.workers(), 1):
        worker.suspend()  # so that the other one takes both the message and the scrape
        traffic.send(make_mail("ham"))
        assert delivered() == total
        worker.resume()

    old = set(daemon.workers())
    with traffic.connect() as client:
        wait_until(lambda: daemon.metric("filterd_connections") == 1)
        for worker in old:
            worker.kill()
        client.close()
    wait_until(lambda: len(set(daemon.workers()) - old) == 2)
    traffic.send(make_mail("ham"))
    assert delivered() == 3
    wait_until(lambda: daemon.metric("filterd_connections") == 0)

    old = set(daemon.workers())
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: not old & set(daemon.workers()))
    traffic.send(make_mail("ham"))
    assert delivered() == daemon.metric("filterd_verdicts_total") == 4
    assert daemon.metric("filterd_build_info") == 1

    daemon.stop()
    daemon.start()
    assert delivered() == 0
