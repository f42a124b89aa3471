"""The files that the daemon makes where they are missing."""

import secrets

from filterd.config import Config
from filterd.errors import ConfigError
from filterd.state import create_private


def prepare_files(config: Config) -> str:
    """Make the spool's folders and the HTTP token, and return the token."""
    try:
        for folder in config.spool, config.spool / "tmp", config.spool / "new":
            if not folder.is_dir():
                folder.mkdir(parents=True, exist_ok=True)
                folder.chmod(0o2770)  # the mail server's user writes here, through our group
        path = config.token_file
        create_private(path, lambda new: new.write_text(secrets.token_urlsafe(32) + "\n"))
        token = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise ConfigError(
            f"{error.filename}: {error.strerror}; let filterd's user write there, or set state_dir"
        ) from None
    if not (token and token.isascii() and token.isprintable()):
        raise ConfigError(f"{path}: not one line of ASCII; delete it, and filterd makes a token")
    return token
