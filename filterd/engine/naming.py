"""Find the model that the postmaster means, even where the settings no longer lead to it."""

from filterd.address import canonical
from filterd.engine.engine import Engine
from filterd.verdict import SITE


async def stored_name(engine: Engine, address: str) -> str:
    """A model under the very name comes first: it may date from before an alias or an opt-out."""
    name, owner = canonical(address), engine.directory.owner_of(address)
    if name not in (SITE, owner) and await engine.accounts.show(name):
        return name
    return owner or engine.directory.require(address)
