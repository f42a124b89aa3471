"""The HTTP listener of a real daemon, through a reload."""

import http.client
import signal
import socket
import tempfile

from tests.daemon import Daemon, wait_until
from tests.mail import make_mail


def reload(daemon):
    old = set(daemon.workers())
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: not old & set(daemon.workers()))


def test_a_unix_socket_outlives_the_workers_that_served_it(tmp_path):
    with tempfile.TemporaryDirectory() as short:  # a socket's path has some 100 bytes
        daemon, path = Daemon(tmp_path), f"{short}/http"
        settings = daemon.config_path.read_text()
        daemon.config_path.write_text(
            settings.replace(f"127.0.0.1:{daemon.http_port}", f"unix:{path}")
        )
        with daemon, socket.socket(socket.AF_UNIX) as client:
            reload(daemon)
            client.connect(path)
            client.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
            assert b" 200 " in client.recv(1000)


def test_a_reload_changes_the_token(tmp_path):
    with Daemon(tmp_path) as daemon:
        (daemon.state_dir / "token").write_text("another-token\n")
        assert daemon.http("GET", "/v1/site")[0] == 401
        reload(daemon)
        assert daemon.http("GET", "/v1/site")[0] == 200


def test_a_report_that_is_arriving_during_a_reload_is_stored(tmp_path):
    message = make_mail("spam")
    with Daemon(tmp_path) as daemon:
        [old] = daemon.workers()
        client = http.client.HTTPConnection("127.0.0.1", daemon.http_port, timeout=60)
        client.putrequest("POST", "/v1/site/feedback?label=spam")
        client.putheader("Authorization", f"Bearer {daemon.token}")
        client.putheader("Content-Length", len(message))
        client.putheader("Expect", "100-continue")
        client.endheaders()
        assert b" 100 " in client.sock.recv(1000)

        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: all(each.status != "LISTEN" for each in old.net_connections()))
        client.send(message)
        assert client.getresponse().status == 200
        client.close()
