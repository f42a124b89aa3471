import re
import tomllib
from pathlib import Path

import pytest
from msgspec import inspect

from filterd.config import Config, load_config
from filterd.errors import ConfigError

EXAMPLE = Path(__file__).parents[3] / "config.example.toml"


def load(tmp_path, text):
    path = tmp_path / "filterd.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(path)


def keys_of(struct, place=""):
    for field in struct.fields:
        inner = getattr(field.type, "item_type", field.type)
        if isinstance(inner, inspect.StructType):
            yield from keys_of(inner, field.encode_name)
        else:
            yield place, field.encode_name


def test_the_example_is_the_defaults():
    assert load_config(EXAMPLE) == Config()


def test_the_example_shows_every_key_with_a_value_that_loads(tmp_path):
    text = re.sub(r"(?m)^#(?=\w)", "", EXAMPLE.read_text())
    document = tomllib.loads(text)
    document |= {"": document, "listener": document["listener"][0]}
    missing = [key for key in keys_of(inspect.type_info(Config)) if key[1] not in document[key[0]]]
    assert missing == []
    assert load(tmp_path, text).limits == Config().limits


def test_with_no_file_everything_is_on_loopback():
    config = Config()
    assert {one.endpoint.host for one in (*config.listeners, config.http)} == {"127.0.0.1"}
    assert all(network.is_loopback for network in config.networks)


def test_a_file_saved_on_windows_loads(tmp_path):
    assert load(tmp_path, b"\xef\xbb\xbf\r\n  workers = 3 \r\n\r\n").workers == 3


def test_a_relative_path_is_beside_the_file(tmp_path):
    assert load(tmp_path, 'state_dir = "state"').token_file == tmp_path / "state/token"


LISTENER = '[[listener]]\nprotocol = "smtp"\nlisten = "127.0.0.1:25"\n'
HOP = 'next_hop = "smtp://127.0.0.1:26"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LISTENER + HOP + LISTENER + "nexthop = 1", 'listener 2: unknown key "nexthop"; did you'),
        (LISTENER, "listener 1: next_hop is missing"),
        (LISTENER + HOP.replace("26", "25"), "mail would loop"),
        (LISTENER + HOP + LISTENER + HOP, "two listeners use 127.0.0.1:25"),
        (LISTENER + 'next_hop = "localhost:26"', "is no next hop; write smtp://HOST:PORT"),
        ('[listener]\nprotocol = "smtp"', "double brackets"),
        ('workers = "2"', "workers: expected a whole number, got text in quotes"),
        ("workers = 0", "workers: expected a whole number >= 1"),
        ('[log]\nformat = "JSON"', 'log format: unknown value "JSON"; did you mean "json"?'),
        ('[http]\nlisten = "9725"', "is no address"),
        ("[thresholds]\nham = 0.95", "ham (0.95) is above spam"),
        ('[store]\nurl = "sqlite://here.db"', "store: url names no store"),
        ('[store]\nurl = "redis://localhost/zero"', "store: url names no store"),
        ("[model]\nngrams = 2", 'ngrams needs kind = "bernoulli"'),
        ('trusted_networks = ["10.0.0.1/8"]', "trusted_networks: 10.0.0.1/8 has host bits set"),
        ("workers = ", "not valid TOML"),
        ("workers = 1".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_fault_names_its_place_and_cure(tmp_path, text, message):
    with pytest.raises(ConfigError, match=re.escape(message)) as refusal:
        load(tmp_path, text)
    assert str(refusal.value).startswith(str(tmp_path / "filterd.toml"))
