"""What `filterd user` does to one person's model."""

import msgspec

from filterd.address import canonical
from filterd.config import Thresholds
from filterd.engine import Engine
from filterd.engine.accounts import Account
from filterd.engine.naming import stored_name
from filterd.errors import InputError

_NO_MODEL = "{} has no model; filterd user list shows who has one"


async def find_account(engine: Engine, address: str) -> Account:
    if account := await engine.accounts.show(await stored_name(engine, address)):
        return account
    raise InputError(_NO_MODEL.format(address))


async def erase(engine: Engine, address: str) -> str:
    name = await _own_name(engine, address)
    if not await engine.accounts.erase(name):
        raise InputError(_NO_MODEL.format(address))
    return name


async def rename(engine: Engine, old: str, new: str) -> tuple[str, str]:
    names = await _own_name(engine, old), engine.directory.require(new)
    if names[0] == names[1]:
        raise InputError(f"{old} and {new} already share one model")
    await engine.accounts.rename(*names)
    return names


async def _own_name(engine: Engine, address: str) -> str:
    """This follows no alias: with a catch-all, a slip of the hand would hit someone else."""
    name = await stored_name(engine, address)
    if name != canonical(address):
        raise InputError(f"{address} shares the model of {name}; to change it, give that name")
    return name


async def move_thresholds(
    engine: Engine, address: str, changes: dict[str, float], reset: bool
) -> tuple[str, Thresholds | None]:
    """The user's name and own thresholds, after any change. None means the site's."""
    name = engine.directory.require(address)
    account = await engine.accounts.show(name)
    thresholds = account.thresholds if account and not reset else None
    if changes:
        before = msgspec.structs.asdict(thresholds or engine.config.thresholds)
        try:
            thresholds = msgspec.convert(before | changes, Thresholds)
        except msgspec.ValidationError:
            wanted = " and ".join(f"{key} {value}" for key, value in (before | changes).items())
            raise InputError(f"{wanted} will not do; keep 0 < ham <= spam < 1") from None
    if changes or (reset and account):
        await engine.accounts.set_thresholds(name, thresholds)
    return name, thresholds
