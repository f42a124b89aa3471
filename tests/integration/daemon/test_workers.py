import json
import signal
import socket
import stat

import pytest

from tests.daemon import Daemon, free_port, wait_until
from tests.integration.daemon.processes import running
from tests.mail import make_mail

HAM = make_mail("ham")


def test_a_worker_that_dies_is_replaced_and_its_counts_stay(tmp_path, mail):
    with Daemon(tmp_path, "workers = 2\n" + mail.listener) as daemon:
        for _ in range(5):
            mail.verdict_on(HAM)
        for worker in daemon.workers():
            worker.kill()
        wait_until(lambda: "worker-died" in daemon.log())
        mail.verdict_on(HAM)
        wait_until(lambda: sum(map(running, daemon.workers())) == 2)
        assert daemon.metric("filterd_messages_total", outcome="delivered") == 6


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGHUP])
def test_a_message_in_flight_is_finished(tmp_path, mail, sent):
    with Daemon(tmp_path, mail.listener) as daemon:
        client = mail.connect()
        client.ehlo()
        client.mail("sender@example.com")
        client.rcpt("alice@example.org")
        assert client.docmd("DATA")[0] == 354
        client.send(HAM[:100])
        daemon.process.send_signal(sent)
        wait_until(lambda: "stopping" in daemon.log() or "reloaded" in daemon.log())
        client.send(HAM[100:] + b".\r\n")
        assert client.getreply()[0] == 250
        client.close()
    assert daemon.process.returncode == 0
    assert mail.delivered[0].endswith(HAM)


def test_a_reload_takes_a_good_config_and_refuses_a_bad_one(tmp_path, mail):
    with Daemon(tmp_path, mail.listener) as daemon:
        workers = daemon.workers()
        for refusals, bad in enumerate(["worker = 2", '[users]\naliases = "missing"'], 1):
            daemon.configure(f"{bad}\n{mail.listener}")
            daemon.process.send_signal(signal.SIGHUP)
            wait_until(lambda count=refusals: daemon.log().count("reload-refused") == count)
            assert mail.verdict_on(HAM).startswith("unsure")
        assert all(map(running, workers))

        old_port, mail.port = mail.port, free_port()
        daemon.configure(f'workers = 2\n[log]\nformat = "json"\n{mail.listener}')
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: not any(map(running, workers)))
        assert mail.verdict_on(HAM).startswith("unsure")
        assert json.loads(daemon.log().splitlines()[-1])["event"] == "message"
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", old_port))


def test_workers_do_not_outlive_their_supervisor(tmp_path):
    with Daemon(tmp_path, "workers = 3") as daemon:
        workers = daemon.workers()
        daemon.process.kill()
        wait_until(lambda: not any(map(running, workers)))


def test_its_files_are_private_and_a_stale_socket_is_taken_over(tmp_path):
    path = tmp_path / "s"
    with Daemon(tmp_path, f'[[listener]]\nprotocol = "spamd"\nlisten = "unix:{path}"') as daemon:
        token = daemon.token
        daemon.kill()
        daemon.start()
        files = path, daemon.state_dir / "token", daemon.state_dir / "filterd.db"
        assert [stat.S_IMODE(file.stat().st_mode) for file in files] == [0o660, 0o600, 0o600]
        assert daemon.token == token and len(token) >= 32
        second = daemon.run("serve")
        assert second.returncode == 2 and "is in use" in second.stderr
        assert path.exists()
    assert not path.exists()


def test_a_store_taught_under_other_settings_is_refused_at_start(tmp_path):
    daemon = Daemon(tmp_path)
    assert daemon.run("learn", "--ham", "--site", "-", input=HAM).returncode == 0
    daemon.configure('[model]\nkind = "bernoulli"')
    refused = daemon.run("serve")
    assert refused.returncode == 2
    assert 'put kind = "weighted" back' in refused.stderr


def test_systemd_hears_of_start_reload_and_stop(tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "n"))
        systemd.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "n"))
        with Daemon(tmp_path) as daemon:
            daemon.process.send_signal(signal.SIGHUP)
            heard = [systemd.recv(99).split()[0] for _ in range(3)]
        assert heard == [b"READY=1", b"RELOADING=1", b"READY=1"]
        assert systemd.recv(99) == b"STOPPING=1"


def test_a_burst_of_single_reports_ends_with_a_refit(tmp_path):
    with Daemon(tmp_path, "workers = 2") as daemon:
        for label in "ham", "spam":
            for number in range(30):
                daemon.http("POST", f"/v1/site/feedback?label={label}", make_mail(label, number))
        batch = Daemon(tmp_path / "batch")
        for label in "ham", "spam":
            mbox = b"".join(b"From x\n" + make_mail(label, number) + b"\n" for number in range(30))
            batch.run("learn", f"--{label}", "--site", "-", input=mbox)
        wanted = json.loads(batch.run("score", "--json", "-", input=HAM).stdout)["log_odds"]

        def log_odds():
            return json.loads(daemon.http("POST", "/v1/site/score", HAM)[1])["log_odds"]

        wait_until(lambda: log_odds() == pytest.approx(wanted, abs=0.01))
