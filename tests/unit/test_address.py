"""Every way to name a person leads to one model."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.address import MAX_PART, Directory
from filterd.config import Users
from filterd.errors import ConfigError, InputError

DOMAINS = ("example.org", "Bücher.example", "old.example")
ALIASES = """\
# People
a.smith@example.org   alice@example.org
ASMITH                alice@example.org
alice+shop@example.org  bob@example.org
boss@example.org      a.smith@example.org   # a chain
bob@example.org       bob
carl:                 carl@bücher.example
@old.example          @example.org
team@example.org      alice@example.org,
    bob@example.org
away@example.org      away@elsewhere.example
robot:                "|/usr/bin/robot --quiet"
hello@elsewhere.example
    alice@example.org
"""


def directory_with(tmp_path, aliases, **settings):
    path = tmp_path / "aliases"
    path.write_bytes(aliases.encode() if isinstance(aliases, str) else aliases)
    return Directory(Users(aliases=path, **settings))


@pytest.mark.parametrize(
    ("address", "model"),
    [
        ("Alice@Example.ORG", "alice@example.org"),
        ("alice+lists+more@example.org", "alice@example.org"),
        (" <alice@example.org.> ", "alice@example.org"),
        ('"alice"@example.org', "alice@example.org"),
        ("@relay.example:alice@example.org", "alice@example.org"),
        ("alice@BÜCHER.example", "alice@xn--bcher-kva.example"),
        ("alice@XN--bcher-kva.example", "alice@xn--bcher-kva.example"),
        ("alice@straße.example", "alice@xn--strae-oqa.example"),
        ("Jo\u0308rg@example.org", "jörg@example.org"),
        ("j\udcf6rg@example.org", "j\\udcf6rg@example.org"),
        ("+1555@example.org", "+1555@example.org"),
        ("Alice", "alice"),
        ("", None),
        ("@example.org", None),
    ],
)
def test_spellings(address, model):
    assert Directory(Users()).model_for(address) == model


@pytest.mark.parametrize(
    "saved",
    [
        ALIASES,
        "\ufeff" + ALIASES.replace("\n", "\r\n"),
        ALIASES.replace("  ", "\t").replace("\n", " \n\n"),
        "".join(f"  {line}\n" for line in ALIASES.splitlines()),
    ],
    ids=["clean", "windows", "spaced", "indented"],
)
def test_aliases_and_login_names(tmp_path, saved):
    expected = {
        "alice": "alice@example.org",
        "asmith": "alice@example.org",
        "asmith@example.org": "asmith@example.org",
        "A.Smith+x@example.org": "alice@example.org",
        "boss": "alice@example.org",
        "alice+shop@example.org": "bob@example.org",
        "bob@example.org": "bob@example.org",
        "carl": "carl@xn--bcher-kva.example",
        "boss@old.example": "alice@example.org",
        "team@example.org": "team@example.org",
        "away@example.org": "away@example.org",
        "robot": "robot@example.org",
        "hello@elsewhere.example": "alice@example.org",
        "away@elsewhere.example": None,
    }
    directory = directory_with(tmp_path, saved, domains=DOMAINS)
    assert {address: directory.model_for(address) for address in expected} == expected


def test_a_catch_all_spares_those_who_map_to_themselves(tmp_path):
    aliases = "@example.org alice@example.org\nbob@example.org bob@example.org"
    directory = directory_with(tmp_path, aliases)
    assert directory.model_for("anyone@example.org") == "alice@example.org"
    assert directory.model_for("bob+x@example.org") == "bob@example.org"


def test_opting_out_covers_every_name(tmp_path):
    directory = directory_with(tmp_path, ALIASES, domains=DOMAINS, opt_out=("ASmith",))
    assert directory.model_for("boss@old.example") is None
    assert directory.owner_of("boss@old.example") == "alice@example.org"
    assert directory.require("bob") == directory.require(" <bob@example.org>") == "bob@example.org"
    with pytest.raises(ConfigError, match="one whole address"):
        Directory(Users(opt_out=("alice@example.org, bob@example.org",)))


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("alice", "opted out"),
        ("bob@example.net", "users.domains"),
        (" ", "no address"),
        ("Bob <bob@example.org>", "no address"),
        ('"Smith, Bob" <bob@example.org>', "no address"),
        ("bob@example.org, carol@example.org", "no address"),
    ],
)
def test_require_says_why(address, cause):
    with pytest.raises(InputError, match=cause):
        Directory(Users(domains=DOMAINS, opt_out=("alice",))).require(address)


@pytest.mark.parametrize(
    ("aliases", "cause"),
    [
        ("a@x b@x\n\nlonely@x\n", "line 3"),
        ("a@x,b@x\n", "line 1"),
        ("a@x = b@x\n", "line 1"),
        ("a@x -> b@x\n", "line 1"),
        ("a@x b@x\nb@x a@x\n", "loop"),
        ("@x @y\n@y @x\n", "loop"),
        ("a@x b@x".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_broken_alias_map_is_named(tmp_path, aliases, cause):
    with pytest.raises(ConfigError, match=cause):
        directory_with(tmp_path, aliases)


@pytest.mark.parametrize(
    "settings", [{"domains": ("a.example, b.example",)}, {"opt_out": ("@example.org",)}]
)
def test_broken_settings_are_named(settings):
    with pytest.raises(ConfigError, match=next(iter(settings))):
        Directory(Users(**settings))


def test_long_names_stay_apart():
    model_for = Directory(Users()).model_for
    assert model_for("a" * 999 + "1@example.org") != model_for("a" * 999 + "2@example.org")


@given(st.text(st.characters(exclude_categories=()), max_size=40), st.sampled_from([1, 40]))
def test_any_text_gives_a_safe_name(text, repeats):
    name = Directory(Users()).model_for(text * repeats)
    assert name is None or (name.isprintable() and 0 < len(name) <= 2 * MAX_PART + 1)


@given(st.text('aZÖ+.-"\t\udce9 ', min_size=1, max_size=300), st.sampled_from(DOMAINS))
def test_a_name_leads_to_itself(local, domain):
    model_for = Directory(Users(domains=DOMAINS)).model_for
    name = model_for(f"x{local}@{domain}")
    assert name
    assert model_for(name) == name
