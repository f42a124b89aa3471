"""The token, the shape of errors, and the description of the routes."""

import asyncio
import re

from filterd.errors import StoreError
from filterd.store.memory import MemoryRecords
from filterd.web import console, gate
from tests.mail import make_mail

METHODS = {"get", "put", "post", "delete"}


def operations(api):
    for path, item in api.spec["paths"].items():
        for method in METHODS & item.keys():
            yield method.upper(), path, item[method]


class BrokenRecords(MemoryRecords):
    def __init__(self, error):
        super().__init__()
        self.error = error

    async def read(self, *reads):
        raise self.error


async def test_description_and_server_have_the_same_routes(api):
    served = {(route.method, route.resource.canonical) for route in api.router.routes()}
    assert {(method, path) for method, path, _ in operations(api)} == {
        (method, path) for method, path in served if method != "HEAD" and path not in console.FILES
    }
    error = api.spec["components"]["responses"]["Error"]["content"]["application/json"]["schema"]
    assert error["properties"]["error"]["properties"]["code"]["enum"] == list(gate.CODES.values())


async def test_without_the_token_every_private_path_looks_the_same(api):
    await api("POST", "/v1/users/alice@example.org/feedback?label=ham", make_mail("ham"))
    refusal = await api("GET", "/no/such/path", headers={"Authorization": ""})
    assert (refusal.status, refusal.headers["WWW-Authenticate"]) == (401, "Bearer")
    for method, path, operation in operations(api):
        for address in "alice@example.org", "nobody@example.org":
            filled = path.format(address=address, digest="0" * 64)
            answer = await api(method, filled, headers={"Authorization": "Bearer wrong"})
            if operation.get("security") == []:
                assert answer.status == 200
            else:
                assert answer[:2] == refusal[:2]


async def test_only_the_whole_token_as_a_bearer_will_do(api):
    async def status(value):
        return (await api("GET", "/v1/site", headers={"Authorization": value})).status

    token = api.token
    for wrong in "Bearer", f"Bearer {token[:-1]}", f"Bearer {token}x", f"Basic {token}", "Bearer é":
        assert await status(wrong) == 401
    assert await status(f"bearer  {token}") == 200


async def test_a_malformed_request_does_not_put_the_token_in_the_log(api, caplog):
    reader, writer = await asyncio.open_connection(*api.address)
    writer.write(f"GET / HTTP/1.1\r\nAuthorization : Bearer {api.token}\r\n\r\n".encode())
    assert b" 400 " in await reader.read()
    writer.close()
    assert api.token not in caplog.text


async def test_connections_past_the_limit_are_closed(start_api, caplog):
    api = await start_api(limits={"connections": 1})
    assert (await api("GET", "/healthz")).status == 200
    reader, writer = await asyncio.open_connection(*api.address)
    assert await reader.read() == b""
    writer.close()
    assert "connection-refused" in caplog.text
    assert (await api("GET", "/healthz")).status == 200


async def test_a_silent_client_gives_up_its_place(start_api, caplog):
    api = await start_api(limits={"connections": 1, "idle_seconds": 0.05})
    for _ in range(2):
        reader, writer = await asyncio.open_connection(*api.address)
        assert await reader.read() == b""
        writer.close()
        await writer.wait_closed()
    assert "connection-refused" not in caplog.text


async def test_unknown_path_and_method(api):
    assert (await api("GET", "/v1/nothing")).status == 404
    answer = await api("GET", "/v1/site/score")
    assert (answer.status, answer.headers["Allow"]) == (405, "POST")


async def test_with_the_store_down_filterd_is_alive_but_not_ready(start_api):
    api = await start_api(BrokenRecords(StoreError("redis://db.internal: refused")))
    assert (await api("GET", "/healthz")).status == 200
    assert (await api("GET", "/metrics")).status == 200
    ready = await api("GET", "/readyz")
    assert ready.status == 503
    assert "db.internal" not in str(ready.body)

    for call in "score", "feedback?label=spam":
        answer = await api("POST", f"/v1/site/{call}", make_mail("spam"))
        assert answer.status == 503
        assert "refused" in answer.body["error"]["message"]
    overview = (await api("GET", "/v1/overview")).body
    assert (overview["site"], overview["store_error"]) == (None, "redis://db.internal: refused")


async def test_a_bug_is_logged_and_not_shown(start_api, caplog):
    api = await start_api(BrokenRecords(KeyError("private detail")))
    answer = await api("GET", "/v1/site")
    assert answer.status == 500
    assert "private detail" not in str(answer.body)
    assert "private detail" in caplog.text


async def test_overview_counts_mail_in_transit_and_reports(api):
    before = (await api("GET", "/v1/overview")).body
    [verdict] = await api.engine.score_in_transit(make_mail("ham"), ["alice@example.org"])
    await api("POST", "/v1/site/feedback?label=spam", make_mail("spam"))
    after = (await api("GET", "/v1/overview")).body

    result, bin_of_zero = verdict.result, after["scores"]["edges"].index(0)
    for read in (
        lambda figures: figures["verdicts"][result],
        lambda figures: figures["reported_verdicts"]["spam"][result],
        lambda figures: figures["scores"]["mail"][result][bin_of_zero],
        lambda figures: figures["scores"]["reported"]["spam"][bin_of_zero],
    ):
        assert read(after) == read(before) + 1


def test_console_names_no_outside_host():
    for body, _ in console.FILES.values():
        assert set(re.findall(rb"https?://[^\s\"']+", body)) <= {b"http://www.w3.org/2000/svg"}
