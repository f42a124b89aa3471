"""The scrape config and the alert rules, under promtool."""

from pathlib import Path

import pytest
import yaml

from tests.servers.prometheus import promtool

ROOT = Path(__file__).parents[3]
FOLDER = ROOT / "deploy/prometheus"
GROUPS = yaml.safe_load((FOLDER / "filterd.rules.yml").read_text())["groups"]
ALERTS = [rule["alert"] for group in GROUPS for rule in group["rules"] if "alert" in rule]
CASES = yaml.safe_load((FOLDER / "filterd.rules.test.yml").read_text())["tests"]


def test_config_and_rules_are_valid():
    done = promtool("check", "config", FOLDER / "prometheus.yml")
    assert done.returncode == 0, done.stdout + done.stderr


def test_rules_pass_their_cases():
    done = promtool("test", "rules", FOLDER / "filterd.rules.test.yml")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("alert", ALERTS)
def test_alert_has_a_firing_case_a_quiet_case_and_advice(alert):
    checks = [check for case in CASES for check in case["alert_rule_test"]]
    assert {"exp_alerts" in check for check in checks if check["alertname"] == alert} == {
        True,
        False,
    }
    assert f"`{alert}`" in (ROOT / "docs/monitoring.md").read_text()
