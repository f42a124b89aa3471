"""Which Debian packages each server comes from, and where they are unpacked."""

import fcntl
import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from tests.servers import debian
from tests.servers.debian import Unavailable

HOME = Path(__file__).resolve().parents[2] / ".servers"

# What the start scripts of mail servers take for granted.
SHELL = "base-files dash coreutils sed grep mawk findutils diffutils netbase"
DOVECOT = f"dovecot-imapd dovecot-lmtpd dovecot-sieve {SHELL}"


@dataclass(frozen=True)
class Bundle:
    suite: str
    packages: str
    on_request: bool = False


BUNDLES = {
    "redis": Bundle("bookworm", "redis-server"),
    "redis8": Bundle("trixie", "redis-server"),
    "valkey": Bundle("trixie", "valkey-server"),
    "prometheus": Bundle("trixie", "prometheus promtool"),
    "chromium": Bundle(
        "bookworm", "chromium-headless-shell fontconfig-config fonts-dejavu-core libatomic1"
    ),
    "systemd": Bundle("bookworm", "systemd"),
    "spamc": Bundle("bookworm", "spamc"),
    "postfix": Bundle("bookworm", f"postfix {SHELL}"),
    "dovecot2.3": Bundle("bookworm", DOVECOT),
    "dovecot2.4": Bundle("trixie", DOVECOT),
    "exim": Bundle("bookworm", f"exim4-daemon-heavy util-linux {SHELL}"),
    "opensmtpd": Bundle("bookworm", f"opensmtpd {SHELL}"),
    "pip": Bundle("trixie", "python3-pip-whl", on_request=True),
    "bogofilter": Bundle("bookworm", "bogofilter-bdb", on_request=True),
    "rspamd": Bundle("sid", f"rspamd publicsuffix {SHELL}", on_request=True),
}


def root(name: str) -> Path:
    """The folder that holds a bundle's files. The first call for a bundle fetches it."""
    bundle = BUNDLES[name]
    # A changed list of packages gets a new folder.
    version = hashlib.sha256(f"{bundle.suite} {bundle.packages}".encode()).hexdigest()[:8]
    folder = HOME / f"{name}-{version}"
    if not folder.exists():
        HOME.mkdir(exist_ok=True)
        with (HOME / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                _fetch(name, folder)
    return folder


_failures: dict[str, str] = {}


def _fetch(name: str, folder: Path) -> None:
    if name not in _failures:
        bundle, partial = BUNDLES[name], HOME / "partial"
        shutil.rmtree(partial, ignore_errors=True)
        try:
            debs = debian.download(
                bundle.suite, bundle.packages.split(), HOME / "apt" / bundle.suite
            )
            debian.unpack(debs, partial)
        except Unavailable as error:
            _failures[name] = f"{name} is unavailable: {error}"
        else:
            partial.rename(folder)
            return
    raise Unavailable(_failures[name])
