"""Mail flows whatever happens to Redis, and no report is acknowledged that was not stored."""

import time
from contextlib import contextmanager

import pytest

from tests.daemon import Daemon, free_port, wait_until
from tests.mail import make_mail
from tests.servers.redis import Redis

SPAM = make_mail("spam")


@contextmanager
def dead(redis):
    redis.kill()
    yield
    redis.start()


@contextmanager
def read_only(redis):
    redis.cli("replicaof", "127.0.0.1", free_port())
    yield
    redis.cli("replicaof", "no", "one")


@contextmanager
def out_of_memory(redis):
    redis.cli("config", "set", "maxmemory", 1)
    yield
    redis.cli("config", "set", "maxmemory", 0)


@contextmanager
def loading(redis):
    redis.cli("debug", "populate", 100_000)
    redis.cli("save")
    redis.kill()
    slowly = ["--key-load-delay", 1000, "--loading-process-events-interval-bytes", 1024]
    slow = Redis(redis.folder, "--appendonly", "no", *slowly)
    slow.port, slow.ready = redis.port, lambda: "Loading RDB" in slow.log()
    with slow:
        yield
        assert "loading:1" in slow.cli("info", "persistence").split()
        slow.kill()
    redis.start()


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    durable = ["--appendonly", "yes", "--appendfsync", "always", "--enable-debug-command", "yes"]
    with Redis(tmp_path_factory.mktemp("redis"), *durable) as server:
        Daemon(tmp_path_factory.mktemp("teacher"), f'[store]\nurl = "{server.url}"').teach_site()
        yield server


@pytest.fixture
def daemon(tmp_path, mail, redis):
    return Daemon(tmp_path, f'{mail.listener}[store]\nurl = "{redis.url}"')


def report(daemon):
    message = make_mail("spam", subject=str(daemon.folder))
    return daemon.http("POST", "/v1/users/carol@example.org/feedback?label=spam", message)[0]


@pytest.mark.parametrize(
    ("fault", "stranger"),
    [
        (dead, "unscored; reason=store-unavailable"),
        (Redis.frozen, "unscored"),
        (loading, "unscored; reason=store-unavailable"),
        (read_only, "spam"),
        (out_of_memory, "spam"),
    ],
)
def test_mail_flows_and_filterd_recovers(daemon, mail, redis, fault, stranger):
    with daemon:
        assert mail.verdict_on(SPAM).startswith("spam")
        with fault(redis):
            started = time.monotonic()
            for number in range(20):
                assert mail.verdict_on(SPAM).startswith("spam")  # from the cached models
                assert mail.verdict_on(SPAM, f"new{number}@example.org").startswith(stranger)
            assert time.monotonic() - started < 20  # with no breaker, 80 seconds
            assert report(daemon) == 503
        wait_until(lambda: mail.verdict_on(SPAM, "bob@example.org").startswith("spam"))
        wait_until(lambda: report(daemon) == 200)
        assert daemon.metric("filterd_store_breaker_open") == 0
    assert daemon.run("check").returncode == 0


def test_it_starts_without_the_store(daemon, mail, redis):
    with dead(redis):
        daemon.start()
        verdict = mail.verdict_on(SPAM)
    try:
        assert verdict.startswith("unscored; reason=store-unavailable")
        wait_until(lambda: mail.verdict_on(SPAM).startswith("spam"))
    finally:
        daemon.stop()


def test_an_evicted_site_is_rebuilt(daemon, mail, redis):
    with daemon:
        before = mail.verdict_on(SPAM).partition("id=")[0]
        redis.cli("del", "filterd:site")
        wait_until(lambda: "model-rebuilt" in daemon.log())
        wait_until(lambda: mail.verdict_on(SPAM, "bob@example.org").startswith(before))
