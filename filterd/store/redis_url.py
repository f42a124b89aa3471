"""From a store URL to a client for one Redis, a Sentinel group or a Cluster."""

from typing import Any
from urllib.parse import unquote, urlsplit

from redis.asyncio import Redis, RedisCluster, Sentinel
from redis.asyncio.cluster import ClusterNode
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from filterd.config import Endpoint

_NODE_SECONDS = 1  # before trying another Sentinel or Cluster node


def connect(url: str) -> Redis | RedisCluster:
    """Raises ValueError or TypeError for a bad URL. No connection is made until the first call."""
    parts = urlsplit(url)
    scheme, _, topology = parts.scheme.partition("+")
    # By default redis-py retries ten times, so a dead server takes seconds to fail.
    options: dict[str, Any] = {"retry": Retry(NoBackoff(), 0), "protocol": 2}
    if not topology:
        client = Redis.from_url(url, socket_timeout=None, **options)
        client.connection_pool.make_connection()  # type: ignore[no-untyped-call]  # tries the options
        return client

    credentials, at, hosts = parts.netloc.rpartition("@")
    nodes = [(node.host, node.port) for node in map(Endpoint.parse, hosts.split(","))]
    service, _, database = parts.path.strip("/").partition("/")
    options |= parse_url(f"{scheme}://{credentials}{at}/{database}?{parts.query}")
    options["ssl"] = bool(options.pop("connection_class", None))
    if topology == "cluster":
        startup_nodes = [ClusterNode(*node) for node in nodes]
        # A node that does not answer must fail by itself, for the client to look for its successor.
        options = {"socket_timeout": 4, "socket_connect_timeout": _NODE_SECONDS, **options}
        return RedisCluster(startup_nodes=startup_nodes, require_full_coverage=False, **options)

    if not service:
        raise ValueError("the service's name is missing after the hosts")
    for_sentinels = {
        "username": options.pop("sentinel_username", None),
        "password": options.pop("sentinel_password", None),
        "socket_timeout": _NODE_SECONDS,
        "socket_connect_timeout": _NODE_SECONDS,
        **{name: value for name, value in options.items() if name.startswith("ssl")},
    }
    sentinel = Sentinel(nodes, sentinel_kwargs=for_sentinels)
    master: Redis = sentinel.master_for(unquote(service), socket_timeout=None, **options)
    master.connection_pool.make_connection()  # type: ignore[no-untyped-call]  # tries the options
    return master
