"""`filterd eval`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from filterd.cli.options import AsJson, ConfigFile
from filterd.cli.terminal import plural, print_json, printable, progress, track, warn
from filterd.errors import InputError

if TYPE_CHECKING:
    from filterd.evaluation.measures import Measures

Index = Annotated[
    Path | None,
    typer.Argument(metavar="INDEX", help="One message a line: spam|ham PATH [USER]."),
]
Folders = Annotated[
    list[str] | None,
    typer.Option(metavar="PATH", help="An mbox, Maildir or folder, instead of INDEX. Repeatable."),
]
FeedbackName = Annotated[
    Literal["all", "errors", "spam-only", "none"],
    typer.Option(help="What is reported: everything, mistakes, missed spam, or nothing."),
]
Warm = Annotated[
    int, typer.Option(min=0, metavar="N", help="Teach the site the first N messages, unscored.")
]
ScoresFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write LABEL LOG_ODDS VERDICT, one a line.")
]
ReportFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the curves as one HTML page.")
]


def evaluate(
    context: typer.Context,
    index: Index = None,
    spam: Folders = None,
    ham: Folders = None,
    feedback: FeedbackName = "all",
    warm: Warm = 0,
    scores: ScoresFile = None,
    report: ReportFile = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Measure filterd on mail whose labels you know.

    Each message is scored and then reported, in the order of INDEX, or by date for --spam and
    --ham. The models start empty and live in memory: the configured store is not touched.
    """
    if (index is None) == (not spam and not ham):
        context.fail("Give either INDEX, or your own mail with --spam and --ham.")

    from filterd.address import Directory
    from filterd.cli.running import Skipped, run
    from filterd.config import load_config
    from filterd.evaluation.folders import by_date
    from filterd.evaluation.measures import measure
    from filterd.evaluation.replay import Feedback, replay
    from filterd.evaluation.report import render
    from filterd.evaluation.streams import read_index
    from filterd.verdict import Label

    settings = load_config(config)
    skipped = Skipped()
    sources = [str(index)] if index else [*(spam or []), *(ham or [])]
    _check_outputs(sources, [path for path in (scores, report) if path])
    with ExitStack() as stack:
        if index:
            stream = read_index(index, Directory(settings.users))
        else:
            with progress("Reading") as advance:
                mail = {
                    Label.SPAM: skipped.read(spam or [], advance),
                    Label.HAM: skipped.read(ham or [], advance),
                }
                stream, undated = stack.enter_context(by_date(mail))
            if undated:
                warn(f"found no date in {plural(undated, 'message')}; spread evenly among the rest")
        if warm >= len(stream):
            cure = "lower --warm" if stream else "check the paths"
            raise InputError(f"nothing to score among {plural(len(stream), 'message')}; {cure}")
        arrivals = track(stream, "Replaying", len(stream))
        trials = run(replay(settings, arrivals, Feedback(feedback), warm))

    warm_up = plural(warm, "message") if warm else "none, so the cautious first days count too"
    if scores:
        scores.write_text("".join(f"{trial}\n" for trial in trials), encoding="utf-8")
    if report:
        facts = {"model": settings.model.kind, "feedback": feedback, "warm-up": warm_up}
        page = render(printable(", ".join(sources)), facts, trials, settings.thresholds)
        report.write_text(page, encoding="utf-8")
    if as_json:
        print_json(measure(trials).as_json())
    else:
        _print_measures(measure(trials), warm_up)
    skipped.exit()


def _check_outputs(sources: list[str], outputs: list[Path]) -> None:
    """Fail now rather than after the replay, and never write over what was given."""
    taken = {Path(source).resolve() for source in sources}
    for output in outputs:
        if output.resolve() in taken:
            raise InputError(f"{output} is named twice and would be overwritten; choose another")
        if output.is_dir() or not output.parent.is_dir():
            raise InputError(f"{output} cannot be written; name a file in a folder that exists")
        taken.add(output.resolve())


def _print_measures(measures: "Measures", warm_up: str) -> None:
    from filterd.evaluation.measures import CONFIDENCE

    print(f"Scored {measures.hams:,} ham and {measures.spams:,} spam. Warm-up: {warm_up}.\n")
    print(f"{'':23}  {CONFIDENCE:.0%} interval")
    for name, value, interval, basis in measures.headlines():
        print(f"{name:13} {value:>9}  {interval:20}  {basis}")
    if not measures.ranking_error:
        print(f"\n{measures.why_unranked}")
