"""Can the daemon open its files and sockets, and can nobody else?"""

import grp
import os
import pwd
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filterd.admin.doctor.finding import Finding, fine, problem, warning
from filterd.config import Config, Listener

READ, WRITE, ENTER = 4, 2, 1
LATE_SECONDS = 600


def check(config: Config) -> Iterator[Finding]:
    try:
        # The daemon may run as someone else than the doctor does, and it owns its state.
        daemon = config.state_dir.stat().st_uid if config.state_dir.exists() else os.geteuid()
        findings = [*_check_files(config, daemon), *_check_spool(config.spool)]
        for listener in config.listeners:
            findings += _check_sockets(listener, daemon)
    except PermissionError as error:
        findings = [
            warning(
                "permissions",
                f"{error.filename} cannot be examined",
                "Run filterd doctor as root, or as the daemon's user.",
            )
        ]
    yield from findings or [fine("permissions", "files, sockets and the spool are in order")]


def may(uid: int, wanted: int, path: Path) -> bool:
    """Whether the modes on the way let this user at the path. ACLs are not read."""
    try:
        user = pwd.getpwuid(uid)
        groups = os.getgrouplist(user.pw_name, user.pw_gid)
    except KeyError:
        groups = []

    def allows(bits: int, step: Path) -> bool:
        status = step.stat()
        shift = 6 if status.st_uid == uid else 3 if status.st_gid in groups else 0
        return (status.st_mode >> shift) & bits == bits

    path = path.resolve()
    return uid == 0 or (allows(wanted, path) and all(allows(ENTER, up) for up in path.parents))


def _name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def _check_files(config: Config, daemon: int) -> Iterator[Finding]:
    secrets = [(config.token_file, READ)]
    if config.store_url.startswith("sqlite://"):
        secrets.append((Path(config.store_url.removeprefix("sqlite://")), READ | WRITE))
    secrets += [(each.tls_key, READ) for each in config.listeners if each.tls_key]
    aliases = [(config.users.aliases, READ)] if config.users.aliases else []
    for path, needed in secrets + aliases:
        if path.exists() and not may(daemon, needed, path):
            yield problem(
                "permissions",
                f"the daemon's user, {_name(daemon)}, cannot use {path}",
                f"Run chown {_name(daemon)} {path}, and check the folders above it.",
            )
    for path, _ in secrets:
        if path.exists() and path.stat().st_mode & stat.S_IRWXO:
            yield warning("permissions", f"{path} is open to every user", f"Run chmod o= {path}.")


def _check_spool(spool: Path) -> Iterator[Finding]:
    new, bad = spool / "new", spool / "bad"
    if not new.exists():
        return  # the daemon makes it
    if new.stat().st_mode & 0o2077 != 0o2070:
        yield warning(
            "spool",
            f"{new} should be open to its group alone, and hand that group to new files",
            f"Run chmod 2770 {spool} {spool}/tmp {new}.",
        )
    waiting = sorted(new.iterdir())
    with suppress(FileNotFoundError):
        if waiting and time.time() - waiting[0].lstat().st_mtime > LATE_SECONDS:
            yield warning(
                "spool",
                f"reports have waited in {new} for over {LATE_SECONDS // 60} minutes",
                "See that filterd runs and that its store answers. They are kept until then.",
            )
    if bad.exists() and any(bad.iterdir()):
        yield warning(
            "spool",
            f"{bad} holds reports that could not be learned",
            f"The log says why, under bad-report. Delete them, or move them back to {new}.",
        )


def _check_sockets(listener: Listener, daemon: int) -> Iterator[Finding]:
    if listener.socket_group:
        try:
            grp.getgrnam(listener.socket_group)
        except KeyError:
            yield problem(
                "permissions",
                f'there is no group "{listener.socket_group}"',
                "Set socket_group to the mail server's group.",
            )
    if listener.endpoint.path:
        own = Path(listener.endpoint.path)
        if not (own.parent.is_dir() and may(daemon, WRITE | ENTER, own.parent)):
            yield problem(
                "permissions",
                f"the daemon's user, {_name(daemon)}, cannot make the socket {own}",
                f"Run install -d -o {_name(daemon)} {own.parent}, or listen in another folder.",
            )
        elif own.exists() and own.stat().st_mode & stat.S_IWOTH:
            yield warning(
                "permissions",
                f"every user may send mail through {own}",
                "Set socket_group to the mail server's group, and restart filterd.",
            )
    if listener.next_hop and listener.hop.endpoint.path:
        hop = Path(listener.hop.endpoint.path)
        if hop.exists() and not may(daemon, WRITE, hop):
            yield problem(
                "permissions",
                f"the daemon's user, {_name(daemon)}, may not connect to {hop}",
                "Give that user's group the socket, with mode 0660, in the next hop's settings.",
            )
