"""`filterd user` and its sub-commands."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from filterd.cli.options import AsJson, ConfigFile
from filterd.cli.terminal import print_json

if TYPE_CHECKING:
    from filterd.config import Thresholds
    from filterd.engine import Engine

app = typer.Typer(help="Look after people's models.", no_args_is_help=True)

Address = Annotated[str, typer.Argument(metavar="ADDRESS", help="An address or a login name.")]
_ROW = "{:>7} {:>7}  {}"


@app.command("list")
def list_users(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """List everyone who has a model."""
    from filterd.cli.running import with_engine

    async def print_users(engine: "Engine") -> None:
        names = sorted([name async for name in engine.accounts.names()])
        if not as_json:
            print(_ROW.format("ham", "spam", "user"))
        for name in names:
            if not (account := await engine.accounts.show(name)):
                continue  # erased meanwhile
            if as_json:
                print_json(account.as_json())
            else:
                print(_ROW.format(account.hams, account.spams, name))

    with_engine(config, print_users)


@app.command()
def show(address: Address, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Show the size and age of a person's model."""
    from filterd.admin.users import find_account
    from filterd.cli.running import with_engine

    account = with_engine(config, lambda engine: find_account(engine, address))
    if as_json:
        print_json(account.as_json())
        return
    print(f"user        {account.name}")
    print(f"lessons     {account.hams:,} ham, {account.spams:,} spam")
    if account.oldest and account.newest:
        print(f"taught      {_day(account.oldest)} to {_day(account.newest)}")
    print(f"model       {account.features:,} features, {account.bytes:,} bytes")
    print(f"thresholds  {_describe(account.thresholds)}")


@app.command()
def rename(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The name that has the model.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The name that is to have it.")],
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Move a person's lessons to a new address."""
    from filterd.admin import users
    from filterd.cli.running import with_engine

    old, new = with_engine(config, lambda engine: users.rename(engine, old, new))
    if as_json:
        print_json({"old": old, "new": new})
    else:
        print(f"Renamed {old} to {new}.")


@app.command()
def export(
    address: Address,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
    config: ConfigFile = None,
) -> None:
    """Print all that is held about a person, as JSON."""
    from filterd.admin.users import find_account
    from filterd.cli.running import with_engine

    async def gather(engine: "Engine") -> object:
        return await engine.accounts.export((await find_account(engine, address)).name)

    print_json(with_engine(config, gather))


@app.command()
def erase(address: Address, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Erase a person's model, and their share of the site's."""
    from filterd.admin import users
    from filterd.cli.running import with_engine

    name = with_engine(config, lambda engine: users.erase(engine, address))
    if as_json:
        print_json({"erased": name})
    else:
        print(f"Erased {name}.")


@app.command()
def thresholds(
    address: Address,
    ham: Annotated[
        float | None, typer.Option(metavar="P", help="Mail is ham below this probability.")
    ] = None,
    spam: Annotated[
        float | None, typer.Option(metavar="P", help="Mail is spam above this probability.")
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Go back to the site's.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Show or move a person's thresholds."""
    from filterd.admin.users import move_thresholds
    from filterd.cli.running import with_engine

    changes = {key: value for key, value in (("ham", ham), ("spam", spam)) if value is not None}
    name, own = with_engine(config, lambda engine: move_thresholds(engine, address, changes, reset))
    if as_json:
        print_json({"user": name, "thresholds": own})
    else:
        print(f"{name}: {_describe(own)}")


def _describe(own: "Thresholds | None") -> str:
    return f"ham below {own.ham}, spam above {own.spam}" if own else "the site's thresholds"


def _day(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment))
