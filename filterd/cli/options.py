"""The arguments that several commands take, so that they agree on names and wording."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="The settings. Default: $FILTERD_CONFIG, else /etc/filterd/filterd.toml.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
MailPaths = Annotated[
    list[str],
    typer.Argument(
        metavar="PATH...",
        help="A message, an mbox, a Maildir or folder with all below it, or - for stdin.",
    ),
]
ScoredUser = Annotated[
    str | None,
    typer.Option(
        "--user", metavar="ADDRESS", help="Use this person's model. Default: the site's alone."
    ),
]


def one_of(context: typer.Context, given: dict[str, object]) -> None:
    if sum(value is not None and value is not False for value in given.values()) != 1:
        *others, last = given
        context.fail(f"Give exactly one of {', '.join(others)} and {last}.")
