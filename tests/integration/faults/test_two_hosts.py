"""Two daemons on one Redis behave as one."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from tests.daemon import Daemon, free_port
from tests.dialogues.next_hop import NextHop
from tests.dialogues.rig import MESSAGE, Client
from tests.mail import make_mail

ALICE, FULL = b"alice@example.org", b"full@example.org"
USER = "/v1/users/alice@example.org"


@pytest.fixture
def hosts(rig, tmp_path, redis_server):
    """The next hop, the daemons, and a client of each."""
    server, daemons, clients = rig(hop=NextHop(lmtp=True)), [], []
    with ExitStack() as stack:
        for name in "ab":
            port = free_port()
            settings = (
                f'workers = 2\n[store]\nurl = "{redis_server.url}"\n'
                f'[[listener]]\nprotocol = "smtp"\nlisten = "127.0.0.1:{port}"\n'
                f'next_hop = "{server.listener.next_hop}"\n'
            )
            daemons.append(stack.enter_context(Daemon(tmp_path / name, settings)))
            clients.append(stack.enter_context(closing(Client(("127.0.0.1", port)))))
            clients[-1].greet()
        yield server.hop, daemons, clients


def test_opposite_reports_leave_one_lesson_that_both_hosts_score_on(hosts):
    _, daemons, _ = hosts
    with ThreadPoolExecutor(4) as threads:
        for number in range(15):
            message = make_mail("newsletter", number)
            reports = [
                threads.submit(daemon.http, "POST", f"{USER}/feedback?label={label}", message)
                for daemon in daemons
                for label in ("spam", "ham")
            ]
            answers = [json.loads(report.result()[1]) for report in reports]
            assert [answer["outcome"] for answer in answers].count("learned") == 1
            one, other = (daemon.http("POST", f"{USER}/score", message) for daemon in daemons)
            assert one == other and one[0] == 200
    assert len(json.loads(daemons[0].http("GET", f"{USER}/lessons")[1])["lessons"]) == 15
    assert daemons[1].run("check").returncode == 0


def test_a_retry_through_the_other_host_reaches_only_those_who_wait(hosts):
    hop, _, (first, second) = hosts
    assert second.send(b"bob@example.org") == [250]  # it has now seen that there are no notes
    assert first.send(ALICE, FULL) == [451]
    del hop.script["DOT full"]
    assert second.send(ALICE, FULL, message=b"Received: by mx2\r\n" + MESSAGE) == [250]
    assert [each.recipients for each in hop.deliveries[1:]] == [[ALICE], [FULL]]
