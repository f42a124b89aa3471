"""Mail is read as it was written, from wherever people keep it."""

import gzip
import io
import mailbox
import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd import sources
from filterd.sources import Mail, Unreadable, read_mail

FROM = b"From alice@example.org Mon Jan  4 10:00:00 2027\n"
MESSAGES = [b"Subject: %d\n\nFrom here on\nthe end\n" % number for number in range(3)]


def as_mbox(messages, separator=FROM):
    quoted = (re.sub(rb"(?m)^(>*From )", rb">\1", message) for message in messages)
    return b"".join(separator + message + b"\n" for message in quoted)


def read(tmp_path, data):
    (tmp_path / "mail").write_bytes(data)
    return list(read_mail(tmp_path / "mail"))


@pytest.mark.parametrize(
    "separator",
    [
        FROM,
        b"From - Mon Jan 04 10:00:00 2027\n",
        b"From 1790000@xxx Mon Jan 04 10:00:00 +0000 2027\n",
        b"From alice@example.org Mon, 4 Jan 2027 10:00:00 +0000\n",
        b"From alice@example.org\n",
        b"From \n",
    ],
)
def test_mbox_separators(tmp_path, separator):
    assert read(tmp_path, as_mbox(MESSAGES, separator)) == [
        Mail(f"{tmp_path}/mail:{number}", message) for number, message in enumerate(MESSAGES, 1)
    ]


def test_an_mbox_saved_on_windows(tmp_path):
    saved = b"\xef\xbb\xbf\r\n" + as_mbox(MESSAGES).replace(b"\n", b"\r\n")
    assert [mail.data.replace(b"\r\n", b"\n") for mail in read(tmp_path, saved)] == MESSAGES


@pytest.mark.parametrize("first_line", [b"", FROM])
def test_prose_that_starts_with_from_parts_nothing(tmp_path, first_line):
    assert read(tmp_path, first_line + MESSAGES[0]) == [Mail(f"{tmp_path}/mail", MESSAGES[0])]


LINES = st.sampled_from([b"\n", b"text\n", b">From x\n", FROM, b"x" * 900 + b"\n"])


@given(st.lists(st.lists(LINES), min_size=1, max_size=6), st.integers(60, 3000))
def test_an_mbox_splits_alike_at_any_chunk_size(bodies, chunk_bytes):
    messages = [b"Subject: x\n\n" + b"".join(lines) for lines in bodies]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "_CHUNK_BYTES", chunk_bytes)
        patch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(as_mbox(messages))))
        assert [mail.data for mail in read_mail("-")] == messages


def test_a_maildir_is_read_without_its_junk_or_its_indexes(tmp_path):
    inbox = mailbox.Maildir(tmp_path / "Maildir")
    inbox.add(MESSAGES[0])
    inbox.add_folder("Junk").add(MESSAGES[1])
    (tmp_path / "Maildir/dovecot-uidlist").write_text("3 V1 N2")
    (tmp_path / "Maildir/tmp/half").write_text("Subj")
    (tmp_path / ".DS_Store").write_text("x")
    assert [mail.data for mail in read_mail(tmp_path)] == [MESSAGES[0]]
    assert [mail.data for mail in read_mail(tmp_path / "Maildir/.Junk")] == [MESSAGES[1]]


def test_what_cannot_be_read_is_named_and_the_rest_is_read(tmp_path):
    (tmp_path / "1").write_bytes(gzip.compress(MESSAGES[0]))
    (tmp_path / "2").touch()
    (tmp_path / "3").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "4")
    (tmp_path / "5").write_text("Subject: x\n", "utf-16")
    (tmp_path / "6").write_bytes(as_mbox(MESSAGES).replace(b"\n", b"\r"))
    (tmp_path / "7").write_bytes(MESSAGES[0])
    found = list(read_mail(tmp_path))
    assert [type(each) for each in found] == [Unreadable] * 6 + [Mail]
    assert [each.source for each in found] == [f"{tmp_path}/{name}" for name in "1234567"]
    assert list(read_mail("missing")) == [Unreadable("missing", "No such file or directory")]


def test_a_message_past_the_limit_spares_its_neighbours(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_MESSAGE_BYTES", 100_000)
    huge = b"Subject: huge\n\n" + b"text\n" * 100_000
    before, refused, after = read(tmp_path, as_mbox([MESSAGES[0], huge, MESSAGES[1]]))
    assert (before.data, type(refused), after.data) == (MESSAGES[0], Unreadable, MESSAGES[1])
    assert "MiB" in read(tmp_path, huge)[0].cause
