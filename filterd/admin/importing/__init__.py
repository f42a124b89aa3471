"""Learn from people's mailboxes: Junk is spam, and read mail elsewhere is ham."""

from collections.abc import Sequence

from filterd.address import Directory
from filterd.admin.importing.doveadm import dovecot_mailboxes
from filterd.admin.importing.folders import Folders
from filterd.admin.importing.importer import Imported, Importer
from filterd.admin.importing.mailbox import Mailbox
from filterd.admin.importing.maildirs import find_maildirs, maildir_of
from filterd.errors import InputError

__all__ = ["Folders", "Imported", "Importer", "find_mailboxes"]


def find_mailboxes(
    directory: Directory, maildirs: str | None, owner: str | None
) -> Sequence[tuple[str, Mailbox]]:
    """Each mailbox with its model's name. With no path, Dovecot has them."""
    only = None if owner is None else directory.require(owner)
    found: Sequence[Mailbox]
    if maildirs is None:
        found = dovecot_mailboxes(owner)
    elif owner is None or "{user}" in maildirs:
        found = find_maildirs(maildirs)
    else:
        found = [maildir_of(owner, maildirs)]
    named = [(directory.model_for(mailbox.owner), mailbox) for mailbox in found]
    mailboxes = [(user, mailbox) for user, mailbox in named if user and only in (None, user)]
    if found and not mailboxes:
        raise InputError(
            f"none of the mailboxes, such as {found[0].owner}'s, belongs to "
            f"{only or 'a user who is filtered'}; check users.domains and users.opt_out"
        )
    return mailboxes
