"""Run an unpacked program on its own libraries, whatever the host has installed."""

import os
import shlex
import subprocess
import tempfile
from html import escape
from importlib.resources import files
from pathlib import Path

from tests.servers.bundles import root
from tests.servers.debian import Unavailable

CHROMIUM_ARGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


def command(bundle: str, program: str) -> list[str]:
    """The start of a command line, as in `[*command("redis", "redis-cli"), "ping"]`."""
    usr = root(bundle) / "usr"
    libraries = _libraries(usr)
    loader = next(libraries.glob("ld-linux*.so.*"))
    path = next(path for folder in ("bin", "sbin") if (path := usr / folder / program).exists())
    search = [libraries, usr / "lib", *(each for each in libraries.iterdir() if each.is_dir())]
    return [str(loader), "--library-path", ":".join(map(str, search)), str(path)]


def run(bundle: str, program: str, *args, **options) -> subprocess.CompletedProcess:
    """Run a program to its end and capture its output. The options are `subprocess.run`'s."""
    options = {"capture_output": True, "text": True, "timeout": 120} | options
    return subprocess.run([*command(bundle, program), *map(str, args)], **options)


def chromium() -> str:
    """The path of a headless Chromium, for Playwright's `executable_path`."""
    folder = root("chromium")
    # Chromium starts its helpers through /proc/self/exe, so it cannot run under a loader of its
    # own. It gets the host's loader, and therefore needs the host's C library.
    libraries = _libraries(folder / "usr")
    for name in ("ld-linux*", "libc", "libdl", "libm", "libpthread", "libresolv", "librt"):
        for library in libraries.glob(f"{name}.so*"):
            library.unlink(missing_ok=True)
    fonts, launcher = folder / "fonts.conf", folder / "launch"
    _replace(fonts, _FONTS.format(folder=escape(str(folder))), 0o644)
    search = f"{libraries}:{libraries}/pulseaudio:{libraries}/nss"
    browser = folder / "usr/lib/chromium/chromium-headless-shell"
    variables = [f"LD_LIBRARY_PATH={search}", f"FONTCONFIG_FILE={fonts}"]
    write_script(launcher, ["env", *variables, browser, *CHROMIUM_ARGS])
    tried = subprocess.run([launcher, "--version"], capture_output=True, text=True)
    if tried.returncode:
        raise Unavailable(f"chromium does not run on this machine: {tried.stderr.strip()}")
    # Playwright's own Node needs libatomic, which a minimal host lacks.
    node = files("playwright") / "driver/node"
    write_script(folder / "node", ["env", f"LD_LIBRARY_PATH={libraries}", node])
    os.environ["PLAYWRIGHT_NODEJS_PATH"] = str(folder / "node")
    return str(launcher)


def write_script(path: Path, words: list) -> None:
    """Make an executable that runs this command with its own arguments added."""
    _replace(path, f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n', 0o755)


def _replace(path: Path, text: str, mode: int) -> None:
    """All at once, since a parallel test may be reading the file."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as new:
        new.write(text)
        os.fchmod(new.fileno(), mode)
    Path(new.name).replace(path)


def _libraries(usr: Path) -> Path:
    return next((usr / "lib").glob("*-linux-gnu*"))


_FONTS = """<fontconfig>
  <dir>{folder}/usr/share/fonts</dir>
  <cachedir>{folder}/var/cache/fontconfig</cachedir>
  <alias><family>sans-serif</family><prefer><family>DejaVu Sans</family></prefer></alias>
  <alias><family>sans</family><prefer><family>DejaVu Sans</family></prefer></alias>
  <alias><family>system-ui</family><prefer><family>DejaVu Sans</family></prefer></alias>
  <alias><family>serif</family><prefer><family>DejaVu Serif</family></prefer></alias>
  <alias><family>monospace</family><prefer><family>DejaVu Sans Mono</family></prefer></alias>
</fontconfig>
"""
