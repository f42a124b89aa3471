"""Feed filterd's parsers mutated input: python -m tests.fuzz SECONDS [TARGET...]"""

import argparse
import logging
import random
import time
from contextlib import closing

from tests.fuzz.runner import TARGETS, fuzz

parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__)
parser.add_argument("seconds", type=float, help="how long to run each target")
parser.add_argument("targets", nargs="*", help=f"any of {', '.join(TARGETS)}; by default all")
parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="repeats a run")
arguments = parser.parse_args()
if unknown := set(arguments.targets) - set(TARGETS):
    parser.error(f"no target is called {unknown.pop()}; choose from {', '.join(TARGETS)}")

logging.disable(logging.WARNING)
for name in arguments.targets or TARGETS:
    end, count, slowest = time.monotonic() + arguments.seconds, 0, 0.0
    with closing(fuzz(name, arguments.seed)) as inputs:
        while time.monotonic() < end:
            count, slowest = count + 1, max(slowest, next(inputs))
    print(f"{name}: {count} inputs passed, the slowest in {slowest:.2f} s (seed {arguments.seed})")
