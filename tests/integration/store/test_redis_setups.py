"""Redis as people run it: with passwords and TLS, under Sentinel, and as a Cluster."""

import asyncio
from contextlib import ExitStack, asynccontextmanager, suppress
from itertools import count

import pytest
import trustme

from filterd.config import Config, StoreSettings
from filterd.engine import open_engine
from filterd.errors import ConfigError, StoreError
from filterd.verdict import Label, Source
from tests.daemon import wait_until
from tests.mail import make_mail
from tests.servers.redis import FLAVOURS, ClusterNode, Redis, Sentinel

ALICE = "alice@example.org"
NEWS = make_mail("newsletter", 1)


def engine_at(url, prefix="filterd:"):
    return open_engine(Config(store=StoreSettings(url, prefix)))


async def assert_works(url):
    async with engine_at(url) as one, engine_at(url) as other:
        await one.learn(ALICE, NEWS, Label.SPAM, Source.HTTP)
        assert (await other.score(NEWS, [ALICE]))[0].personal
        assert await other.audit.check() == []


@pytest.fixture
def certificate(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = authority.issue_cert("127.0.0.1")
    server.private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    return tmp_path / "server.pem"


@pytest.mark.parametrize("flavour", FLAVOURS)
async def test_each_flavour(tmp_path, flavour):
    with Redis(tmp_path, flavour=flavour) as redis:
        await assert_works(redis.url)


async def test_an_acl_user_with_only_the_documented_rights(redis_server):
    rights = ["~filterd:*", "+@hash", "+eval", "+expire", "+scan", "+@connection"]
    redis_server.cli("acl", "setuser", "filterd", "on", ">p@ss/word", *rights)
    redis_server.cli("config", "set", "requirepass", "another")
    await assert_works(redis_server.url.replace("//", "//filterd:p%40ss%2Fword@"))
    async with engine_at(redis_server.url.replace("//", "//filterd:secret@")) as engine:
        with pytest.raises(StoreError, match="invalid username-password") as refusal:
            await engine.site()
    assert "secret" not in str(refusal.value)


async def test_a_unix_socket_with_a_password(tmp_path):
    with Redis(tmp_path, "--unixsocket", "r.sock", "--requirepass", "secret"):
        await assert_works(f"unix://:secret@{tmp_path}/r.sock?db=2")


async def test_tls_is_verified(tmp_path, certificate):
    with Redis(tmp_path / "redis", tls=(certificate, certificate)) as redis:
        await assert_works(f"{redis.url}?ssl_ca_certs={tmp_path}/ca.pem")
        async with engine_at(redis.url) as engine:
            with pytest.raises(StoreError, match="certificate verify failed"):
                await engine.site()


async def test_prefixes_keep_sites_apart(redis_server):
    await assert_works(redis_server.url)
    async with engine_at(redis_server.url, "other:") as engine:
        assert await engine.site() == (0, 0)
        assert [name async for name in engine.accounts.names()] == []


@pytest.mark.parametrize(
    "url",
    ["redis://:secret@127.0.0.1:port", "redis+sentinel://127.0.0.1:1", "redis://127.0.0.1?x=1"],
)
async def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(ConfigError, match="not a Redis URL") as refusal:
        async with engine_at(url):
            pass
    assert "secret" not in str(refusal.value)


async def test_settings_that_could_lose_lessons_are_named(redis_server):
    async with engine_at(redis_server.url) as engine:
        redis_server.cli("config", "set", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
        persistence, eviction = await engine.records.warnings()
        assert "appendonly yes" in persistence and "noeviction" in eviction
        redis_server.cli("config", "set", "appendonly", "yes", "maxmemory-policy", "noeviction")
        assert await engine.records.warnings() == []


@asynccontextmanager
async def under_load(url):
    """Reports and mail on two workers. Gives a way to wait until more reports are acknowledged."""
    acknowledged, numbers = set(), count()

    async def work(engine):
        for number in numbers:
            user, message = f"user{number % 40}@example.org", make_mail("newsletter", number)
            await engine.score_in_transit(message, [user, ALICE])
            with suppress(StoreError):
                learned = await engine.learn(user, message, Label.SPAM, Source.HTTP)
                acknowledged.add(learned.digest)
            await asyncio.sleep(0.01)

    async def more_reports():
        wanted = len(acknowledged) + 40
        await asyncio.to_thread(wait_until, lambda: len(acknowledged) >= wanted)
        return acknowledged

    async with engine_at(url) as one, engine_at(url) as other, asyncio.TaskGroup() as group:
        tasks = [group.create_task(work(engine)) for engine in (one, other)]
        yield more_reports
        for task in tasks:
            task.cancel()


async def stored_digests(url):
    async with engine_at(url) as engine:
        assert await engine.audit.check() == []
        return {
            lesson.digest
            async for user in engine.accounts.names()
            for lesson in await engine.accounts.lessons(user)
        }


async def test_a_sentinel_failover_under_load(tmp_path):
    with (
        Redis(tmp_path / "a", "--repl-diskless-sync-delay", 0) as primary,
        Redis(tmp_path / "b", "--replicaof", "127.0.0.1", primary.port) as replica,
    ):
        # Twice: a replica that has its first copy can wait a second more for the stream of writes.
        for value in "first", "second":
            primary.cli("set", "probe", value)
            wait_until(lambda value=value: replica.cli("get", "probe") == value)
        with Sentinel(tmp_path / "s", primary) as sentinel:
            wait_until(lambda: str(replica.port) in sentinel.cli("sentinel", "replicas", "filterd"))
            url = f"redis+sentinel://127.0.0.1:{sentinel.port}/filterd/1"
            async with under_load(url) as more_reports:
                await more_reports()
                primary.kill()
                acknowledged = await more_reports()
            # Replication is asynchronous: each worker's last report may have gone with the primary.
            assert len(acknowledged - await stored_digests(url)) <= 2


async def test_a_cluster_resharding_under_load(tmp_path):
    with ExitStack() as servers:
        nodes = [servers.enter_context(ClusterNode(tmp_path / name)) for name in "abc"]
        nodes[0].cli("--cluster", "create", *(node.address for node in nodes), "--cluster-yes")
        wait_until(lambda: all("state:ok" in node.cli("cluster", "info") for node in nodes))
        url = f"redis+cluster://{nodes[0].address},{nodes[1].address}"
        async with under_load(url) as more_reports:
            await more_reports()
            giver = next(node for node in nodes if "filterd:site" in node.cli("keys", "*"))
            taker = next(node for node in nodes if node is not giver)
            move = ["--cluster-from", giver.cli("cluster", "myid"), "--cluster-slots", 5462]
            move += ["--cluster-to", taker.cli("cluster", "myid"), "--cluster-yes"]
            await asyncio.to_thread(taker.cli, "--cluster", "reshard", taker.address, *move)
            acknowledged = await more_reports()
        assert "filterd:site" in taker.cli("keys", "*")
        assert acknowledged <= await stored_digests(url)
