"""`filterd check`."""

from typing import Annotated

import typer

from filterd.cli.options import AsJson, ConfigFile
from filterd.cli.terminal import FAILED, plural, print_json, printable, progress


def check(
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="First add the counts up afresh from the lessons.")
    ] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Prove that the counts equal the sum of the lessons."""
    from filterd.cli.running import with_engine
    from filterd.engine import Engine

    async def audit(engine: Engine) -> list[str]:
        if rebuild:
            with progress("Rebuilding"):
                await engine.audit.rebuild()
        with progress("Checking"):
            return await engine.audit.check()

    faults = with_engine(config, audit)
    if as_json:
        print_json({"faults": faults})
    elif faults:
        print(*map(printable, faults), sep="\n")
        cure = "restore a backup" if rebuild else "run filterd check --rebuild"
        print(f"{plural(len(faults), 'fault')}; {cure}.")
    else:
        print("The counts equal the sum of the lessons.")
    if faults:
        raise typer.Exit(FAILED)
