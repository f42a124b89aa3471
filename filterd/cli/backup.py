"""`filterd backup` and `filterd restore`."""

import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated

import typer

from filterd.cli.options import AsJson, ConfigFile
from filterd.cli.terminal import plural, print_json, progress

if TYPE_CHECKING:
    from filterd.admin.backup import Contents


def backup(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="The file to write, or - for standard output.")
    ],
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Write every lesson to one file.

    The daemon may go on running. The file can be restored into SQLite or Redis.
    """
    from filterd.admin.backup import STREAM, back_up
    from filterd.cli.running import with_engine

    contents = with_engine(config, lambda engine: back_up(engine, file, progress))
    with redirect_stdout(sys.stderr if file == STREAM else sys.stdout):
        _summarise("Backed up", contents, as_json)


def restore(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A backup, or - for standard input.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard the lessons that the store has now.")
    ] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Fill the store from a backup.

    The whole file is checked before anything changes.
    """
    from filterd.admin.backup import restore
    from filterd.cli.running import with_engine

    contents = with_engine(config, lambda engine: restore(engine, file, replace, progress))
    _summarise("Restored", contents, as_json)


def _summarise(verb: str, contents: "Contents", as_json: bool) -> None:
    if as_json:
        print_json({"lessons": contents.lessons, "users": len(contents.users)})
    else:
        lessons, users = plural(contents.lessons, "lesson"), plural(len(contents.users), "user")
        print(f"{verb} {lessons} of the site and {users}.")
