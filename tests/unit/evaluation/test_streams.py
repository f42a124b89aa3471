import pytest

from filterd.address import Directory
from filterd.config import Users
from filterd.errors import InputError
from filterd.evaluation.folders import arrival_time, by_date
from filterd.evaluation.streams import read_index
from filterd.sources import Mail
from filterd.verdict import SITE, Label

CLEAN = "spam mail/a\nham mail/b c alice@example.org\nham mail/b c\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "mail").mkdir()
    (tmp_path / "mail/a").write_text("A")
    (tmp_path / "mail/b c").write_text("B")

    def read(text, encoding="utf-8"):
        (tmp_path / "index").write_bytes(text.encode(encoding))
        arrivals = read_index(tmp_path / "index", Directory(Users(domains=("example.org",))))
        return [(label, user, read()) for label, user, read in arrivals]

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("spam ", " SPAM\t").replace(" alice", " \t Alice+news").rstrip(),
        "# my mail\n\n" + CLEAN.replace("\n", "  \n \n"),
        CLEAN.replace("mail/b c", '"mail/b c"'),
    ],
)
def test_an_index_as_people_save_it(read, text):
    expected = [("spam", SITE, b"A"), ("ham", "alice@example.org", b"B"), ("ham", SITE, b"B")]
    assert read(text) == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("junk mail/a", "'junk' is no label"),
        ("spam", "the path is missing"),
        ("spam mail/gone alice@example.org", "no file 'mail/gone'"),
        ("spam mail", "no file 'mail'"),
        ("spam " + "x" * 9000, "no file 'xxx"),
        ("spam mail/a alice@example.org more", "no file 'mail/a alice@example.org'"),
        ("spam mail/a bob@example.net", "bob@example.net"),
    ],
    ids=lambda text: text[:30],
)
def test_a_broken_line_is_named_by_file_and_number(read, line, cause):
    with pytest.raises(InputError, match=f"index: line 3: .*{cause}"):
        read(f"ham mail/a\n\n{line}\n")


def test_an_index_that_is_empty_or_not_utf8_says_so(read):
    with pytest.raises(InputError, match="lists no mail"):
        read("\n")
    with pytest.raises(InputError, match="save it as UTF-8"):
        read(CLEAN, "utf-16")


def in_order(**classes):
    mail = {
        Label(label): [
            Mail("", f"{header}\n\n{label[0]}{n}".encode()) for n, header in enumerate(headers)
        ]
        for label, headers in classes.items()
    }
    with by_date(mail) as (arrivals, undated):
        return " ".join(one.read().split()[-1].decode() for one in arrivals), undated


def test_folders_are_merged_by_the_last_hops_date():
    forged = "Received: by mx;\n\t4 Jan 2021 12:00:00 +0000\nDate: 1 Jan 1999 00:00:00 +0000"
    hams = ["Date: 4 Jan 2021 08:00:00 -0500", "date: Mon, 4 Jan 2021 13:00:00 +0200"]
    assert in_order(spam=[forged], ham=hams) == ("h1 s0 h0", 0)


@pytest.mark.parametrize(("header", "undated"), [("To: x", 6), ("Date: 4 Jan 2021 08:00 GMT", 0)])
def test_mail_that_dates_cannot_order_is_mixed(header, undated):
    assert in_order(spam=[header] * 2, ham=[header] * 4) == ("h0 s0 h1 h2 s1 h3", undated)


@pytest.mark.parametrize("date", ["", "soon", "1 Jan 99999999999999999999 00:00 +0000", "\xff;"])
def test_a_malformed_date_is_no_date(date):
    assert arrival_time(f"Date: {date}\n\nhello".encode("latin-1")) is None
