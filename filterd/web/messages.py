"""Routes whose body is a raw message: score it, explain it or learn from it."""

from aiohttp import web

from filterd.errors import InputError
from filterd.message.features import PREFIX_BYTES
from filterd.verdict import SITE, Label, Source
from filterd.web.exchange import CONFIG, ENGINE, answer, query_choice, query_limit, read_body
from filterd.web.users import USER

LABELS = {"spam": Label.SPAM, "ham": Label.HAM, "forget": None}

routes = web.RouteTableDef()


@routes.post(f"{USER}/score")
@routes.post("/v1/site/score")
async def score(request: web.Request) -> web.Response:
    user = _model(request)
    [verdict] = await request.app[ENGINE].score(await _message(request, PREFIX_BYTES), [user])
    return answer(verdict.as_json())


@routes.post(f"{USER}/explain")
@routes.post("/v1/site/explain")
async def explain(request: web.Request) -> web.Response:
    user, limit = _model(request), query_limit(request, default=20)
    explanation = await request.app[ENGINE].explain(await _message(request, PREFIX_BYTES), user)
    return answer(explanation.as_json(limit))


@routes.post(f"{USER}/feedback")
@routes.post("/v1/site/feedback")
async def feedback(request: web.Request) -> web.Response:
    user, label = _model(request), query_choice(request, "label", LABELS)
    learned = await request.app[ENGINE].learn(user, await _message(request), label, Source.HTTP)
    return answer({"outcome": learned.outcome, "digest": learned.digest.hex()})


def _model(request: web.Request) -> str:
    address = request.match_info.get("address")
    return SITE if address is None else request.app[ENGINE].directory.require(address)


async def _message(request: web.Request, keep: int | None = None) -> bytes:
    message = await read_body(request, request.app[CONFIG].limits.message_bytes, keep)
    if not message:
        raise InputError(
            "the body is empty; send the raw message, as curl --data-binary @FILE does"
        )
    return message
