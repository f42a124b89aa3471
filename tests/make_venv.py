"""Make the checkout's .venv, with pip in it. This runs before anything is installed."""

import subprocess
import sys
import venv
from importlib.util import find_spec

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("filterd needs Python 3.11 or later; name one, as in make PYTHON=python3.11")

from tests.servers import bundles
from tests.servers.debian import Unavailable

has_pip = find_spec("ensurepip") is not None
venv.create(".venv", symlinks=True, with_pip=has_pip)
if not has_pip:  # Debian keeps it in a package of its own, which only root can install
    try:
        [wheel] = bundles.root("pip").glob("usr/share/python-wheels/pip-*.whl")
    except Unavailable as error:
        sys.exit(f"This Python has no ensurepip; install python3-venv. ({error})")
    install = [".venv/bin/python", wheel / "pip", "install", "--quiet", "--no-index", wheel]
    sys.exit(subprocess.call(install))
