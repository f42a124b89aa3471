"""Routes whose body is a raw message: score it, explain it or learn from it."""

from aiohttp import web

from filterd.errors import InputError
from filterd.logs import log
from filterd.message.features import PREFIX_BYTES
from filterd.message.mime import decode
from filterd.verdict import Label, Source
from filterd.web.exchange import (
    CONFIG,
    ENGINE,
    answer,
    model_of,
    query_choice,
    query_limit,
    read_body,
)
from filterd.web.users import USER

LABELS = {"spam": Label.SPAM, "ham": Label.HAM, "forget": None}

routes = web.RouteTableDef()


@routes.post(f"{USER}/score")
@routes.post("/v1/site/score")
async def score(request: web.Request) -> web.Response:
    user = model_of(request)
    [verdict] = await request.app[ENGINE].score(await _message(request, PREFIX_BYTES), [user])
    return answer(verdict.as_json())


@routes.post(f"{USER}/explain")
@routes.post("/v1/site/explain")
async def explain(request: web.Request) -> web.Response:
    user, limit = model_of(request), query_limit(request, default=20)
    message = await _message(request, PREFIX_BYTES)
    explanation = await request.app[ENGINE].explain(message, user)
    subject = decode(message).subject.decode(errors="replace").strip()
    return answer({"subject": subject, **explanation.as_json(limit)})


@routes.post(f"{USER}/feedback")
@routes.post("/v1/site/feedback")
async def feedback(request: web.Request) -> web.Response:
    user, label = model_of(request), query_choice(request, "label", LABELS)
    learned = await request.app[ENGINE].learn(user, await _message(request), label, Source.HTTP)
    outcome = learned.outcome
    log("report", user=user or "site", label=label or "forget", outcome=outcome, source=Source.HTTP)
    return answer({"outcome": outcome, "digest": learned.digest.hex()})


async def _message(request: web.Request, keep: int | None = None) -> bytes:
    message = await read_body(request, request.app[CONFIG].limits.message_bytes, keep)
    if not message:
        raise InputError(
            "the body is empty; send the raw message, as curl --data-binary @FILE does"
        )
    return message
