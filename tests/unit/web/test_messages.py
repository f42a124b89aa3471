"""Scoring, explaining and reporting over HTTP."""

import asyncio
import gzip
from io import BytesIO
from urllib.parse import quote

import pytest

from filterd.message.digest import digest
from filterd.message.features import PREFIX_BYTES
from tests.mail import make_mail

ALICE, BOB = "/v1/users/alice@example.org", "/v1/users/bob@example.org"
NEWS = make_mail("newsletter")


async def test_reports_move_each_users_next_verdict(api):
    assert (await api("POST", f"{ALICE}/score", NEWS)).body["probability"] == 0.5
    for number in 1, 2, 3:
        await api("POST", f"{ALICE}/feedback?label=spam", make_mail("newsletter", number))
        await api("POST", f"{BOB}/feedback?label=ham", make_mail("newsletter", number))
    alice, site, bob = [
        (await api("POST", f"{model}/score", NEWS)).body for model in (ALICE, "/v1/site", BOB)
    ]
    assert alice["log_odds"] > site["log_odds"] > bob["log_odds"]
    assert [alice["model"], site["model"]] == ["user", "site"]


@pytest.mark.parametrize("model", [ALICE, "/v1/site"])
async def test_feedback_says_what_changed(api, model):
    labels = ["spam", "SPAM", "ham", "forget", "forget"]
    answers = [await api("POST", f"{model}/feedback?label={label}", NEWS) for label in labels]
    outcomes = [answer.body["outcome"] for answer in answers]
    assert outcomes == ["learned", "unchanged", "relabelled", "forgotten", "unchanged"]
    assert {answer.body["digest"] for answer in answers} == {digest(NEWS).hex()}


@pytest.mark.parametrize("model", [ALICE, "/v1/site"])
async def test_explanation_adds_up_to_the_score(api, model):
    message = make_mail("spam", subject="=?iso-8859-1?q?Gr=FC=DFe?=") + b"\xff\xfe\0 8-bit \xe9"
    await api("POST", f"{model}/feedback?label=spam", message)
    await api("POST", f"{model}/feedback?label=ham", NEWS)
    score = (await api("POST", f"{model}/score", message)).body["log_odds"]
    for limit in 5, 10_000:
        body = (await api("POST", f"{model}/explain?limit={limit}", message)).body
        shown = sum(piece["log_odds"] for piece in body["evidence"])
        assert body["base"] + shown + body["rest"] == pytest.approx(score, abs=1e-4)
        assert (len(body["evidence"]) == 5) == (limit == 5)
    assert body["subject"] == "Grüße"


@pytest.mark.parametrize(
    "content_type",
    ["application/x-www-form-urlencoded", "multipart/form-data", "text/plain; charset=x", "?"],
)
async def test_body_is_raw_whatever_its_type(api, content_type):
    answer = await api("POST", f"{ALICE}/feedback?label=ham", NEWS, {"Content-Type": content_type})
    assert answer.body["digest"] == digest(NEWS).hex()


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("Alice+lists@Example.ORG", "alice@example.org"),
        (quote("zoë@bücher.example"), "zoë@xn--bcher-kva.example"),
        (quote("a/b{c}%d?#@example.org", safe=""), "a/b{c}%d?#@example.org"),
    ],
)
async def test_address_in_the_path_leads_to_its_model(api, spelling, name):
    await api("POST", f"/v1/users/{spelling}/feedback?label=ham", NEWS)
    assert (await api("GET", "/v1/users")).body["users"] == [name]


async def test_large_message_is_scored_on_its_start_and_learned_whole(api):
    large = NEWS + b"more and more words\r\n" * (PREFIX_BYTES // 5)
    learned = await api("POST", f"{ALICE}/feedback?label=spam", BytesIO(large))
    assert learned.body["digest"] == digest(large).hex()
    [expected] = await api.engine.score(large, ["alice@example.org"])
    assert (await api("POST", f"{ALICE}/score", BytesIO(large))).body == expected.as_json()


@pytest.mark.parametrize("call", ["score", "explain", "feedback?label=spam"])
async def test_size_limit_holds_however_the_body_comes(start_api, call):
    api = await start_api(limits={"message_bytes": len(NEWS)})

    async def in_chunks():
        yield NEWS
        yield b"x"

    path, zipped = f"{ALICE}/{call}", {"Content-Encoding": "gzip"}
    assert (await api("POST", path, NEWS + b"x")).status == 413
    assert (await api("POST", path, in_chunks())).status == 413
    assert (await api("POST", path, gzip.compress(NEWS + b"x"), zipped)).status == 413
    assert await api.engine.accounts.lessons("alice@example.org") == []
    assert (await api("POST", path, NEWS)).status == 200


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        (f"{ALICE}/feedback", NEWS, "?label=spam"),
        (f"{ALICE}/feedback?label=junk", NEWS, "?label=spam"),
        (f"{ALICE}/feedback?label=spam&label=ham", NEWS, "?label=spam"),
        (f"{ALICE}/feedback?label=spam", b"", "empty"),
        (f"{ALICE}/explain?limit=0", NEWS, "limit"),
        (f"{ALICE}/explain?limit=many", NEWS, "limit"),
        ("/v1/users/%20/feedback?label=spam", NEWS, "no address"),
        ("/v1/users/bob@elsewhere.example/score", NEWS, "outside the local domains"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_bad_request_names_its_cause(start_api, path, body, cause):
    api = await start_api(users={"domains": ["example.org"]})
    answer = await api("POST", path, body)
    assert answer.status == 400
    assert cause in answer.body["error"]["message"]


async def test_body_that_is_not_gzip_as_declared_is_refused(api):
    answer = await api("POST", f"{ALICE}/score", NEWS, {"Content-Encoding": "gzip"})
    assert answer.status == 400


@pytest.mark.parametrize("hangs_up", [False, True])
async def test_unfinished_report_teaches_nothing(start_api, hangs_up, caplog):
    api = await start_api(limits={"idle_seconds": 0.2})
    reader, writer = await asyncio.open_connection(*api.address)
    head = (
        f"POST {ALICE}/feedback?label=spam HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: Bearer {api.token}\r\nContent-Length: {len(NEWS) + 1}\r\n\r\n"
    )
    writer.write(head.encode() + NEWS)
    if hangs_up:
        writer.write_eof()
        await reader.read()
    else:
        assert b" 408 " in await reader.readline()
    writer.close()
    await writer.wait_closed()
    assert await api.engine.accounts.lessons("alice@example.org") == []
    assert not caplog.records
