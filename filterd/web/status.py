"""Routes that say how filterd is: the health checks and the metrics."""

import asyncio

from aiohttp import hdrs, web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from filterd import metrics
from filterd.web.exchange import ENGINE, answer

PUBLIC = ("/healthz", "/readyz", "/metrics")

routes = web.RouteTableDef()


@routes.get("/healthz")
async def healthz(request: web.Request) -> web.Response:
    """A worker answers, so mail flows, though perhaps unscored."""
    return answer({"status": "alive"})


@routes.get("/readyz")
async def readyz(request: web.Request) -> web.Response:
    """The store answers too, so mail is scored and reports are kept."""
    await request.app[ENGINE].site()
    return answer({"status": "ready"})


@routes.get("/metrics")
async def scrape(request: web.Request) -> web.Response:
    text = await asyncio.to_thread(generate_latest, metrics.all_workers())
    return web.Response(body=text, headers={hdrs.CONTENT_TYPE: CONTENT_TYPE_PLAIN_0_0_4})
