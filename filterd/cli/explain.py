"""`filterd explain`."""

from typing import TYPE_CHECKING, Annotated

import typer

from filterd.cli.options import AsJson, ConfigFile, MailPaths, ScoredUser
from filterd.cli.terminal import plural, print_json, printable, verdict_line

if TYPE_CHECKING:
    from filterd.engine import Explanation

_ROW = "{:>8}  {:>7} {:>13}  {:>7} {:>13}  {}"


def explain(
    paths: MailPaths,
    user: ScoredUser = None,
    limit: Annotated[int, typer.Option(metavar="N", min=0, help="Features to show.")] = 20,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Show what moved each message's score most.

    Positive log-odds speak for spam. The first column adds up to the score.
    """
    from filterd.cli.running import Skipped, model_of, with_engine
    from filterd.engine import Engine

    skipped = Skipped()

    async def print_explanations(engine: Engine) -> None:
        model = model_of(engine, user)
        for mail in skipped.read(paths):
            explanation = await engine.explain(mail.data, model)
            if as_json:
                print_json({"source": printable(mail.source), **explanation.as_json(limit)})
            else:
                print(verdict_line(explanation.verdict, printable(mail.source)))
                _print_table(explanation, limit)

    with_engine(config, print_explanations)
    skipped.exit()


def _print_table(explanation: "Explanation", limit: int) -> None:
    def share(log_odds: float, counts: tuple[float, float]) -> tuple[str, str]:
        return (f"{log_odds:+.3f}", "{:.2f}/{:.2f}".format(*counts)) if any(counts) else ("", "")

    def total(log_odds: float, name: str) -> None:
        print(_ROW.format(f"{log_odds:+.3f}", "", "", "", "", name))

    print(_ROW.format("log-odds", "site", "ham/spam", "user", "ham/spam", "feature"))
    for each in explanation.evidence[:limit]:
        shares = *share(each.site, each.site_counts), *share(each.user, each.user_counts)
        feature = f"{each.family}: {printable(each.text)}"
        print(_ROW.format(f"{each.log_odds:+.3f}", *shares, feature))
    if rest := explanation.evidence[limit:]:
        total(sum(each.log_odds for each in rest), plural(len(rest), "other feature"))
    total(explanation.base, "before any feature")
    total(explanation.verdict.log_odds, "in all\n")
