"""How commands speak: results on standard output; progress and faults on standard error."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

import typer

if TYPE_CHECKING:
    from filterd.verdict import Verdict

Item = TypeVar("Item")
Advance = Callable[[int], None]

# Exit statuses. Ctrl-C gives 130.
FAILED = 1
USAGE = 2
TRY_LATER = 75  # EX_TEMPFAIL in sysexits.h, which mail servers understand


def printable(text: str) -> str:
    """Text from mail or file names, made unable to break a line or to steer a terminal."""
    return text if text.isprintable() else repr(text)[1:-1]


def coloured(text: str, colour: str) -> str:
    wanted = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return typer.style(text, fg=colour) if wanted else text


def verdict_line(verdict: "Verdict", source: str) -> str:
    colour = {"spam": "red", "ham": "green"}.get(verdict.result, "yellow")
    return f"{coloured(f'{verdict.result:6}', colour)} {verdict.probability:.3f}  {source}"


def warn(text: str) -> None:
    print(f"filterd: {printable(text)}", file=sys.stderr)


def print_json(value: object) -> None:
    import msgspec

    print(msgspec.json.encode(value).decode())


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def tally(counts: Mapping[str, int]) -> str:
    """Like "12 messages: 10 learned, 2 unchanged"."""
    parts = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return plural(sum(counts.values()), "message") + (f": {parts}" if parts else "")


def no_progress(steps: int) -> None:
    pass


@contextmanager
def progress(title: str, total: int | None = None, wanted: bool = True) -> Iterator[Advance]:
    """A bar, where standard error is a terminal. Yields the function that moves it on."""
    if not (wanted and sys.stderr.isatty()):
        yield no_progress
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn(title, markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn() if total else bars.TextColumn("{task.completed:,.0f}"),
        bars.TimeRemainingColumn() if total else bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda steps: bar.advance(task, steps)


def track(items: Iterable[Item], title: str, total: int | None = None) -> Iterator[Item]:
    with progress(title, total) as advance:
        for item in items:
            yield item
            advance(1)
