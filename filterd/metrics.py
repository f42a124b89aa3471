"""Every Prometheus series. No label holds anything unbounded, and each series starts at zero.

The daemon sets PROMETHEUS_MULTIPROC_DIR before this is imported, so workers' figures add up.
"""

import os
from itertools import product
from typing import TypeVar

from prometheus_client import REGISTRY, Counter, Gauge, Histogram
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from filterd.verdict import Label, Reason, Result, Source, Verdict

Metric = TypeVar("Metric", Counter, Gauge, Histogram)

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)
OUTCOMES = ("delivered", "deferred", "refused", "scored")
STAGES = ("receive", "score", "deliver", "learn")
NEXT_HOP_OUTCOMES = ("accepted", "deferred", "refused", "failed")
SCORED = (Result.HAM, Result.UNSURE, Result.SPAM)
# Evenly spaced, so that the console can draw a density. A trained site's scores reach about ±25.
LOG_ODDS_BUCKETS = tuple(range(-24, 25))


def _bound(metric: Metric, values: tuple[str, ...]) -> dict[str, Metric]:
    return {value: metric.labels(value) for value in values}


# The ways in. `listener` is a listener's `listen` setting.
_messages = Counter("filterd_messages", "Messages handled.", ["listener", "outcome"])
_connections = Gauge(
    "filterd_connections", "Open connections.", ["listener"], multiprocess_mode="livesum"
)
refused_connections = Counter(
    "filterd_refused_connections", "Connections that were untrusted or too many.", ["listener"]
)
_next_hop = Counter(
    "filterd_next_hop_attempts", "Attempts to reach or deliver to it.", ["listener", "outcome"]
)


class ListenerMetrics:
    def __init__(self, listener: str) -> None:
        self.messages = {name: _messages.labels(listener, name) for name in OUTCOMES}
        self.next_hop = {name: _next_hop.labels(listener, name) for name in NEXT_HOP_OUTCOMES}
        self.connections = _connections.labels(listener)
        self.refused_connections = refused_connections.labels(listener)


message_bytes = Histogram(
    "filterd_message_bytes", "Sizes of messages.", buckets=[1024 * 4**power for power in range(9)]
)
stage_seconds = _bound(
    Histogram("filterd_stage_seconds", "Time by stage.", ["stage"], buckets=_SECONDS), STAGES
)

# Verdicts on mail in transit, one for each recipient. Scoring by hand is not counted.
verdicts = _bound(Counter("filterd_verdicts", "Verdicts given.", ["verdict"]), tuple(Result))
unscored = _bound(Counter("filterd_unscored", "Unscored verdicts.", ["reason"]), tuple(Reason))
log_odds = _bound(
    Histogram("filterd_log_odds", "Scores of mail.", ["verdict"], buckets=LOG_ODDS_BUCKETS),
    SCORED,
)


def count_verdict(verdict: Verdict) -> None:
    verdicts[verdict.result].inc()
    if verdict.reason:
        unscored[verdict.reason].inc()
    else:
        log_odds[verdict.result].observe(verdict.log_odds)


# Feedback.
_reports = Counter("filterd_reports", "Reports stored.", ["label", "source"])
reports = {key: _reports.labels(*key) for key in product((*Label, "forget"), Source)}
_corrections = Counter(
    "filterd_reported_verdicts", "Reports by the verdict before them.", ["label", "verdict"]
)
reported_verdicts = {key: _corrections.labels(*key) for key in product(Label, SCORED)}
_reported_log_odds = _bound(
    Histogram(
        "filterd_reported_log_odds", "Scores of reported mail.", ["label"], buckets=LOG_ODDS_BUCKETS
    ),
    tuple(Label),
)


def count_report(label: Label | None, source: Source, before: Verdict | None) -> None:
    """`before` is the verdict that the message had just before this report taught anything."""
    reports[label or "forget", source].inc()
    if label and before:
        reported_verdicts[label, before.result].inc()
        _reported_log_odds[label].observe(before.log_odds)


spool_reports = Gauge(
    "filterd_spool_reports", "Reports waiting in the spool.", multiprocess_mode="livemax"
)
spool_age = Gauge(
    "filterd_spool_age_seconds", "Age of the oldest waiting report.", multiprocess_mode="livemax"
)
site_lessons = _bound(
    Gauge("filterd_site_lessons", "Lessons in the site.", ["label"], multiprocess_mode="livemax"),
    tuple(Label),
)

# The store.
store_seconds = Histogram("filterd_store_seconds", "Time of calls to the store.", buckets=_SECONDS)
store_errors = Counter("filterd_store_errors", "Calls to the store that failed.")
breaker_open = Gauge(
    "filterd_store_breaker_open", "1 while mail bypasses the store.", multiprocess_mode="livemax"
)
rebuilds = Counter("filterd_model_rebuilds", "Damaged models rebuilt from their lessons.")
cache_lookups = _bound(
    Counter("filterd_cache_lookups", "Lookups of users' models.", ["result"]), ("hit", "miss")
)
cache_bytes = Gauge("filterd_cache_bytes", "Bytes of cached models.", multiprocess_mode="livesum")

build_info = Gauge("filterd_build_info", "The version.", ["version"], multiprocess_mode="livemax")


def all_workers() -> Collector:
    """The sum of every worker's figures; outside the daemon, those of this process."""
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        return MultiProcessCollector(None)  # type: ignore[no-untyped-call]
    return REGISTRY
