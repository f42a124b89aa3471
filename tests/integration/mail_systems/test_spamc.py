"""Real spamc, on every verb that it can send. Debian builds it without compression."""

import re
import socket

import pytest

from tests.daemon import Daemon, free_port
from tests.integration.mail_systems.mail_site import (
    ALICE,
    BOB,
    CAROL,
    fresh,
    header,
    taught_redis,
    verdict,
)
from tests.servers import programs

PROTOCOL_ERROR = 76


class Spamd(Daemon):
    def __init__(self, folder, redis):
        self.port, self.port_without_tell = free_port(), free_port()
        listener = '[[listener]]\nprotocol = "spamd"\nlisten = "127.0.0.1:{}"\n'
        super().__init__(
            folder,
            f"{listener.format(self.port)}allow_tell = true\n"
            f"{listener.format(self.port_without_tell)}"
            f'[store]\nurl = "{redis.url}"\n[users]\ndomains = ["example.org"]',
        )

    def spamc(self, *options, message=b"", user=CAROL, port=None):
        """The exit status and the output. -x keeps spamc from hiding an error."""
        server = ["-F", "/dev/null", "-d", "127.0.0.1", "-p", port or self.port, "-u", user]
        done = programs.run("spamc", "spamc", *server, "-x", *options, input=message, text=False)
        return done.returncode, done.stdout


@pytest.fixture(scope="module")
def spamd(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spamc")
    with taught_redis(folder / "redis") as redis, Spamd(folder, redis) as daemon:
        yield daemon


def test_ping(spamd):
    assert spamd.spamc("-K")[0] == 0


@pytest.mark.parametrize("topic", ["spam", "ham"])
def test_check(spamd, topic):
    status, output = spamd.spamc("-c", message=fresh(topic))
    score, threshold = map(float, output.split(b"/"))
    assert threshold == 5
    assert status == (score > threshold) == (topic == "spam")


@pytest.mark.parametrize("topic", ["spam", "ham"])
def test_symbols(spamd, topic):
    status, output = spamd.spamc("-y", message=fresh(topic))
    assert (status, output.strip().decode()) == (0, f"FILTERD_{topic.upper()}")


@pytest.mark.parametrize("topic", ["spam", "ham"])
def test_report(spamd, topic):
    status, output = spamd.spamc("-R", message=fresh(topic))
    assert status == 0
    assert re.match(rf"-?[\d.]+/5.0\n{topic}; probability=", output.decode())


def test_report_if_spam(spamd):
    assert b"spam; probability=" in spamd.spamc("-r", message=fresh("spam"))[1]
    assert spamd.spamc("-r", message=fresh("ham")) == (0, b"")


@pytest.mark.parametrize("options", [[], ["--headers"]], ids=["process", "headers"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"], ids=["LF", "CRLF"])
def test_the_message_comes_back_tagged_and_otherwise_unchanged(spamd, options, line_end):
    message = fresh("spam", words=30_000).replace(b"\r\n", line_end)
    forged = b"X-Spam-Flag: NO" + line_end
    status, output = spamd.spamc("-E", *options, message=forged + message)
    assert status == 1
    assert (verdict(output), header(output, "X-Spam-Flag")) == ("spam", ["YES"])
    assert output.split(line_end, 3)[3] == message


def test_tell_teaches_the_model_that_user_names(spamd):
    issues = [fresh("newsletter") for _ in range(3)]
    for issue in issues:
        assert b"successfully" in spamd.spamc("-L", "spam", message=issue, user=ALICE)[1]
        assert b"successfully" in spamd.spamc("-L", "ham", message=issue, user=BOB)[1]
    assert b"already" in spamd.spamc("-L", "spam", message=issues[0], user="alice")[1]

    following = fresh("newsletter")
    flagged = [spamd.spamc("-c", message=following, user=user)[0] for user in (ALICE, "alice", BOB)]
    assert flagged == [1, 1, 0]

    for issue in issues:
        assert b"successfully" in spamd.spamc("-L", "forget", message=issue, user=ALICE)[1]
    assert spamd.spamc("-c", message=following, user=ALICE)[0] == 0


def test_tell_is_off_by_default(spamd):
    port = spamd.port_without_tell
    status, _ = spamd.spamc("-L", "spam", message=fresh("spam"), port=port)
    assert status != 0
    assert spamd.http("GET", f"/v1/users/{CAROL}")[0] == 404


def test_someone_outside_the_domains_gets_their_message_back_untouched(spamd):
    message = fresh("spam")
    assert spamd.spamc(message=message, user="friend@outside.example") == (0, message)


def test_a_malformed_request_gets_an_error_and_harms_no_other(spamd):
    with socket.create_connection(("127.0.0.1", spamd.port), timeout=60) as client:
        client.sendall(b"CHECK SPAMC/1.5\r\nContent-length: ")
        assert spamd.spamc("-c", message=fresh("spam"))[0] == 1
        client.sendall(b"many\r\n\r\n")
        assert client.makefile("rb").readline().split()[1] == b"%d" % PROTOCOL_ERROR
    assert spamd.spamc("-c", message=fresh("spam"))[0] == 1
