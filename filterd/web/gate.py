"""What every request passes through: the token check, and the one shape of an error."""

import hmac
from collections.abc import Container

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from filterd.errors import ConfigError, InputError, StoreError
from filterd.logs import log_bug
from filterd.web.exchange import Refusal, answer

CODES = {
    400: "bad-request",
    401: "unauthorized",
    404: "not-found",
    405: "method-not-allowed",
    408: "timeout",
    413: "too-large",
    500: "internal-error",
    503: "store-unavailable",
}


def gate(token: str, public: Container[str]) -> Middleware:
    """Any path that is not public needs the token, so a stranger cannot tell what exists."""
    expected = token.encode()

    def has_token(request: web.Request) -> bool:
        scheme, _, given = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
        offered = given.strip().encode(errors="surrogateescape")
        return (
            bool(offered) and scheme.lower() == "bearer" and hmac.compare_digest(offered, expected)
        )

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not has_token(request) and request.path not in public:
            advice = 'send "Authorization: Bearer TOKEN", with the token from http.token_file'
            return _error(401, advice, {hdrs.WWW_AUTHENTICATE: "Bearer"})
        try:
            return await handler(request)
        except Exception as error:
            return _answer_for(error, request)

    return middleware


def _answer_for(error: Exception, request: web.Request) -> web.Response:
    match error:
        case Refusal():
            return _error(error.status, str(error))
        case InputError():
            return _error(400, str(error))
        case StoreError() | ConfigError():
            # The cause names the store's address, and /readyz answers anyone.
            cause = str(error) if request.path != "/readyz" else "run `filterd doctor`"
            return _error(503, f"the store cannot be used: {cause}", {hdrs.RETRY_AFTER: "5"})
        case web.HTTPNotFound():
            return _error(404, "no such path; /openapi.yaml lists them")
        case web.HTTPMethodNotAllowed():
            allowed = error.headers[hdrs.ALLOW]
            return _error(405, f"this path takes {allowed}", {hdrs.ALLOW: allowed})
    log_bug("request-failed", method=request.method, path=request.path)
    return _error(500, "filterd has a bug; its log has the details")


def _error(status: int, message: str, headers: dict[str, str] | None = None) -> web.Response:
    response = answer({"error": {"code": CODES[status], "message": message}}, status)
    response.headers.update(headers or {})
    return response
