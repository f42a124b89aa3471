"""What an import needs of a mailbox, wherever it is kept."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from filterd.sources import Mail, Unreadable


class Entry(NamedTuple):
    """A message as a listing shows it, before it is opened."""

    folder: str
    identity: str  # stays the same when the flags change
    received: float
    seen: bool
    place: str  # how the mailbox finds it again


class Mailbox(Protocol):
    @property
    def owner(self) -> str:
        """An address or a login name."""

    @property
    def name(self) -> str:
        """The same from one run to the next."""

    def entries(self) -> Iterator[Entry | Unreadable]:
        """Every message, except drafts and those marked as deleted."""

    def read(self, entries: Sequence[Entry]) -> Iterator[tuple[Entry, Mail | Unreadable]]:
        """The messages in any order, without those that have gone since they were listed."""
