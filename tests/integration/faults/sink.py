"""A next hop in a process of its own, which writes each copy to a file before it says 250.

It defers one delivery in twenty, so that messages also get through to only some recipients.
"""

import asyncio
import random
import sys
from pathlib import Path

from tests.daemon import free_port
from tests.dialogues.next_hop import NextHop
from tests.servers.process import Server


class Sink(Server):
    def __init__(self, folder, protocol):
        super().__init__(folder / "log")
        self.port, self._protocol, self._mail = free_port(), protocol, folder / "mail"
        self._mail.mkdir()

    def command(self):
        python = ["env", f"--chdir={Path(__file__).parents[3]}", sys.executable]
        return [*python, "-m", __spec__.name, self._protocol, self.port, self._mail]

    def last_delivery(self):
        return self._mail.stat().st_mtime_ns

    def copies(self):
        """Each as (recipient, message)."""
        for path in self._mail.glob("*.eml"):
            recipients, _, message = path.read_bytes().partition(b"\n")
            yield from ((recipient, message) for recipient in recipients.decode().split())


class _Filing(NextHop):
    def __init__(self, lmtp, folder):
        super().__init__(lmtp)
        self._folder = folder

    async def _take_message(self, lines, say, sender, recipients):
        body = []
        while (line := await anext(lines)) != b".":
            body.append(line.removeprefix(b".") + b"\r\n")
        for group in [[each] for each in recipients] if self.lmtp else [recipients]:
            if random.random() < 0.05:
                await say("DOT", "452 4.2.2 Mailbox full")
                continue
            draft = self._folder / f"{random.getrandbits(64):x}"
            draft.write_bytes(b"".join([b" ".join(group), b"\n", *body]))
            draft.rename(draft.with_suffix(".eml"))
            await say("DOT", "250 2.0.0 Saved")


async def _serve(protocol, port, folder):
    hop = _Filing(protocol == "lmtp", Path(folder))
    server = await asyncio.start_server(hop.serve, "127.0.0.1", int(port))
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:]))
