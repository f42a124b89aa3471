import smtplib

import pytest
from aiosmtpd.controller import Controller

from tests.daemon import free_port


class Mailboxes:
    """A next hop that keeps what it gets, and a way to send to it through filterd."""

    def __init__(self):
        self.port, self.hop_port = free_port(), free_port()
        self.delivered = []

    @property
    def listener(self):
        return (
            f'[[listener]]\nprotocol = "smtp"\nlisten = "127.0.0.1:{self.port}"\n'
            f'next_hop = "smtp://127.0.0.1:{self.hop_port}"\n'
        )

    async def handle_DATA(self, server, session, envelope):
        self.delivered.append(envelope.original_content)
        return "250 OK"

    def connect(self):
        return smtplib.SMTP("127.0.0.1", self.port, "client.example", timeout=60)

    def verdict_on(self, message, to="alice@example.org"):
        """Send a message, and return the X-Filterd-Result that it arrives with."""
        with self.connect() as client:
            client.sendmail("sender@example.com", [to], message)
        assert self.delivered[-1].endswith(message)
        return self.delivered[-1].partition(b"\r\n")[0].decode().removeprefix("X-Filterd-Result: ")


@pytest.fixture
def mail():
    mailboxes = Mailboxes()
    hop = Controller(mailboxes, "127.0.0.1", mailboxes.hop_port, ready_timeout=60)
    hop.start()
    yield mailboxes
    hop.stop()
