"""`filterd learn`."""

from typing import Annotated

import typer

from filterd.cli.options import AsJson, ConfigFile, MailPaths, one_of
from filterd.cli.terminal import print_json, progress, tally


def learn(
    context: typer.Context,
    paths: MailPaths,
    spam: Annotated[bool, typer.Option("--spam", help="The messages are spam.")] = False,
    ham: Annotated[bool, typer.Option("--ham", help="The messages are wanted.")] = False,
    forget: Annotated[bool, typer.Option("--forget", help="Take their lessons back.")] = False,
    user: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Teach as this person.")
    ] = None,
    site: Annotated[bool, typer.Option("--site", help="Teach the model that all share.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Teach messages as spam or ham, or forget them.

    Teaching a message again changes nothing, and a new label replaces the old one.
    """
    one_of(context, {"--spam": spam, "--ham": ham, "--forget": forget})
    one_of(context, {"--user": user, "--site": site})

    from filterd.cli.running import Skipped, model_of, with_engine
    from filterd.engine import Engine, Outcome, Report
    from filterd.verdict import Label, Source

    label = None if forget else Label.SPAM if spam else Label.HAM
    skipped = Skipped()

    async def teach(engine: Engine) -> dict[str, int]:
        with progress("Learning") as advance:
            reports = (Report(mail.data, label) for mail in skipped.read(paths, advance))
            outcomes = await engine.learn_many(model_of(engine, user), reports, Source.CLI)
        return {outcome.name.lower(): outcomes[outcome] for outcome in Outcome}

    counts = with_engine(config, teach) | {"skipped": skipped.count}
    if as_json:
        print_json(counts)
    else:
        print(tally(counts))
    skipped.exit()
