"""Routes that find a user, and show or change what is held about them."""

import asyncio
import heapq
import re
from time import monotonic

import msgspec
from aiohttp import web

from filterd.address import canonical
from filterd.config import Thresholds
from filterd.engine.naming import stored_name
from filterd.errors import InputError
from filterd.logs import log
from filterd.verdict import SITE
from filterd.web.exchange import CONFIG, ENGINE, Refusal, answer, model_of, query_limit, read_body

USER = "/v1/users/{address:[^/]+}"  # aiohttp's default pattern leaves out braces, which are atext
THRESHOLDS_BYTES = 1024
_SLICE_SECONDS = 0.002

routes = web.RouteTableDef()


@routes.get("/v1/users")
async def search(request: web.Request) -> web.Response:
    limit, wanted = query_limit(request, default=50), request.query.get("q", "").strip()
    engine = request.app[ENGINE]
    part, meant = wanted.lower(), engine.directory.model_for(wanted)
    found, rest_at = [], monotonic() + _SLICE_SECONDS
    async for name in engine.accounts.names():
        if part in name or name == meant:
            found.append(name)
        # A message takes many turns of the loop, so giving up one turn at a time is not enough.
        if monotonic() > rest_at:
            await asyncio.sleep(_SLICE_SECONDS)
            rest_at = monotonic() + _SLICE_SECONDS
    return answer({"total": len(found), "users": heapq.nsmallest(limit, found)})


@routes.get(USER)
async def show(request: web.Request) -> web.Response:
    user = await _stored_name(request)
    if (account := await request.app[ENGINE].accounts.show(user)) is None:
        raise Refusal(404, f"nothing is held about {user}")
    return answer(account.as_json())


@routes.delete(USER)
async def erase(request: web.Request) -> web.Response:
    """Erasing follows no alias: with a catch-all, a slip of the hand would erase someone else."""
    user = canonical(request.match_info["address"])
    if user == SITE or not await request.app[ENGINE].accounts.erase(user):
        raise Refusal(404, f"nothing is held under the name {user!r}; erasing follows no alias")
    log("user-erased", user=user)
    return answer({"erased": user})


@routes.get(f"{USER}/export")
async def export(request: web.Request) -> web.Response:
    return answer(await request.app[ENGINE].accounts.export(await _stored_name(request)))


@routes.get(f"{USER}/lessons")
async def lessons(request: web.Request) -> web.Response:
    limit = query_limit(request, default=50)
    held = await request.app[ENGINE].accounts.lessons(await _stored_name(request))
    return answer({"total": len(held), "lessons": [lesson.as_json() for lesson in held[:limit]]})


@routes.delete(f"{USER}/lessons/{{digest}}")
async def undo(request: web.Request) -> web.Response:
    digest = request.match_info["digest"]
    if not re.fullmatch(r"[0-9a-fA-F]{64}", digest):
        raise InputError("a digest is 64 hex digits; take it from the list of lessons")
    user = await _stored_name(request)
    if not await request.app[ENGINE].accounts.forget(user, bytes.fromhex(digest)):
        raise Refusal(404, f"{user} has no such lesson")
    return answer({"outcome": "forgotten", "digest": digest.lower()})


@routes.put(f"{USER}/thresholds")
async def set_thresholds(request: web.Request) -> web.Response:
    site = msgspec.structs.asdict(request.app[CONFIG].thresholds)
    try:
        given = msgspec.json.decode(
            await read_body(request, THRESHOLDS_BYTES), type=dict[str, float]
        )
        thresholds = msgspec.convert(site | given, Thresholds)
    except msgspec.ValidationError as error:
        raise InputError(f"{error}; thresholds must be 0 < ham <= spam < 1") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f'{error}; send JSON like {{"ham": 0.5, "spam": 0.99}}') from None
    await request.app[ENGINE].accounts.set_thresholds(model_of(request), thresholds)
    return answer({"thresholds": thresholds})


@routes.delete(f"{USER}/thresholds")
async def clear_thresholds(request: web.Request) -> web.Response:
    await request.app[ENGINE].accounts.set_thresholds(model_of(request), None)
    return answer({"thresholds": None})


async def _stored_name(request: web.Request) -> str:
    return await stored_name(request.app[ENGINE], request.match_info["address"])
