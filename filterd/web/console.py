"""Serve the console's files and the API's description. They hold no data, so need no token."""

from importlib.resources import files
from pathlib import PurePath

from aiohttp import hdrs, web

_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
    ".yaml": "application/yaml",
}
_HEADERS = {
    # With Trusted Types on and no policy, the browser refuses to turn any string into markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    hdrs.CACHE_CONTROL: "no-cache",
}

# Read once, so that a running daemon serves the console that matches its API.
FILES = {
    "/" + file.name.removesuffix("index.html"): (file.read_bytes(), _TYPES[suffix])
    for file in (files(__package__) / "static").iterdir()
    if (suffix := PurePath(file.name).suffix) in _TYPES
}


async def _file(request: web.Request) -> web.Response:
    body, content_type = FILES[request.path]
    return web.Response(body=body, headers={hdrs.CONTENT_TYPE: content_type, **_HEADERS})


routes = [web.get(path, _file) for path in FILES]
