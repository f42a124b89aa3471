"""Find the model that the postmaster means, even where the settings no longer lead to it."""

import msgspec

from filterd.address import canonical
from filterd.config import Thresholds
from filterd.engine import Engine
from filterd.engine.accounts import Account
from filterd.errors import InputError


async def find_account(engine: Engine, address: str) -> Account:
    """A model under the very name comes first: it may date from before an alias or an opt-out."""
    for name in canonical(address), engine.directory.owner_of(address):
        if name and (account := await engine.accounts.show(name)):
            return account
    raise InputError(f"{address} has no model; filterd user list shows who has one")


async def erase(engine: Engine, address: str) -> str:
    """Erasing follows no alias: with a catch-all, a slip of the hand would erase someone else."""
    name, owner = canonical(address), engine.directory.owner_of(address)
    if name and await engine.accounts.erase(name):
        return name
    if owner and await engine.accounts.show(owner):
        raise InputError(f"{address} shares the model of {owner}; to erase it, give that name")
    raise InputError(f"{address} has no model; filterd user list shows who has one")


async def rename(engine: Engine, old: str, new: str) -> tuple[str, str]:
    names = (await find_account(engine, old)).name, engine.directory.require(new)
    if names[0] == names[1]:
        raise InputError(f"{old} and {new} already share one model")
    await engine.accounts.rename(*names)
    return names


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
