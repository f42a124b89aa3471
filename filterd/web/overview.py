"""The state of the site model, and the figures of /metrics arranged for the console."""

import asyncio
from collections import defaultdict
from itertools import pairwise

from aiohttp import web
from prometheus_client.samples import Sample

from filterd import __version__, metrics
from filterd.config import Config, Listener
from filterd.errors import ConfigError, StoreError
from filterd.verdict import Label, Result
from filterd.web.exchange import CONFIG, ENGINE, answer

routes = web.RouteTableDef()


@routes.get("/v1/site")
async def site(request: web.Request) -> web.Response:
    summary = await request.app[ENGINE].site()
    thresholds = request.app[CONFIG].thresholds
    return answer({"hams": summary.hams, "spams": summary.spams, "thresholds": thresholds})


@routes.get("/v1/overview")
async def overview(request: web.Request) -> web.Response:
    """This answers with the store down too, which is when people look."""
    config, lessons, store_error = request.app[CONFIG], None, None
    try:
        summary = await request.app[ENGINE].site()
        lessons = {"hams": summary.hams, "spams": summary.spams}
    except (StoreError, ConfigError) as error:
        store_error = str(error)
    return answer(
        {
            "version": __version__,
            "workers": config.workers,
            "shadow": config.shadow,
            "thresholds": config.thresholds,
            "site": lessons,
            "store_error": store_error,
            **await asyncio.to_thread(_figures, config),
        }
    )


class _Scrape:
    def __init__(self) -> None:
        self._samples: defaultdict[str, list[Sample]] = defaultdict(list)
        for family in metrics.all_workers().collect():
            for sample in family.samples:
                self._samples[sample.name.removeprefix("filterd_")].append(sample)

    def total(self, name: str, **labels: str) -> int:
        return sum(self._values(name, labels))

    def bins(self, histogram: str, **labels: str) -> list[int]:
        running = sorted(self._values(f"{histogram}_bucket", labels))
        return [high - low for low, high in pairwise([0, *running])]

    def _values(self, name: str, labels: dict[str, str]) -> list[int]:
        samples = self._samples[name]
        return [int(sample.value) for sample in samples if labels.items() <= sample.labels.items()]


def _figures(config: Config) -> dict[str, object]:
    scrape = _Scrape()
    return {
        "listeners": [_listener(scrape, listener) for listener in config.listeners],
        "verdicts": {result: scrape.total("verdicts_total", verdict=result) for result in Result},
        "reported_verdicts": {
            label: {
                result: scrape.total("reported_verdicts_total", label=label, verdict=result)
                for result in metrics.SCORED
            }
            for label in Label
        },
        "scores": {
            "edges": metrics.LOG_ODDS_BUCKETS,
            "mail": {result: scrape.bins("log_odds", verdict=result) for result in metrics.SCORED},
            "reported": {label: scrape.bins("reported_log_odds", label=label) for label in Label},
        },
        "spool": {
            "reports": scrape.total("spool_reports"),
            "age_seconds": scrape.total("spool_age_seconds"),
        },
        "breaker_open": bool(scrape.total("store_breaker_open")),
    }


def _listener(scrape: _Scrape, listener: Listener) -> dict[str, object]:
    def by_outcome(name: str, outcomes: tuple[str, ...]) -> dict[str, int]:
        return {
            each: scrape.total(name, listener=listener.listen, outcome=each) for each in outcomes
        }

    return {
        "protocol": listener.protocol,
        "listen": listener.listen,
        "next_hop": listener.next_hop,
        "connections": scrape.total("connections", listener=listener.listen),
        "messages": by_outcome("messages_total", metrics.OUTCOMES),
        "next_hop_attempts": by_outcome("next_hop_attempts_total", metrics.NEXT_HOP_OUTCOMES),
    }
