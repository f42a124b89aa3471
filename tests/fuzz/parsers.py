"""Fuzz targets that need no socket. Each yields an input, and checks it when resumed."""

import re
import zlib
from base64 import b64encode

from filterd.address import Directory
from filterd.config import Users
from filterd.message import features
from filterd.message.digest import digest
from filterd.message.headers import HeaderFilter
from filterd.proxy.replies import MalformedReplyError, ReplyParser
from filterd.proxy.transparency import DataDecoder, stuffed
from tests.dialogues.rig import MESSAGE, stuff, unstuff
from tests.fuzz.mutation import mutate, split
from tests.mail import make_mail

HTML = b"<html><style>p{}</style><!-- c --><p a='>'>caf&eacute; &#x41; <a href=x>y</a></html>"
MESSAGES = [
    make_mail("spam"),
    b"From a@b Mon\nFrom: =?utf-8?b?w6Q=?= <a@b>\nSubject: =?koi8-r?q?=C1_?=\n\n>From x\n",
    b"Content-Type: text/html; charset=utf-16\r\nContent-Transfer-Encoding: base64\r\n\r\n"
    + b64encode(HTML.decode().encode("utf-16")),
    b'Content-Type: multipart/mixed; boundary="b"\r\n\r\n--b\r\nContent-Type: text/html\r\n\r\n'
    + HTML
    + b"\r\n--b\r\nContent-Type: message/rfc822\r\n\r\nContent-Type: text/plain; charset=gbk\r\n"
    b"Content-Transfer-Encoding: quoted-printable\r\n\r\n=C4=E3=\r\n=BA=C3\r\n--b--\r\n",
]
MIME_WORDS = [
    *b"=? ?= ?b? ?q? = =4 --b < > </ <!-- <script> <style & &# &#x ; ' \" \\ \xe4\xb8\xad".split(),
    *(b"charset=" + name for name in b"punycode idna utf-7 hex iso-2022-jp utf-32".split()),
    b"Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n",
    b"Content-Type: message/rfc822\r\n\r\n",
    b"X-Filterd-Result: ham\r\n",
]
OUR_NAMES = [b"X-Filterd-Result", b"x-spam-flag", b"X-SPAM-STATUS"]
REPLIES = [b"250 OK\r\n", b"250-a\r\n250-SIZE 10\r\n250 DSN\r\n", b"354\r\n550 5.1.1 No\r\n"]
REPLY_WORDS = [b"250", b"250-", b"354 ", b"421 ", b"451 ", b"550 ", b"SIZE ", b"250-SIZE -1\r\n"]
SPAMD_REQUESTS = [
    b"%b SPAMC/1.5\r\nUser: bob\r\nContent-length: %d\r\n%b\r\n%b" % (verb, len(body), more, body)
    for verb in b"CHECK SYMBOLS REPORT REPORT_IFSPAM PROCESS HEADERS TELL PING SKIP".split()
    for more, body in [
        (b"Message-class: spam\r\nSet: local\r\n", MESSAGE),
        (b"Compress: zlib\r\n", zlib.compress(b"From a\nX-Envelope-To: b\n" + MESSAGE)),
    ]
]


def data(chance):
    while True:
        wire = mutate(chance, [stuff(MESSAGE), b""], [b".", b"\r\n.", b".\r\n"]) + b"\r\n.\r\n"
        yield wire
        decoder, message, pieces = DataDecoder(), b"", iter(split(chance, wire))
        while decoder.rest is None:
            message += decoder.feed(next(pieces))
        assert (message, decoder.rest + b"".join(pieces)) == unstuff(wire)
        assert b"".join(stuffed(split(chance, message))) + b".\r\n" == stuff(message)


def headers(chance):
    def filtered(pieces):
        header_filter = HeaderFilter(shadow=False)
        kept = b"".join(map(header_filter.feed, pieces)) + header_filter.feed(b"", last=True)
        return kept, header_filter.flagged_earlier

    samples = [b"A: b\r\n%b: YES\r\n\tmore\r\n%b" % (name, MESSAGE) for name in OUR_NAMES]
    while True:
        message = mutate(chance, samples, [*OUR_NAMES, b"\r\n ", b"yes"])
        yield message
        whole = filtered([message])
        assert filtered(split(chance, message)) == whole
        assert whole[0] == _without_our_fields(message)


def _without_our_fields(message):
    kept = re.split(rb"(?<=\n)(?![ \t])", message)
    for index, field in enumerate(kept):
        if field.startswith((b"\n", b"\r\n")):
            break
        unfolded = re.sub(rb"\r?\n([ \t])|\t", b" ", field.lower())
        if re.match(rb"x-(filterd-result|spam-flag|spam-status)( *:| {998})", unfolded):
            kept[index] = b""
    return b"".join(kept)


def replies(chance):
    def parsed(pieces):
        parser, found = ReplyParser(), []
        try:
            for piece in pieces:
                for reply in parser.feed(piece):
                    found.append(reply)
        except MalformedReplyError:
            found.append(None)
        return found

    while True:
        wire = mutate(chance, REPLIES, REPLY_WORDS) + b"\r\n"
        yield wire
        whole = parsed([wire])
        assert parsed(split(chance, wire)) == whole
        for reply in filter(None, whole):
            assert re.fullmatch(rb"(?=([2-5]\d\d))(\1-[^\r\n]*\r\n)*\1( [^\r\n]*)?", reply)


def messages(chance):
    while True:
        message = mutate(chance, MESSAGES, MIME_WORDS)
        yield message
        hashes = set(features.extract(message).tolist())
        assert hashes == set(features.describe(message))
        assert len(digest(message)) == 32


def addresses(chance):
    directories = Directory(Users()), Directory(Users(domains=("example.org", "bücher.example")))
    samples = [b"Bob+x@Example.org", '"ö b"@bücher.example'.encode(), b"@a,@b:c@xn--a", b"bob"]
    words = [*b'@ + " < > . \\ xn--'.split(), *(each.encode() for each in "İß\u0301\u200d。")]
    while True:
        address = mutate(chance, samples, words)[:8192]
        yield address
        for directory in directories:
            name = directory.model_for(address.decode(errors="surrogateescape"))
            assert name is None or (name.isprintable() and 0 < len(name.encode()) < 2100)
