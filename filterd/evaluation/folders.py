"""Make one stream of a person's own folders of spam and ham, in the order of arrival."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from typing import NamedTuple

from filterd.evaluation.streams import Arrival
from filterd.message.fields import split_message
from filterd.paging import interleave
from filterd.sources import Mail
from filterd.verdict import SITE, Label


class Sorted(NamedTuple):
    arrivals: list[Arrival]
    undated: int


class _Found(NamedTuple):
    time: int | None
    arrival: Arrival


@contextmanager
def by_date(mail: Mapping[Label, Iterable[Mail]]) -> Iterator[Sorted]:
    """The mail waits in a nameless file, since neither an mbox nor a pipe can be read by date."""
    classes: dict[Label, list[_Found]] = {label: [] for label in mail}
    with tempfile.TemporaryFile() as copy:
        for label, found in classes.items():
            for _, message in mail[label]:
                read = partial(os.pread, copy.fileno(), len(message), copy.tell())
                copy.write(message)
                found.append(_Found(arrival_time(message), Arrival(label, SITE, read)))
        copy.flush()
        # Folder order would put all the spam before all the ham, which measures nothing. So mail
        # with equal times is mixed, and mail with none is spread over the whole stream.
        mixed = interleave(classes.values())
        dated = [one for one in mixed if one.time is not None]
        undated = [one for one in mixed if one.time is None]
        dated.sort(key=lambda one: one.time or 0)
        yield Sorted([one.arrival for one in interleave([dated, undated])], len(undated))


def arrival_time(message: bytes) -> int | None:
    """By the last hop's Received field if there is one, because spam often forges Date."""
    fields, _ = split_message(message)
    for wanted in b"received", b"date":
        for value in (line.partition(b":")[2] for name, line in fields if name == wanted):
            with suppress(ValueError, OverflowError):
                # RFC 5322 section 3.6.7: in Received, the date follows the last semicolon.
                if date := parsedate_tz(value.rpartition(b";")[2].decode("latin-1")):
                    return mktime_tz(date)
    return None
