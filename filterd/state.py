"""Create the files that filterd keeps for itself."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def create_private(path: Path, fill: Callable[[Path], object]) -> None:
    """Where the file is missing, make it appear whole, for its folder's owner alone."""
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        fill(Path(draft.name))
        if os.geteuid() == 0:  # or the daemon could not open what root's command made
            folder = path.parent.stat()
            os.fchown(draft.fileno(), folder.st_uid, folder.st_gid)
        with suppress(FileExistsError):  # another process was quicker
            path.hardlink_to(draft.name)
