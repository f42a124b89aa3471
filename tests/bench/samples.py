"""The mail that the benchmarks use: sorted into kinds, and dealt into three parts.

One part trains the models, one is for measuring while tuning, and one is kept for final figures.
"""

import base64
import email
import random
import re
from itertools import count, cycle, islice
from pathlib import Path
from typing import NamedTuple

from filterd.address import Directory
from filterd.config import Users
from filterd.evaluation.streams import read_index
from filterd.sources import Mail, read_mail
from filterd.verdict import Label
from tests.mail import make_mail

SMALL, HTML, ATTACHMENTS = KINDS = "small plain", "large HTML", "attachments"
PARTS = "training", "tuning", "aside"
_LARGE_BYTES = 16 * 1024
_MOST_BYTES = 4 << 20  # a rare giant would decide the mean
_MOST_MESSAGES = 30_000
_LEAST_OF_A_KIND = 12
_LINE_END = re.compile(rb"\r\n|\r|\n")
_SUBJECT = re.compile(rb"^subject:", re.IGNORECASE | re.MULTILINE)
_serials = count()


class Sample(NamedTuple):
    message: bytes  # with CRLF line ends
    label: Label

    def variant(self):
        """The same mail under a new subject, which makes it another lesson for filterd."""
        subject = b"Subject: copy%x" % next(_serials)
        message, found = _SUBJECT.subn(subject, self.message, 1)
        return Sample(message if found else subject + b"\r\n" + message, self.label)


class Samples:
    def __init__(self, folders, part):
        kinds = {kind: [] for kind in KINDS}
        for folder in folders:
            for sample in islice(_read(Path(folder)), _MOST_MESSAGES):
                if kind := _kind_of(sample.message):
                    kinds[kind].append(sample)
        self.generated = [kind for kind in KINDS if len(kinds[kind]) < _LEAST_OF_A_KIND]
        for kind in self.generated:
            kinds[kind] = [_generate(kind, number) for number in range(900)]
        chance = random.Random(0)
        for samples in kinds.values():
            chance.shuffle(samples)
        self.training = [sample for samples in kinds.values() for sample in samples[::3]]
        chance.shuffle(self.training)
        self.of_kind = {kind: samples[PARTS.index(part) :: 3] for kind, samples in kinds.items()}
        self._supply = {kind: cycle(samples) for kind, samples in self.of_kind.items()}

    def take(self, kind, number):
        """The next messages of a kind, which come round again when all have been used."""
        return [sample.variant() for sample in islice(self._supply[kind], number)]

    def take_in_batches(self, kind, number):
        """The same, with no message twice in a batch."""
        size = min(number, len(self.of_kind[kind]))
        return [self.take(kind, size) for _ in range(number // size)]

    def to_teach(self, number):
        return [sample.variant() for sample in islice(cycle(self.training), number)]

    def describe(self):
        for kind, samples in self.of_kind.items():
            mean = sum(len(sample.message) for sample in samples) / len(samples)
            origin = ", generated for want of real ones" if kind in self.generated else ""
            yield f"{kind}: {len(samples):,} messages of {mean / 1000:.1f} KB on average{origin}"


def _read(folder):
    """With the labels of an `index` as `filterd eval` reads it, or else with made-up ones."""
    if (folder / "index").is_file():
        found = (
            (one.read(), one.label) for one in read_index(folder / "index", Directory(Users()))
        )
    else:
        messages = (mail.data for mail in read_mail(folder) if isinstance(mail, Mail))
        found = zip(messages, cycle(Label))
    for message, label in found:
        if len(message) < _MOST_BYTES:
            yield Sample(_LINE_END.sub(b"\r\n", message.rstrip(b"\r\n") + b"\n"), label)


def _kind_of(message):
    types = {part.get_content_type() for part in email.message_from_bytes(message).walk()}
    large = len(message) >= _LARGE_BYTES
    if any(name.startswith(("application/", "image/", "audio/", "video/")) for name in types):
        return ATTACHMENTS if large else None
    if "text/html" in types:
        return HTML if large else None
    return None if large else SMALL


def _generate(kind, number):
    label, chance = Label.SPAM if number % 2 else Label.HAM, random.Random(number)
    header, _, body = make_mail(label, number, words=300).partition(b"\r\n\r\n")
    body = re.sub(rb"(\w+ ){3}", lambda run: b"%bw%x " % (run[0], chance.getrandbits(15)), body)
    if kind == HTML:
        header += b"\r\nContent-Type: text/html"
        row = b'<tr><td style="%b">\r\n<a href="https://shop.example/%x">%b</a></td></tr>\r\n'
        style = b"font-family:Arial,sans-serif;padding:0 12px;color:#333333;\r\n" * 16
        body = b"".join(row % (style, chance.getrandbits(99), line) for line in body.splitlines())
    elif kind == ATTACHMENTS:
        header += b"\r\nContent-Type: multipart/mixed; boundary=part"
        body = (
            b"--part\r\n\r\n%b--part\r\nContent-Type: application/octet-stream\r\n"
            b"Content-Transfer-Encoding: base64\r\n\r\n%b--part--\r\n"
        ) % (body, base64.encodebytes(chance.randbytes(60_000)).replace(b"\n", b"\r\n"))
    return Sample(header + b"\r\n\r\n" + body, label)
