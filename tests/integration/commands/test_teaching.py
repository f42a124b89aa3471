"""learn, score, explain and user."""

import json

import pytest

from tests.mail import make_mail

ALICE, BOB = "alice@example.org", "bob@example.org"


def test_learning_is_idempotent_and_forgetting_is_exact(site):
    before = site.teach().log_odds("carol@example.org")
    mail = site.mail("newsletter", 4, 10)
    for label, outcome in (
        ("--spam", "learned"),
        ("--spam", "unchanged"),
        ("--ham", "relabelled"),
        ("--forget", "forgotten"),
    ):
        done = site("learn", label, "--user", "Carol+x@Example.org", "--json", mail)
        assert done.json[outcome] == 4
    assert site.log_odds("carol@example.org") == before


def test_people_get_their_own_scores(site):
    assert site.teach().log_odds(BOB) < site.log_odds() < site.log_odds(ALICE)


def test_an_unreadable_file_is_named_and_the_rest_is_done(site):
    mail = site.mail("spam", 2)
    done = site("learn", "--spam", "--site", "missing.eml", mail, status=1)
    assert done.out == "3 messages: 2 learned, 1 skipped\n"
    assert "missing.eml: No such file" in done.err
    scored = site("score", "--json", mail, "missing.eml", status=1).lines
    assert [line["source"] for line in scored] == sorted(map(str, mail.iterdir()))
    assert {"verdict", "probability", "log_odds"} < scored[0].keys()


def test_names_and_words_from_outside_stay_text(make_site):
    site = make_site().teach()
    path = site.folder / "a\nb\x1b[31m\udcff"
    path.write_bytes(make_mail("spam", 99, subject="\x1b[2J \x9b2J \u202ewinner"))
    site("learn", "--ham", "--user", "carol", path)
    assert site("score", path).out.count("\n") == 1
    assert site("score", "--json", path).json["source"].endswith("\\udcff")
    shown = site("explain", "--user", "carol", "--limit", "9999", path).out
    assert "\\u202ewinner" in shown
    assert shown.replace("\n", "").isprintable()


def test_the_explanation_adds_up(site):
    arguments = "explain", "--user", ALICE, "--limit", "5", site.teach().mail("newsletter", 1, 50)
    *parts, total = [float(row.split()[0]) for row in site(*arguments).out.strip().split("\n")[2:]]
    assert len(parts) == 7
    assert sum(parts) == pytest.approx(total, abs=0.005)
    assert site(*arguments, "--json").json["log_odds"] == pytest.approx(total, abs=0.001)


@pytest.mark.parametrize(
    "flags",
    [["--site"], ["--spam"], ["--spam", "--ham", "--site"], ["--ham", "--site", "--user=a"]],
)
def test_learn_needs_one_label_and_one_model(make_site, flags):
    assert "exactly one of" in make_site()("learn", *flags, "-", status=2).err


def test_an_empty_user_is_not_the_site(make_site):
    site = make_site()
    assert "no address" in site("learn", "--ham", "--user", "", site.mail("ham", 1), status=1).err
    site.teach()("user", "erase", "", status=1)


def test_erasing_takes_a_person_out_of_the_site_model(site):
    before = site.teach().log_odds()
    site("learn", "--ham", "--user", "carol@example.org", site.mail("newsletter", 5, 10))
    assert site.log_odds() != before
    site.add_settings('[users]\nopt_out = ["carol@example.org"]')
    assert len(site("user", "export", "carol@example.org").json["lessons"]) == 5
    site("user", "erase", "Carol@example.org")
    assert site.log_odds() == before
    assert site.lessons() == {ALICE: (0, 3), BOB: (3, 0)}
    assert "has no model" in site("user", "show", "carol@example.org", status=1).err
    site("check")


def test_a_model_from_before_an_alias_can_join_its_owner(site):
    (site.teach().folder / "aliases").write_text(f"{BOB} {ALICE}\n@example.net {ALICE}")
    site("learn", "--ham", "--user", BOB, site.mail("ham", 2, 70))
    site.add_settings('[users]\naliases = "aliases"')
    assert "give that name" in site("user", "erase", "typo@example.net", status=1).err
    assert "give that name" in site("user", "rename", "typo@example.net", "c@d.test", status=1).err
    site("user", "rename", BOB, ALICE)
    assert site.lessons() == {ALICE: (5, 0)}
    assert site("user", "show", "--json", BOB).json["name"] == ALICE
    site("check")


def test_thresholds(site):
    def thresholds(*flags):
        return site("user", "thresholds", ALICE, "--json", *flags).json["thresholds"]

    assert thresholds() is None
    thresholds("--spam", "0.99")
    assert thresholds("--ham", "0.6") == {"ham": 0.6, "spam": 0.99}
    for bad in "0.1", "1", "nan":
        assert "keep 0 <" in site("user", "thresholds", ALICE, "--spam", bad, status=1).err
    assert "above 0.99" in site("user", "show", ALICE).out
    assert site("score", "--user", ALICE, site.mail("ham", 1)).out.startswith("ham")
    thresholds("--reset")
    assert thresholds() is None


def test_a_running_daemon_sees_each_command_at_once(site):
    def daemons_log_odds():
        _, body = site.http("POST", f"/v1/users/{ALICE}/score", make_mail("newsletter", 50))
        return json.loads(body)["log_odds"]

    with site:
        assert daemons_log_odds() == 0
        taught = site.teach().log_odds(ALICE)
        assert daemons_log_odds() == taught
        site("backup", site.folder / "backup")
        site("user", "erase", ALICE)
        assert daemons_log_odds() < taught
        site("restore", "--replace", site.folder / "backup")
        assert daemons_log_odds() == taught
        site("check", "--rebuild")
        assert daemons_log_odds() == taught
