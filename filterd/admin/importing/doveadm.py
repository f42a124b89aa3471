"""Mailboxes as Dovecot's doveadm reads them: in any format, compressed or not."""

import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import IO

from filterd.admin.importing.mailbox import Entry
from filterd.errors import ConfigError, InputError
from filterd.sources import Mail, Unreadable, as_mail

_LISTED = "mailbox-guid uid date.received.unixtime flags mailbox"
_UIDS_A_CALL = 2000  # keeps the argument far below the kernel's 128 KiB


@dataclass(frozen=True, slots=True)
class DovecotMailbox:
    owner: str

    @property
    def name(self) -> str:
        return f"doveadm:{self.owner}"

    def entries(self) -> Iterator[Entry | Unreadable]:
        try:
            with self._fetch("tab", _LISTED, "undeleted", "undraft") as output:
                output.readline()  # the titles
                for line in output:
                    row = line.decode(errors="surrogateescape").rstrip("\n").split("\t", 4)
                    guid, uid, received, flags, folder = row
                    place = f"{guid} {uid}"
                    yield Entry(folder, place, int(received), "\\Seen" in flags.split(), place)
        except (InputError, ValueError) as error:
            yield Unreadable(self.name, str(error))

    def read(self, entries: Sequence[Entry]) -> Iterator[tuple[Entry, Mail | Unreadable]]:
        folders: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            folders[entry.place.split()[0]].append(entry)
        for guid, in_folder in folders.items():
            for start in range(0, len(in_folder), _UIDS_A_CALL):
                batch = in_folder[start : start + _UIDS_A_CALL]
                yield from self._read(guid, {int(each.place.split()[1]): each for each in batch})

    def _read(
        self, guid: str, wanted: dict[int, Entry]
    ) -> Iterator[tuple[Entry, Mail | Unreadable]]:
        uids = ",".join(map(str, sorted(wanted)))
        try:
            with self._fetch(
                "pager", "uid size.physical text", "mailbox-guid", guid, "uid", uids
            ) as output:
                for uid, text in _pages(output):
                    entry = wanted.pop(uid)
                    yield entry, as_mail(f"{self.name}/{entry.folder}/{uid}", text)
        except (InputError, ValueError, KeyError) as error:
            for uid, entry in wanted.items():
                yield entry, Unreadable(f"{self.name}/{entry.folder}/{uid}", str(error))

    def _fetch(self, form: str, fields: str, *query: str) -> AbstractContextManager[IO[bytes]]:
        return _doveadm("-f", form, "fetch", "-u", self.owner, fields, *query)


def dovecot_mailboxes(login: str | None) -> list[DovecotMailbox]:
    """This person's, or with no name, everybody's."""
    if login is not None:
        if "*" in login or "?" in login:  # doveadm would give several people's mail as one's
            raise InputError("--user takes no wildcard; to import everybody, leave it out")
        return [DovecotMailbox(login)]
    with _doveadm("user", "*") as output:
        logins = {line.decode(errors="surrogateescape").strip() for line in output}
    return [DovecotMailbox(login) for login in sorted(logins)]


def _pages(output: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """A message may itself hold the form feed that parts the pages, so its size frames it."""
    while line := output.readline():
        uid = int(line.removeprefix(b"uid:"))
        size = int(output.readline().removeprefix(b"size.physical:"))
        output.readline()  # "text:"
        text = output.read(size)
        if len(text) < size or output.read(2) not in (b"\f\n", b""):
            raise ValueError(f"doveadm gives message {uid} another size than it states")
        yield uid, text


@contextmanager
def _doveadm(*arguments: str) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                ["doveadm", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        except OSError as error:
            raise ConfigError(
                f"doveadm: {error.strerror}; run this on Dovecot's host, with doveadm on the PATH"
            ) from None
        with process:
            assert process.stdout
            yield process.stdout
        if process.returncode:
            errors.seek(0)
            said = errors.readline(1000).decode(errors="replace").strip()
            raise InputError(said or f"doveadm ended with status {process.returncode}")
