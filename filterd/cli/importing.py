"""`filterd import`."""

from dataclasses import asdict
from typing import Annotated

import typer

from filterd.cli.options import AsJson, ConfigFile, one_of
from filterd.cli.terminal import plural, print_json, printable, progress


def import_mail(
    context: typer.Context,
    maildirs: Annotated[
        str | None,
        typer.Argument(
            metavar="MAILDIRS",
            help="A path like '/var/vmail/{domain}/{user}/Maildir', or with --user, one Maildir.",
        ),
    ] = None,
    doveadm: Annotated[bool, typer.Option("--doveadm", help="Read through Dovecot.")] = False,
    user: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Only this person's mailbox.")
    ] = None,
    junk: Annotated[
        list[str] | None, typer.Option(metavar="FOLDER", help="One more name for Junk. Repeatable.")
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="FOLDER", help="Leave this folder out. Repeatable.")
    ] = None,
    min_age: Annotated[
        float, typer.Option(metavar="HOURS", min=0, help="Leave newer mail for a later import.")
    ] = 0,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and learn nothing.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Learn from people's mailboxes.

    Junk is spam, and read mail elsewhere is ham; Trash, Sent and Drafts are left out. It never
    overrules a person's own report, and is safe to stop and to repeat.
    """
    one_of(context, {"MAILDIRS": maildirs, "--doveadm": doveadm})

    from filterd.admin.importing import Folders, Imported, Importer, find_mailboxes
    from filterd.cli.running import Skipped, with_engine
    from filterd.engine import Engine

    skipped = Skipped()
    results: list[Imported] = []

    async def run(engine: Engine) -> None:
        folders = Folders(junk or (), skip or ())
        importer = Importer(engine, folders, skipped, progress, min_age, dry_run)
        async for result in importer.run(find_mailboxes(engine.directory, maildirs, user)):
            results.append(result)
            if as_json:
                print_json(asdict(result))
            elif result.spam or result.ham:
                print(f"{printable(result.user)}: {result.spam:,} spam, {result.ham:,} ham")

    with_engine(config, run)
    if not as_json:
        spam, ham, unchecked, known = (
            sum(getattr(result, name) for result in results)
            for name in ("spam", "ham", "unchecked", "known")
        )
        print(
            f"{'Would teach' if dry_run else 'Taught'} {spam:,} spam and {ham:,} ham for "
            f"{plural(len(results), 'user')}. Left out: {known:,} imported before, "
            f"{unchecked:,} in Junk on filterd's word alone, {skipped.count:,} unreadable."
        )
    skipped.exit()
