"""Failovers in which the old primary stays connected, or which are Redis Cluster's own."""

import asyncio
import time
from contextlib import ExitStack

from filterd.config import Config, StoreSettings
from filterd.engine import open_engine
from filterd.errors import StoreError
from filterd.verdict import Label, Source
from tests.daemon import wait_until
from tests.mail import make_mail
from tests.servers.redis import ClusterNode, Redis, Sentinel

SYNC_AT_ONCE = "--repl-diskless-sync-delay", 0


async def report_together(engine, number):
    """Ten reports at once, so that the worker uses several connections."""
    message = make_mail("spam", number)
    reports = (engine.learn(f"user{n}", message, Label.SPAM, Source.HTTP) for n in range(10))
    for outcome in await asyncio.gather(*reports, return_exceptions=True):
        if isinstance(outcome, Exception):
            raise outcome


async def wait_for_recovery(engine):
    deadline = time.monotonic() + 60
    while True:
        try:
            return await engine.learn("user0", make_mail("ham"), Label.HAM, Source.HTTP)
        except StoreError:
            assert time.monotonic() < deadline
            await asyncio.sleep(0.2)


def has_replicated(primary):
    facts = dict(line.split(":", 1) for line in primary.cli("info", "replication").split()[2:])
    return f"state=online,offset={facts['master_repl_offset']}," in facts.get("slave0", "")


async def test_every_connection_leaves_a_frozen_primary(tmp_path):
    with (
        Redis(tmp_path / "a", *SYNC_AT_ONCE) as primary,
        Redis(tmp_path / "b", "--replicaof", "127.0.0.1", primary.port) as replica,
    ):
        wait_until(lambda: "state=online" in primary.cli("info", "replication"))
        with Sentinel(tmp_path / "s", primary) as sentinel:
            wait_until(lambda: str(replica.port) in sentinel.cli("sentinel", "replicas", "filterd"))
            url = f"redis+sentinel://127.0.0.1:{sentinel.port}/filterd"
            async with open_engine(Config(store=StoreSettings(url))) as engine:
                await report_together(engine, 0)
                wait_until(lambda: has_replicated(primary))
                with primary.frozen():
                    await wait_for_recovery(engine)
                    await report_together(engine, 1)
                    assert await engine.site() == (1, 20)


async def test_a_cluster_promotes_the_replica_of_the_site(tmp_path):
    with ExitStack() as servers:
        settings = "--cluster-node-timeout", 2000, *SYNC_AT_ONCE
        nodes = [servers.enter_context(ClusterNode(tmp_path / n, *settings)) for n in "abcdef"]
        addresses = [node.address for node in nodes]
        nodes[0].cli("--cluster", "create", *addresses, "--cluster-replicas", 1, "--cluster-yes")
        wait_until(lambda: all("state:ok" in node.cli("cluster", "info") for node in nodes))
        url = f"redis+cluster://{addresses[0]},{addresses[1]}"
        async with open_engine(Config(store=StoreSettings(url))) as engine:
            await report_together(engine, 0)
            primary = next(node for node in nodes[:3] if "filterd:site" in node.cli("keys", "*"))
            wait_until(lambda: has_replicated(primary))
            primary.kill()
            await wait_for_recovery(engine)
            assert await engine.site() == (1, 10)
            assert await engine.audit.check() == []
