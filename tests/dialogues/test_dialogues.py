r"""Plays each .txt file in this folder against the proxy, over TCP and over Unix sockets.

    Rig: {...}   settings for the Rig, as TOML; next_hop is "smtp" or "lmtp"
    C: line      the client sends it, with CRLF. Lines in a row go in one write
    S: start     the next reply, with " | " between its lines, starts so. * stands for any text
    N: line      the next hop has had this command, after that of the last N line
    M: line      the last message that the next hop took has this line, after that of the last M
    Closed       the proxy hangs up

\r, \n, \xNN and the like are escapes, and {3000 x} is x 3,000 times.
"""

import re
import tomllib
from pathlib import Path

import pytest

from tests.dialogues.next_hop import EXTENSIONS, NextHop

DIALOGUES = sorted(Path(__file__).parent.glob("*.txt"))


def expand(text):
    text = re.sub(r"\{(\d+) (.)\}", lambda found: found[2] * int(found[1]), text)
    return text.encode().decode("unicode_escape").encode("latin-1")


def matches(expected, line):
    return re.fullmatch(re.escape(expected).replace(rb"\*", b".*"), line)


@pytest.mark.parametrize("unix", [False, True], ids=["tcp", "unix"])
@pytest.mark.parametrize("path", DIALOGUES, ids=lambda path: path.stem)
def test_dialogue(rig, path, unix):
    lines = path.read_text().splitlines()
    settings = tomllib.loads("\n".join(line[5:] for line in lines if line.startswith("Rig: ")))
    hop = NextHop(settings.pop("next_hop", "") == "lmtp", settings.pop("extensions", EXTENSIONS))
    client = rig(hop=hop, unix=unix, **settings).connect(greet=False)
    commands, unsent, message = iter(hop.commands), b"", None

    for number, line in enumerate(lines, 1):
        kind, _, text = line.partition(":")
        data, place = expand(text[1:]), f"{path.name}:{number}"
        if kind == "C":
            unsent, message = unsent + data + b"\r\n", None
        elif kind == "S":
            if unsent:
                client.write(unsent)
            unsent = b""
            reply = client.reply().replace(b"\r\n", b" | ")
            assert matches(data + b"*", reply), f"{place}: got {reply}"
        elif kind == "N":
            assert data in commands, f"{place}: got {hop.commands}"
        elif kind == "M":
            message = message or iter(hop.deliveries[-1].data.split(b"\r\n"))
            assert any(matches(data, each) for each in message), f"{place}: {hop.deliveries[-1]}"
        elif kind == "Closed":
            assert client.reply() == b"", place
        else:
            assert kind == "Rig" or not line or line.startswith("#"), place
