import json
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright
from sklearn.metrics import roc_auc_score

from tests.mail import make_mail, write_folder


@pytest.fixture
def run(tmp_path):
    """Runs `filterd eval` beside an index of 100 spams and 100 hams, with a store configured."""
    lines = []
    for topic in "spam", "ham":
        paths = sorted(write_folder(tmp_path / topic, topic, 100).iterdir())
        lines.append([f"{topic} {topic}/{path.name}\n" for path in paths])
    (tmp_path / "index").write_text("".join(a + b for a, b in zip(*lines, strict=True)))
    (tmp_path / "filterd.toml").write_text('state_dir = "state"')

    def run(*arguments):
        command = [sys.executable, "-m", "filterd", "eval", "--config", "filterd.toml", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_the_figures_follow_from_the_scores_and_no_store_is_touched(run, tmp_path):
    found = json.loads(run("index", "--warm", "2", "--scores", "scores", "--json").stdout)
    rows = [line.split() for line in (tmp_path / "scores").read_text().splitlines()]
    labels, scores, verdicts = zip(*rows, strict=True)
    assert labels == ("spam", "ham") * 99
    area = roc_auc_score([label == "spam" for label in labels], list(map(float, scores)))
    assert area > 0.95
    assert found["ranking_error"]["percent"] == pytest.approx(100 - 100 * area)
    missed = sum(verdict != "spam" for verdict in verdicts[::2])
    assert found["spam_missed"]["percent"] == pytest.approx(100 * missed / 99)
    assert not (tmp_path / "state").exists()


def test_folders_in_date_order_equal_their_index(run, tmp_path):
    hams = [b"From a Mon Jan  4 00:00:00 2027\n" + make_mail("ham", n) for n in range(100)]
    (tmp_path / "ham.mbox").write_bytes(b"\n".join(hams))
    (tmp_path / "spam/empty").touch()
    done = run("--spam", "spam", "--ham", "ham.mbox", "--scores", "by-date")
    assert (done.returncode, done.stderr) == (1, "filterd: skipped spam/empty: is empty\n")
    assert "Scored 100 ham and 100 spam" in done.stdout
    run("index", "--scores", "by-index")
    assert (tmp_path / "by-date").read_text() == (tmp_path / "by-index").read_text()


def test_one_class_says_that_it_cannot_be_ranked(run):
    done = run("--ham", "ham")
    assert done.returncode == 0
    assert "cannot be ranked: no spam" in done.stdout
    assert "0 of 100 called spam" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("", 2, "either INDEX"),
        ("index --ham ham", 2, "either INDEX"),
        ("ham", 1, "use --spam and --ham"),
        ("filterd.toml", 1, "filterd.toml: line 1"),
        ("index --warm 200", 1, "lower --warm"),
        ("index --scores ./index", 1, "overwritten"),
        ("index --report gone/report.html", 1, "cannot be written"),
    ],
)
def test_bad_input_names_its_cause(run, arguments, status, cause):
    done = run(*arguments.split())
    assert (done.returncode, done.stdout) == (status, "")
    assert cause in done.stderr


def test_the_report_loads_nothing_and_fits_a_phone_in_light_and_dark(run, tmp_path, chromium_path):
    name = "<img src=x> & index"
    (tmp_path / "index").rename(tmp_path / name)
    assert run(name, "--report", "report.html").returncode == 0
    address, requests, colours = (tmp_path / "report.html").as_uri(), set(), set()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path)
        for scheme, width in ("light", 1300), ("dark", 360):
            page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 700})
            page.on("request", lambda request: requests.add(request.url))
            page.goto(address)
            assert page.inner_text("h1") == name
            assert page.get_by_role("img").count() == 6
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert requests == {address}
    assert len(colours) == 2
