"""`filterd doctor`."""

import typer

from filterd.cli.options import AsJson, ConfigFile
from filterd.cli.terminal import FAILED, coloured, plural, print_json, printable

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


def doctor(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Look over the set-up, and say what to put right.

    It examines the settings, the store, the models, permissions, each listener and next hop, and
    a Postfix on this machine. It sends no mail. A problem gives exit status 1; a warning does not.
    """
    from filterd.admin.doctor import Level, examine
    from filterd.cli.running import with_engine
    from filterd.engine import Engine
    from filterd.proxy import check_tls

    levels: list[Level] = []

    async def print_findings(engine: Engine) -> None:
        async for finding in examine(engine, check_tls):
            levels.append(finding.level)
            if as_json:
                print_json(finding._asdict())
                continue
            level = coloured(f"{finding.level:8}", _COLOURS[finding.level])
            print(level, printable(f"{finding.topic}: {finding.text}"))
            if finding.cure:
                print(" " * 8, printable(finding.cure))

    with_engine(config, print_findings)
    problems, warnings = levels.count(Level.PROBLEM), levels.count(Level.WARNING)
    if not as_json:
        print(f"\n{plural(problems, 'problem')}, {plural(warnings, 'warning')}")
    if problems:
        raise typer.Exit(FAILED)
