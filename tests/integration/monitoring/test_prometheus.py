"""The shipped config, rules and dashboard on a real Prometheus that scrapes a loaded filterd."""

import json
import math
import re
from itertools import count
from pathlib import Path

import pytest

from tests.daemon import Daemon, wait_until
from tests.mail import make_mail
from tests.servers.prometheus import Prometheus
from tests.traffic import Traffic

DEPLOY = Path(__file__).parents[3] / "deploy"
DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/filterd.json").read_text())


@pytest.fixture
def daemon(tmp_path, redis_server):
    with Traffic() as traffic:
        settings = f'workers = 2\n{traffic.settings}[store]\nurl = "{redis_server.url}"'
        with Daemon(tmp_path / "filterd", settings) as daemon:
            daemon.teach_site(100)
            with traffic.flowing():
                yield daemon


@pytest.fixture
def prometheus(tmp_path, daemon):
    """Only the durations and the port differ from the shipped files."""
    config = (DEPLOY / "prometheus/prometheus.yml").read_text()
    config = config.replace("15s", "500ms").replace(":9725", f":{daemon.http_port}")
    (tmp_path / "prometheus.yml").write_text(config)
    rules = (DEPLOY / "prometheus/filterd.rules.yml").read_text()
    rules = re.sub(r"for: \d+m", "for: 1s", re.sub(r"\[\d+m\]", "[4s]", rules))
    (tmp_path / "filterd.rules.yml").write_text(rules)
    with Prometheus(tmp_path / "prometheus", tmp_path / "prometheus.yml") as prometheus:
        wait_until(lambda: prometheus.query("rate(filterd_verdicts_total[4s]) > 0"))
        yield prometheus


def test_every_panel_has_data(daemon, prometheus):
    numbers = count()

    def has_data(expression):
        path = "/v1/users/alice@example.org/feedback?label=spam"
        assert daemon.http("POST", path, make_mail("newsletter", next(numbers)))[0] == 200
        query = expression.replace("$instance", ".+").replace("$__rate_interval", "1m")
        return any(math.isfinite(float(row["value"][1])) for row in prometheus.query(query))

    panels = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
    waiting = {target["expr"] for panel in panels for target in panel["targets"]}
    assert len(waiting) >= len(panels) > 0

    def all_have_data():
        waiting.difference_update(list(filter(has_data, waiting)))
        return not waiting

    try:
        wait_until(all_have_data)
    finally:
        assert waiting == set()


def test_alerts_fire_while_redis_is_down_and_then_clear(daemon, prometheus, redis_server):
    expected = {"FilterdMailUnscored", "FilterdStoreFailing"}

    def firing():
        rows = prometheus.query('ALERTS{alertstate="firing"}')
        return {row["metric"]["alertname"] for row in rows} & expected

    assert not firing()
    redis_server.stop()
    wait_until(lambda: firing() == expected)
    assert [daemon.http("GET", path)[0] for path in ("/healthz", "/readyz")] == [200, 503]

    redis_server.start()
    wait_until(lambda: not firing() and prometheus.query("rate(filterd_log_odds_count[4s]) > 0"))
    assert daemon.http("GET", "/readyz")[0] == 200
