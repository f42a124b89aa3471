"""Mail through a daemon's SMTP listener, into a next hop that accepts it and keeps nothing."""

import smtplib
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Sink

from tests.daemon import free_port
from tests.mail import make_mail


class Traffic:
    """Give `settings` to the Daemon."""

    def __init__(self):
        self.port = free_port()
        self._next_hop = Controller(
            Sink(), "127.0.0.1", free_port(), ready_timeout=60, server_hostname="next.example"
        )
        self.settings = (
            f'[[listener]]\nprotocol = "smtp"\nlisten = "127.0.0.1:{self.port}"\n'
            f'next_hop = "smtp://127.0.0.1:{self._next_hop.port}"\n'
        )

    def __enter__(self):
        self._next_hop.start()
        return self

    def __exit__(self, *_):
        self._next_hop.stop()

    def connect(self):
        return smtplib.SMTP("127.0.0.1", self.port, "client.example", timeout=60)

    def send(self, message, recipient="alice@example.org"):
        """Raises unless the message is accepted."""
        with self.connect() as client:
            client.sendmail("sender@example.net", [recipient], message)

    @contextmanager
    def flowing(self):
        """Keep sending spam and ham, each to a new recipient. Any refusal fails the block."""
        stop = threading.Event()

        def send_until_stopped():
            for number in count():
                message = make_mail("ham" if number % 2 else "spam", number)
                self.send(message, f"user{number}@example.org")
                if stop.wait(0.02):
                    return

        with ThreadPoolExecutor() as pool:
            sending = pool.submit(send_until_stopped)
            try:
                yield
            finally:
                stop.set()
                sending.result()
