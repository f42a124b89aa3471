"""The container's files agree with each other and with filterd. No container is started."""

from ipaddress import ip_network
from pathlib import Path

import yaml

from filterd.config import load_config

DEPLOY = Path(__file__).parents[3] / "deploy"
FOLDER = DEPLOY / "container"
COMPOSE = yaml.safe_load((FOLDER / "compose.yaml").read_text())
SERVICES = COMPOSE["services"]


def entries(key):
    return [entry for service in SERVICES.values() for entry in service.get(key, [])]


def test_ports_are_published_on_loopback_only():
    assert {port.split(":")[0] for port in entries("ports")} == {"127.0.0.1"}


def test_mounted_files_exist():
    sources = {volume.split(":")[0] for volume in entries("volumes")} - COMPOSE["volumes"].keys()
    assert sources
    assert [source for source in sources if not (FOLDER / source).exists()] == []


def test_filterd_listens_on_the_published_ports_and_trusts_only_the_gateway():
    config = load_config(FOLDER / "filterd.toml")
    listening = {each.endpoint.port for each in (config.http, *config.listeners)}
    assert listening == {int(port.split(":")[2]) for port in SERVICES["filterd"]["ports"]}
    [network] = COMPOSE["networks"]["default"]["ipam"]["config"]
    assert config.networks == [ip_network(network["gateway"])]


def test_redis_is_reached_only_through_the_socket_in_its_volume():
    redis, url = SERVICES["redis"], load_config(FOLDER / "filterd.toml").store_url
    assert (redis["network_mode"], redis["volumes"]) == ("none", ["redis:/data"])
    assert "redis:/run/redis:ro" in SERVICES["filterd"]["volumes"]
    assert f"--unixsocket {url.replace('unix:///run/redis', '/data')} " in redis["command"]


def test_prometheus_differs_from_the_plain_set_up_only_in_its_target():
    plain = (DEPLOY / "prometheus/prometheus.yml").read_text().replace("127.0.0.1", "filterd")
    assert yaml.safe_load((FOLDER / "prometheus.yml").read_text()) == yaml.safe_load(plain)


def test_grafana_looks_where_the_dashboard_is_mounted():
    provisioning = DEPLOY / "grafana/provisioning/dashboards/filterd.yml"
    [provider] = yaml.safe_load(provisioning.read_text())["providers"]
    assert f"../grafana/dashboards:{provider['options']['path']}:ro" in entries("volumes")
