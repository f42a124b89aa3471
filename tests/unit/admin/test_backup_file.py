"""No damage to a backup goes unnoticed."""

import io

import pytest

from filterd.admin.backup_file import Header, Reader, Slice, Writer
from filterd.bayes.classifier import Weights
from filterd.config import Thresholds
from filterd.errors import InputError
from filterd.store.lessons import Lesson
from filterd.verdict import Label, Source

LESSON = Lesson(bytes(32), Label.HAM, Weights((1, 2), (3, 4)), -1.5, Source.IMAP, 1e9)
PIECE = Slice("jörg@example.org", Thresholds(0.4, 0.8), [(LESSON, bytes(8))])


def read(data):
    return list(Reader(io.BytesIO(data), "backup").slices())


def test_every_cut_and_every_changed_byte_is_refused():
    writer = Writer(file := io.BytesIO(), Header("1", 0, {"version": 1}))
    writer.add(PIECE)
    writer.finish()
    whole = file.getvalue()
    assert read(whole) == [PIECE]
    for place, byte in enumerate(whole):
        changed = (whole[:place] + bytes([byte ^ bit]) + whole[place + 1 :] for bit in (1, 128))
        for spoiled in whole[:place], *changed:
            with pytest.raises(InputError):
                read(spoiled)
