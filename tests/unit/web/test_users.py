"""Finding users and looking after their models over HTTP."""

import pytest

from filterd.store.memory import MemoryRecords
from tests.mail import make_mail

ALICE = "/v1/users/alice@example.org"


async def report(api, model, label="spam", number=0):
    answer = await api("POST", f"{model}/feedback?label={label}", make_mail(label, number))
    return answer.body["digest"]


async def test_search_filters_sorts_and_limits(api):
    for name in "carol@example.org", "alice@example.org", "bob@example.net":
        await report(api, f"/v1/users/{name}")
    await report(api, "/v1/site")

    async def search(query):
        return (await api("GET", f"/v1/users?{query}")).body

    assert await search("limit=2") == {
        "total": 3,
        "users": ["alice@example.org", "bob@example.net"],
    }
    assert (await search("q=%20.ORG"))["users"] == ["alice@example.org", "carol@example.org"]
    assert (await search("q=bob%2Blists@example.net"))["users"] == ["bob@example.net"]
    assert await search("q=*") == {"total": 0, "users": []}


async def test_lessons_are_listed_newest_first_and_undone(api):
    spam, ham = await report(api, ALICE, "spam"), await report(api, ALICE, "ham")
    listed = (await api("GET", f"{ALICE}/lessons?limit=1")).body
    assert (listed["total"], [lesson["digest"] for lesson in listed["lessons"]]) == (2, [ham])

    assert (await api("DELETE", f"{ALICE}/lessons/{spam}")).status == 200
    assert (await api("DELETE", f"{ALICE}/lessons/{spam}")).status == 404
    assert (await api("DELETE", f"{ALICE}/lessons/{ham[:12]}")).status == 400
    account = (await api("GET", ALICE)).body
    assert (account["hams"], account["spams"]) == (1, 0)


async def test_thresholds_change_the_verdict_until_cleared(start_api):
    api = await start_api(thresholds={"ham": 0.3, "spam": 0.95})

    async def verdict():
        return (await api("POST", f"{ALICE}/score", make_mail("ham"))).body["verdict"]

    await api("PUT", f"{ALICE}/thresholds", b'{"ham": 0.8}')
    assert (await api("GET", ALICE)).body["thresholds"] == {"ham": 0.8, "spam": 0.95}
    assert await verdict() == "ham"
    await api("DELETE", f"{ALICE}/thresholds")
    assert await verdict() == "unsure"


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b'{"\xff": 1}',
        b'{"spam": 1}',
        b'{"spam": "high"}',
        b'{"ham": 0.99}',
        b'{"x": 1}',
    ],
)
async def test_bad_thresholds_are_refused(api, body):
    assert (await api("PUT", f"{ALICE}/thresholds", body)).status == 400
    assert (await api("GET", ALICE)).status == 404


async def test_export_holds_the_lessons_and_erase_removes_them_from_the_site(api):
    digest = await report(api, ALICE)
    [lesson] = (await api("GET", f"{ALICE}/export")).body["lessons"]
    assert lesson["digest"] == digest
    assert lesson["features"]

    assert (await api("DELETE", ALICE)).body == {"erased": "alice@example.org"}
    assert (await api("GET", ALICE)).status == 404
    assert (await api("GET", "/v1/site")).body["spams"] == 0


async def test_someone_who_opted_out_can_still_be_shown_and_erased(start_api):
    records = MemoryRecords()
    await report(await start_api(records), ALICE)
    api = await start_api(records, users={"opt_out": ["alice@example.org"]})
    assert (await api("POST", f"{ALICE}/score", make_mail("ham"))).status == 400
    assert (await api("GET", "/v1/users/Alice@example.org")).body["spams"] == 1
    assert (await api("DELETE", ALICE)).status == 200


async def test_erase_reaches_neither_a_catch_all_nor_the_site(start_api, tmp_path):
    (tmp_path / "aliases").write_text("@example.org alice@example.org\n")
    api = await start_api(users={"aliases": str(tmp_path / "aliases")})
    await report(api, ALICE)
    await report(api, "/v1/site", number=1)
    for address in "typo@example.org", "%20", "%3C%3E":
        assert (await api("DELETE", f"/v1/users/{address}")).status == 404
    assert (await api("GET", "/v1/users/%20/export")).status == 400
    assert (await api("GET", "/v1/site")).body["spams"] == 2
