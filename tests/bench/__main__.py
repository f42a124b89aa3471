"""Measure filterd beside rspamd and bogofilter, and print one table. See docs/speed.md."""

import argparse
import random
import tempfile
from pathlib import Path

import uvloop

from tests.bench import commands, growth, scale, serving
from tests.bench.bench import Bench
from tests.bench.samples import PARTS, Samples
from tests.servers.debian import Unavailable

GROUPS = {
    group.__name__: group
    for group in (
        *(serving.proxy, serving.report, commands.score, commands.learn, serving.recipients),
        *(
            scale.users,
            scale.site,
            scale.delay,
            serving.redis,
            scale.memory,
            commands.start,
            growth.growth,
        ),
    )
}
_LINE = "{:44}{:>11}  {:18}{:>11}{:>7}  {:12}{}"


def parse_arguments():
    parser = argparse.ArgumentParser("python -m tests.bench", description=__doc__)
    parser.add_argument("mail", nargs="*", type=Path, help="folders of mail; default: generated")
    parser.add_argument("--rows", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--repeats", type=int, default=5, metavar="N")
    parser.add_argument(
        "--part", choices=PARTS[1:], default="aside", help="which third of the mail to measure on"
    )
    parser.add_argument(
        "--long-run", type=int, default=30_000, metavar="N", help="messages for the memory rows"
    )
    arguments = parser.parse_args()
    if arguments.repeats < 1 or arguments.long_run < 10_000:
        parser.error("--repeats must be at least 1, and --long-run at least 10000")
    for folder in arguments.mail:
        if not folder.exists():
            parser.error(f"{folder} does not exist; name a folder of mail, a Maildir or an mbox")
    return arguments


async def main(arguments):
    random.seed(0)
    status = 0
    if not arguments.mail:
        print("Generated mail is only a rough guide. For real mail: make bench MAIL=folder")
    samples = Samples(arguments.mail, arguments.part)
    print(*samples.describe(), "", sep="\n")
    print(_LINE.format("Work", "filterd", "Against", "", "Ratio", "Spread", "Target"), flush=True)
    with tempfile.TemporaryDirectory(prefix="filterd-bench-") as folder:
        async with Bench(Path(folder), samples, arguments.repeats, arguments.long_run) as bench:
            for name in arguments.rows:
                try:
                    async for row in GROUPS[name](bench):
                        print(_LINE.format(*row.cells()).rstrip(), flush=True)
                except Unavailable as cause:
                    print(f"{name}: skipped; {cause}", flush=True)
                except AssertionError as cause:  # a server did not do the work that was timed
                    print(f"{name}: failed; {cause}", flush=True)
                    status = 1
    return status


if __name__ == "__main__":
    raise SystemExit(uvloop.run(main(parse_arguments())))
