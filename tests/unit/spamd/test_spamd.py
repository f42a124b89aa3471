import asyncio
import re
import socket
import struct
import zlib

import pytest

from filterd.config import Users
from filterd.engine import Learned, Outcome, open_engine
from filterd.store.memory import MemoryRecords
from filterd.verdict import SITE
from tests.dialogues.rig import MESSAGE, below_our_fields
from tests.mail import make_mail

OK = b"SPAMD/1.1 0 EX_OK\r\n"
SPAM = OK + b"Spam: True ; 8.8 / 5.0\r\n"


def request(verb, message=MESSAGE, *lines, user="bob@spam.example", version="1.5"):
    lines = [f"{verb} SPAMC/{version}", *lines, f"Content-length: {len(message)}"]
    lines += [f"User: {user}"] if user else []
    return "\r\n".join([*lines, "", ""]).encode() + message


def ask(server, data, half_close=True):
    client = server.connect(greet=False)
    client.write(data)
    if half_close:
        client.socket.shutdown(socket.SHUT_WR)
    return client.file.read()


def body_of(answer):
    head, _, body = answer.partition(b"\r\n\r\n")
    assert head.endswith(b"\r\nContent-length: %d" % len(body))
    return body


@pytest.mark.parametrize("unix", [False, True])
@pytest.mark.parametrize("half_close", [False, True])
def test_check(rig, unix, half_close):
    server = rig("spamd", unix=unix)
    assert ask(server, request("CHECK"), half_close) == SPAM + b"\r\n"
    ham = ask(server, request("CHECK", user="Bob+lists@Example.org"), half_close)
    assert ham == OK + b"Spam: False ; -1.2 / 5.0\r\n\r\n"
    assert server.engine.scored[-1] == (MESSAGE, ["bob@example.org"])


def test_without_a_user_or_a_length_the_site_scores_all_that_comes(rig):
    server = rig("spamd")
    assert ask(server, b"CHECK SPAMC/1.5\nX-Unknown: 1\n\n" + MESSAGE).startswith(OK)
    assert server.engine.scored == [(MESSAGE, [SITE])]


def test_symbols_and_reports(rig):
    server = rig("spamd")
    assert body_of(ask(server, request("SYMBOLS"))) == b"FILTERD_SPAM"
    for verb in "REPORT", "REPORT_IFSPAM":
        assert body_of(ask(server, request(verb))).startswith(b"spam; probability=0.998; model=")
    assert body_of(ask(server, request("REPORT", user="bob"))).startswith(b"ham; ")
    assert body_of(ask(server, request("REPORT_IFSPAM", user="bob"))) == b""


def test_exim_gets_its_fixed_layout_and_its_prelude_is_not_scored(rig):
    server = rig("spamd")
    prelude = b"From a@example.net Mon Jan  4\nX-Envelope-From: <a@b>\nX-Envelope-To: b@c\n"
    answer = ask(server, request("REPORT", prelude + MESSAGE, version="1.2"))
    assert re.fullmatch(SPAM + rb"\r\nspam; probability=0.998; model=site; id=\w+\n", answer)
    assert server.engine.scored[0][0] == MESSAGE


def test_an_unscored_message_is_not_spam(rig):
    answer = ask(rig("spamd"), request("SYMBOLS", user="bob@unscored.example"))
    assert b"Spam: False ; 0.0 / 5.0" in answer
    assert body_of(answer) == b"FILTERD_UNSCORED"


@pytest.mark.parametrize("padding", [0, 700_000])
def test_process_and_headers_replace_our_fields_and_nothing_else(rig, padding):
    server = rig("spamd")
    message = b"X-Long: " + b"x" * padding + b"\r\n" + MESSAGE + b"\0\xff\n.\r" * padding
    forged = b"x-spam-status : No\r\n" + message
    assert below_our_fields(body_of(ask(server, request("PROCESS", forged)))) == message
    header = below_our_fields(body_of(ask(server, request("HEADERS", forged))))
    assert header == message[: message.index(b"Body")]


def test_process_keeps_an_mbox_line_first_and_follows_the_line_ends(rig):
    body = body_of(ask(rig("spamd"), request("PROCESS", b"From a Mon\nSubject: x\n\nBody\n")))
    assert body.startswith(b"From a Mon\nX-Filterd-Result: spam")
    assert body.endswith(b"required=5.0\nSubject: x\n\nBody\n")
    assert b"\r" not in body


def test_a_user_who_opted_out_gets_the_message_untouched(rig):
    server = rig("spamd", users=Users(opt_out=("bob@spam.example",)))
    answer = ask(server, request("PROCESS"))
    assert b"Spam: False" in answer
    assert body_of(answer) == MESSAGE


def test_ping_and_skip(rig):
    server = rig("spamd")
    assert ask(server, b"PING SPAMC/1.5\r\n\r\n", half_close=False) == b"SPAMD/1.5 0 PONG\r\n"
    assert ask(server, b"SKIP SPAMC/1.5\r\n\r\n") == b""


def test_compressed(rig):
    message = MESSAGE + b"x" * 1_000_000
    answer = ask(rig("spamd"), request("PROCESS", zlib.compress(message), "Compress: zlib"))
    assert below_our_fields(body_of(answer)) == message


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", 76),
        (b"DANCE SPAMC/1.5\r\n\r\n", 76),
        (b"CHECK SPAMC/1.5\r\nUser: bob\r\n", 76),
        (b"CHECK SPAMC/1.5\r\nno colon\r\n\r\n", 76),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", 76),
        (b"CHECK SPAMC/1.5\r\nContent-length: 9\r\n\r\nshort", 76),
        (b"CHECK SPAMC/1.5\r\n" + b"A: b\r\n" * 200_000, 76),
        (request("CHECK", MESSAGE, "Compress: gzip"), 76),
        (request("CHECK", MESSAGE, "Compress: zlib"), 65),
        (request("CHECK", zlib.compress(MESSAGE)[:-6], "Compress: zlib"), 65),
        (request("CHECK", zlib.compress(bytes(5_000_000)), "Compress: zlib"), 65),
        (request("CHECK", bytes(100_001)), 65),
        (b"CHECK SPAMC/1.5\r\n\r\n" + bytes(900_000), 65),
        (request("TELL", MESSAGE, "Message-class: spam", "Set: local"), 69),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_a_bad_request_gets_an_error_and_harms_no_other(rig, data, code):
    server = rig("spamd", limits={"message_bytes": 100_000})
    other = server.connect(greet=False)
    other.write(request("CHECK")[:-5])
    assert re.fullmatch(rb"SPAMD/1.5 %d EX_[ -~]+\r\n" % code, ask(server, data))
    other.write(request("CHECK")[-5:])
    assert other.file.read() == SPAM + b"\r\n"


def test_the_untrusted_and_the_silent_are_turned_away(rig):
    answer = ask(rig("spamd", trusted_networks=("192.0.2.0/24",)), request("CHECK"))
    assert answer.startswith(b"SPAMD/1.5 75 EX_TEMPFAIL 127.0.0.1 is not in trusted_networks")
    assert rig("spamd", limits={"idle_seconds": 0.05}).connect(greet=False).file.read() == b""


def test_tell_learns_relabels_and_forgets(rig):
    server = rig(
        "spamd",
        listener={"allow_tell": True},
        users=Users(domains=("spam.example",)),
        open_engine=lambda config: open_engine(config, MemoryRecords()),
    )

    def tell(*lines, **options):
        answer = ask(server, request("TELL", make_mail("spam"), *lines, **options))
        lessons = server.run(server.engine.accounts.lessons("bob@spam.example"))
        return answer.removeprefix(OK), [lesson.label for lesson in lessons]

    assert tell("Message-class: spam", "Set: remote") == (b"\r\n", [])
    assert tell("Message-class: spam", "Set: local, remote") == (b"DidSet: local\r\n\r\n", ["spam"])
    assert tell("Message-class: spam", "Set: local") == (b"\r\n", ["spam"])
    assert tell("Message-class: ham", "Set: local") == (b"DidSet: local\r\n\r\n", ["ham"])
    assert tell("Remove: local") == (b"DidRemove: local\r\n\r\n", [])
    assert tell("Set: local")[0].startswith(b"SPAMD/1.5 76 ")
    assert tell("Remove: local", user="bob@elsewhere.example")[0].startswith(b"SPAMD/1.5 67 ")


def test_a_client_cannot_hide_its_address_by_resetting_the_connection(rig):
    server = rig("spamd", trusted_networks=("192.0.2.0/24",))

    def hit_and_run():
        with socket.create_connection(server.address) as client:
            client.sendall(request("CHECK"))
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    server.call(hit_and_run)  # in the server's thread, so all is over before it accepts
    assert b"trusted_networks" in ask(server, request("CHECK"))
    assert not server.engine.scored


def test_large_reports_are_in_memory_one_at_a_time(rig):
    server = rig("spamd", listener={"allow_tell": True})
    steps = []

    async def learn(*_):
        steps.append("begin")
        await asyncio.sleep(0.05)
        steps.append("end")
        return Learned(Outcome.FORGOTTEN, b"")

    server.engine.learn = learn
    clients = [server.connect(greet=False) for _ in range(2)]
    for client in clients:
        client.write(request("TELL", MESSAGE + b"x" * 300_000, "Remove: local"))
    assert all(client.file.read().startswith(OK) for client in clients)
    assert steps == ["begin", "end"] * 2
