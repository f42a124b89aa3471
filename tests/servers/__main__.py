"""`python -m tests.servers [NAME...]`: fetch the named servers, or all that the tests use."""

import argparse

from tests.servers.bundles import BUNDLES, root
from tests.servers.debian import Unavailable

parser = argparse.ArgumentParser(prog="python -m tests.servers", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BUNDLES))
names = parser.parse_args().names
if unknown := set(names) - set(BUNDLES):
    parser.error(f"no such server: {', '.join(unknown)}; choose from {', '.join(BUNDLES)}")

for name in names or [name for name, bundle in BUNDLES.items() if not bundle.on_request]:
    try:
        root(name)
        print(f"{name} is ready", flush=True)
    except Unavailable as error:
        print(f"{error}; its tests will be skipped", flush=True)
