"""Sentinel and Cluster behind TLS and passwords, with only the rights that the manual lists."""

import re
from contextlib import ExitStack
from pathlib import Path

import pytest
import trustme

from filterd.config import Config, StoreSettings
from filterd.engine import open_engine
from filterd.errors import ConfigError, StoreError
from filterd.verdict import Label, Source
from tests.daemon import wait_until
from tests.mail import make_mail
from tests.servers.redis import ClusterNode, Redis, Sentinel

MANUAL = (Path(__file__).parents[3] / "docs/store.md").read_text()
RIGHTS = re.search(r"^user filterd on >PASSWORD (.*)", MANUAL, re.MULTILINE)[1].split()
CLUSTER_RIGHTS = re.findall(r"`(\+\S+)`", re.search(r"On a Cluster, the user[^.]*", MANUAL)[0])
USERS = [f"user{number}@example.org" for number in range(12)]
NEWS = make_mail("newsletter", 1)


def engine_at(url):
    return open_engine(Config(store=StoreSettings(url)))


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    """A certificate with its key, and the file of its authority."""
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "s.pem")
    return folder / "s.pem", folder / "ca.pem"


def with_tls(server, tls):
    server.tls = tls[0], tls[0]
    server.arguments += ["--tls-ca-cert-file", tls[1], "--tls-replication", "yes"]
    return server


@pytest.fixture(scope="module")
def sentinel_url(tmp_path_factory, tls):
    folder = tmp_path_factory.mktemp("sentinel")
    with with_tls(Redis(folder / "primary"), tls) as primary:
        primary.cli("acl", "setuser", "filterd", "on", ">secret/1", *RIGHTS)
        with with_tls(Sentinel(folder / "sentinel", primary), tls) as sentinel:
            sentinel.cli("acl", "setuser", "asker", "on", ">secret/2", "+sentinel|masters")
            sentinel.cli("acl", "setuser", "default", "off")
            yield (
                f"rediss+sentinel://filterd:secret%2F1@127.0.0.1:{sentinel.port}/filterd/3"
                f"?sentinel_username=asker&sentinel_password=secret%2F2&ssl_ca_certs={tls[1]}"
            )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, tls):
    folder = tmp_path_factory.mktemp("cluster")
    with ExitStack() as servers:
        nodes = [
            servers.enter_context(with_tls(ClusterNode(folder / name, "--tls-cluster", "yes"), tls))
            for name in "abc"
        ]
        nodes[0].cli("--cluster", "create", *(node.address for node in nodes), "--cluster-yes")
        wait_until(lambda: all("state:ok" in node.cli("cluster", "info") for node in nodes))
        for node in nodes:
            node.cli("acl", "setuser", "filterd", "on", ">secret/1", *RIGHTS, *CLUSTER_RIGHTS)
        yield nodes


@pytest.fixture
def cluster_url(cluster, tls):
    return f"rediss+cluster://filterd:secret%2F1@{cluster[0].address}?ssl_ca_certs={tls[1]}"


@pytest.fixture(params=["sentinel_url", "cluster_url"])
def url(request):
    return request.getfixturevalue(request.param)


async def test_every_kind_of_call_is_allowed(url):
    async with engine_at(url) as one, engine_at(url) as other:
        for user in USERS:
            await one.learn(user, NEWS, Label.SPAM, Source.HTTP)
        assert all(verdict.personal for verdict in await other.score(NEWS, USERS))
        assert await other.records.write("note", {"field": b"value"}, lifetime=60)
        assert await other.accounts.erase(USERS[0])
        assert {name async for name in other.accounts.names()} == set(USERS[1:])
        await other.audit.rebuild()
        assert await one.audit.check() == []
        [warning] = await one.records.warnings()
        assert "hides its settings" in warning


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("filterd:secret%2F1", "filterd:secret9", "invalid username-password"),
        ("ssl_ca_certs=.*", "", "certificate verify failed"),
    ],
)
async def test_a_refusal_names_its_cause_and_no_password(url, right, wrong, cause):
    async with engine_at(re.sub(right, wrong, url)) as engine:
        with pytest.raises(StoreError, match=cause) as refusal:
            await engine.site()
    assert "secret" not in str(refusal.value)


async def test_a_wrong_password_for_the_sentinels_is_not_shown(sentinel_url):
    async with engine_at(sentinel_url.replace("secret%2F2", "secret9")) as engine:
        with pytest.raises(StoreError, match="invalid username-password") as refusal:
            await engine.site()
    assert "secret" not in str(refusal.value)


async def test_an_unknown_option_is_refused_at_the_start(url):
    with pytest.raises(ConfigError, match="check its options"):
        async with engine_at(url + "&sentinel_pasword=typo"):
            pass


async def test_the_rights_suffice_while_a_slot_is_moving(cluster, cluster_url):
    """The client is then redirected, and has to send ASKING."""
    slot = cluster[0].cli("cluster", "keyslot", "filterd:moving")
    giver = next(node for node in cluster if node.cli("exists", "filterd:moving") == "0")
    taker = next(node for node in cluster if node is not giver)
    taker.cli("cluster", "setslot", slot, "importing", giver.cli("cluster", "myid"))
    giver.cli("cluster", "setslot", slot, "migrating", taker.cli("cluster", "myid"))
    async with engine_at(cluster_url) as engine:
        assert await engine.records.write("moving", {"field": b"value"})
        found = await engine.records.read(("moving", ["field"]), ("other", ["field"]))
    assert found == [[b"value"], [None]]


def test_the_user_cannot_disturb_other_clients(redis_server):
    redis_server.cli("acl", "setuser", "filterd", "on", *RIGHTS)
    for command in ("client", "pause", 1), ("client", "kill", "id", 1):
        assert "no permissions" in redis_server.cli("acl", "dryrun", "filterd", *command)
