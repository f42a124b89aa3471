"""Learn the reports that the IMAP server's helper leaves in the spool, oldest first.

A file goes only once its lesson is stored. One that can never be learned moves to `bad`, so that
it cannot hold up the rest. Whoever may write reports may also put links and pipes in the spool,
so folders are held open and nothing in them is followed.
"""

import asyncio
import fcntl
import logging
import os
import stat
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filterd import metrics
from filterd.config import Config
from filterd.engine import Engine
from filterd.errors import FilterdError, InputError
from filterd.logs import log, log_bug
from filterd.verdict import Label, Source

POLL_SECONDS = 0.25
RETRY_SECONDS = 2.0
ABANDONED_SECONDS = 36 * 3600  # as in a Maildir's tmp
_LONGEST_FIRST_LINE = 1024


async def drain_forever(config: Config, engine: Engine) -> None:
    fault = ""
    while True:
        try:
            await drain(config, engine)
            fault = ""
        except (FilterdError, OSError) as error:
            if fault != str(error):
                log("spool-waiting", logging.WARNING, cause=error)
            fault = str(error)
        await asyncio.sleep(RETRY_SECONDS if fault else POLL_SECONDS)


async def drain(config: Config, engine: Engine) -> None:
    """Learn what is waiting now. Where the store fails, raise and leave the rest in place."""
    stuck = None
    with _open_folder(config.spool / "new") as folder:
        try:  # two at work, as during a reload, could learn a later move before an earlier one
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        names = deque(sorted(os.listdir(folder)))  # noqa: PTH208
        if names:
            _remove_abandoned(config.spool / "tmp")
        while names:
            _export_backlog(folder, names)
            name = names.popleft()
            if fault := await _take(folder, name, config, engine):
                try:
                    _set_aside(folder, name, config.spool / "bad", fault)
                except OSError as error:
                    stuck = error
            await asyncio.sleep(0)  # mail comes first
        _export_backlog(folder, names)
    if stuck:
        raise stuck


async def _take(folder: int, name: str, config: Config, engine: Engine) -> str | None:
    """Learn a report and remove it, or say why it can never be learned."""
    try:
        label, login, message = _read_report(folder, name, config.limits.message_bytes)
        if user := engine.directory.model_for(login):
            learned = await engine.learn(user, message, label, Source.IMAP)
            log("report", user=user, label=label, outcome=learned.outcome, source=Source.IMAP)
        else:
            log("report-ignored", user=login, cause="outside users.domains, or opted out")
    except FileNotFoundError:
        return None  # another daemon on this spool took it
    except (InputError, PermissionError) as error:
        return str(error)
    except (FilterdError, OSError):
        raise  # the store's fault or the machine's, and not the report's
    except Exception as error:
        log_bug("report-failed", file=name)
        return repr(error)
    with suppress(FileNotFoundError):
        os.unlink(name, dir_fd=folder)
    return None


def _read_report(folder: int, name: str, most_bytes: int) -> tuple[Label, str, bytes]:
    status = os.lstat(name, dir_fd=folder)
    if not stat.S_ISREG(status.st_mode):
        raise InputError("not a plain file")
    if status.st_size > most_bytes + _LONGEST_FIRST_LINE:
        raise InputError("larger than limits.message_bytes")
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with os.fdopen(os.open(name, flags, dir_fd=folder), "rb") as file:
        first_line = file.readline(_LONGEST_FIRST_LINE).decode(errors="surrogateescape")
        label, _, login = first_line.strip().partition(" ")
        if label not in tuple(Label) or not login or not first_line.endswith("\n"):
            raise InputError('the first line is not "spam USER" or "ham USER"')
        if not (message := file.read(status.st_size)):
            raise InputError("no message follows the first line")
    return Label(label), login, message


def _set_aside(folder: int, name: str, bad: Path, fault: str) -> None:
    bad.mkdir(mode=0o700, exist_ok=True)
    with _open_folder(bad) as destination:
        os.rename(name, name, src_dir_fd=folder, dst_dir_fd=destination)
    log("bad-report", logging.WARNING, file=bad / name, cause=fault)


def _remove_abandoned(tmp: Path) -> None:
    """A helper that was killed leaves part of a message behind."""
    with suppress(OSError), _open_folder(tmp) as folder:
        for name in os.listdir(folder):  # noqa: PTH208
            if time.time() - os.lstat(name, dir_fd=folder).st_mtime > ABANDONED_SECONDS:
                os.unlink(name, dir_fd=folder)


def _export_backlog(folder: int, names: deque[str]) -> None:
    metrics.spool_reports.set(len(names))
    with suppress(FileNotFoundError):
        age = time.time() - os.lstat(names[0], dir_fd=folder).st_mtime if names else 0
        metrics.spool_age.set(max(age, 0))


@contextmanager
def _open_folder(path: Path) -> Iterator[int]:
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield folder
    finally:
        os.close(folder)
