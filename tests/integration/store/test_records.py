import asyncio

import pytest

from filterd.store.memory import MemoryRecords


@pytest.fixture(params=["stored", "in memory"])
def records(request, engine):
    return engine.records if request.param == "stored" else MemoryRecords()


async def test_a_write_happens_whole_or_not_at_all(records):
    assert await records.write("r", {"a": b"1", "b": b""}, expect={"a": None})
    for wrong in {"a": None}, {"a": b"2"}, {"b": None}, {"a": b"1", "c": b""}:
        assert not await records.write("r", {"c": b"3"}, drop=["a"], expect=wrong)
    assert await records.read(("r", ["a", "b", "c"]), ("s", ["a"])) == [[b"1", b"", None], [None]]
    assert await records.write("r", {"c": b"\0\xff"}, drop=["a"], expect={"a": b"1", "b": b""})
    assert await records.read(("r", ["a", "c"])) == [[None, b"\0\xff"]]


async def test_of_many_writers_that_expect_the_same_one_wins(records):
    writes = [records.write("r", {"a": b"%d" % n}, expect={"a": None}) for n in range(300)]
    assert sum(await asyncio.gather(*writes)) == 1


async def test_scans_find_everything_under_a_prefix_and_nothing_else(records):
    fields = {f"l:{number}": b"%d" % number for number in range(1200)}
    await records.write("model:a", {**fields, "f:1": b"", "m": b""})
    names = {"model:", "model:a", "model:*[?%_'\"{x}", "model:\u00e9\U0001f600"}
    for name in *names, "mode", "other":
        await records.write(name, {"x": b""})
    await records.write("model:gone", {"x": b""})
    await records.write("model:gone", {}, drop=["x"])
    assert {name async for name in records.names("model:")} == names
    assert {
        k: v async for page in records.fields("model:a", "l:") for k, v in page.items()
    } == fields


async def test_a_record_vanishes_after_its_lifetime(records):
    await records.write("brief", {"a": b"1"}, lifetime=1)
    await records.write("long", {"a": b"1"}, lifetime=1000)
    await asyncio.sleep(1.1)
    assert await records.read(("brief", ["a"]), ("long", ["a"])) == [[None], [b"1"]]
