"""Download Debian packages and unpack them into a folder, installing nothing.

apt gets a private state with an empty status file, so it fetches every dependency, the C library
included, and neither reads nor changes what the host has installed. No maintainer script runs.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
RELEASES = {"bullseye", "bookworm", "trixie", "forky", "sid", "stable", "testing", "unstable"}


class Unavailable(Exception):
    """A server cannot be had or run on this machine. The text names it and says why."""


def download(suite: str, packages: Iterable[str], state: Path) -> list[Path]:
    """The .deb files of these packages and of all that they depend on."""
    if not (shutil.which("apt-get") and KEYRING.exists()):
        raise Unavailable("it needs apt-get and the package debian-archive-keyring")
    shutil.rmtree(state / "archives", ignore_errors=True)
    for folder in ("lists/partial", "archives/partial", "empty"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    (state / "sources.list").write_text(f"deb [signed-by={KEYRING}] {_mirror()} {suite} main\n")
    settings = {
        "Dir::Etc::Main": "/dev/null",
        "Dir::Etc::Parts": state / "empty",  # keeps the host's hooks out
        "Dir::Etc::Preferences": "/dev/null",
        "Dir::Etc::PreferencesParts": state / "empty",
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": state / "empty",
        "Dir::State": state,
        "Dir::State::Status": state / "status",
        "Dir::Cache": state,
        "Dir::Log": state,
        "Debug::NoLocking": "true",
        "Acquire::Retries": "3",
        "Acquire::Languages": "none",
    }
    with tempfile.NamedTemporaryFile("w") as config:
        for line in _output("apt-config", "dump", "Acquire").splitlines():  # the host's proxy
            if not line.startswith("Acquire::IndexTargets"):
                print(line, file=config)
        for name, value in settings.items():
            print(f'{name} "{value}";', file=config, flush=True)
        apt = ("env", f"APT_CONFIG={config.name}", "apt-get", "--quiet", "--yes")
        _output(*apt, "update", "--error-on=any")
        _output(*apt, "install", "--download-only", "--no-install-recommends", *packages)
    return sorted((state / "archives").glob("*.deb"))


def unpack(debs: Iterable[Path], root: Path) -> None:
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / "usr" / name).chmod(0o755)
        (root / name).symlink_to(f"usr/{name}")
    (root / "usr").chmod(0o755)
    (root / "usr/bin/awk").symlink_to("mawk")
    tar = ["tar", "-x", "--keep-directory-symlink", "-C", root]
    tar += ["--no-same-owner", "--no-same-permissions"]  # leaves no set-user-ID program about
    tar += [f"--exclude=./usr/share/{unused}" for unused in ("doc", "man", "locale")]
    for deb in debs:
        with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", deb], stdout=subprocess.PIPE) as files:
            _output(*tar, stdin=files.stdout)
        deb.unlink()


def _mirror() -> str:
    if chosen := os.environ.get("DEBIAN_MIRROR"):
        return chosen
    fields = "$(REPO_URI) $(RELEASE) $(COMPONENT)"
    sources = _output("apt-get", "indextargets", "--no-release-info", "--format", fields)
    for source in sources.splitlines():
        uri, release, component = source.rsplit(" ", 2)
        is_debian = uri.rstrip("/").endswith(("/debian", "/debian.list"))
        if is_debian and release in RELEASES and component == "main":
            return uri
    raise Unavailable("apt's sources name no Debian mirror; set DEBIAN_MIRROR to the URL of one")


def _output(*command: str | Path, stdin=None) -> str:
    done = subprocess.run(command, stdin=stdin, capture_output=True, text=True, umask=0o022)
    if done.returncode:
        raise Unavailable(" ".join(done.stderr.strip().splitlines()[-3:]))
    return done.stdout
