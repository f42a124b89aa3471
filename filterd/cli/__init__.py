"""The `filterd` command. Each sub-command has a file, and does its work by calling a lower layer.

Every file here is imported for `--help`, so each imports the rest of filterd inside its function.
"""

import io
import os
import sys
from typing import Annotated

import typer

from filterd import __version__
from filterd.cli import backup, check, doctor, explain, files, importing, learn, score, serve, user
from filterd.cli.eval import evaluate
from filterd.cli.terminal import FAILED, TRY_LATER, USAGE, warn
from filterd.errors import ConfigError, FilterdError, StoreError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # rich takes longer to load than everything else on the way to --help
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(serve.serve)
app.command()(learn.learn)
app.command()(score.score)
app.command()(explain.explain)
app.command("import")(importing.import_mail)
app.command()(backup.backup)
app.command()(backup.restore)
app.command()(check.check)
app.command()(doctor.doctor)
app.command()(files.files)
app.add_typer(user.app, name="user")
app.command("eval")(evaluate)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"filterd {__version__}")
        raise typer.Exit


@app.callback()
def filterd(
    context: typer.Context,
    config: Annotated[str | None, typer.Option(hidden=True)] = None,
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """A mail filter that learns what each recipient calls spam."""
    if config is not None:
        context.fail("Put --config after the command's name.")


def main() -> None:
    # filterd multiplies no matrices, and idle BLAS threads cost CPU at every start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        try:
            app(prog_name="filterd")
        finally:
            sys.stdout.flush()  # here, and not at exit, where a failure would print a traceback
    except FilterdError as error:
        warn(str(error))
        statuses = {StoreError: TRY_LATER, ConfigError: USAGE}
        raise SystemExit(statuses.get(type(error), FAILED)) from None
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            warn(": ".join(map(str, filter(None, [error.filename, error.strerror or error]))))
        sys.stdout = io.StringIO()  # what could not be written is not tried again
        raise SystemExit(FAILED) from None
