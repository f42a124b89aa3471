"""`filterd score`."""

import sys
from collections import Counter, deque
from collections.abc import Iterator

from filterd.cli.options import AsJson, ConfigFile, MailPaths, ScoredUser
from filterd.cli.terminal import Advance, print_json, printable, progress, tally, verdict_line


def score(
    paths: MailPaths, user: ScoredUser = None, as_json: AsJson = False, config: ConfigFile = None
) -> None:
    """Print the verdict on each message.

    A line holds the verdict, the probability of spam and where the message is. Nothing is learned.
    """
    from filterd.cli.running import Skipped, model_of, with_engine
    from filterd.engine import Engine

    skipped = Skipped()
    sources: deque[str] = deque()
    results: Counter[str] = Counter()

    def messages(advance: Advance) -> Iterator[bytes]:
        for mail in skipped.read(paths, advance):
            sources.append(printable(mail.source))
            yield mail.data

    async def print_verdicts(engine: Engine) -> None:
        # On a terminal the verdicts themselves show the progress.
        with progress("Scoring", wanted=not sys.stdout.isatty()) as advance:
            async for verdict in engine.score_many(model_of(engine, user), messages(advance)):
                results[verdict.result] += 1
                if as_json:
                    print_json({"source": sources.popleft(), **verdict.as_json()})
                else:
                    print(verdict_line(verdict, sources.popleft()))

    with_engine(config, print_verdicts)
    if results.total() > 1 and sys.stderr.isatty():
        print(tally({**results, "skipped": skipped.count}), file=sys.stderr)
    skipped.exit()
