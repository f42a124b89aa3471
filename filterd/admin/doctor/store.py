"""Does the store answer, will it keep its lessons, and does the site know enough?"""

from collections.abc import AsyncIterator

from filterd.admin.doctor.finding import Finding, fine, problem, warning
from filterd.engine import Engine
from filterd.errors import ConfigError, DamagedModelError, StoreError

ENOUGH_LESSONS = 200  # of each class; the alert FilterdSiteKnowsTooLittle agrees


async def check(engine: Engine) -> AsyncIterator[Finding]:
    try:
        site = await engine.site()
        risks = await engine.records.warnings()
        logins = [name async for name in engine.accounts.names() if "@" not in name]
    except DamagedModelError as error:
        yield problem("store", str(error), "Run filterd check --rebuild.")
        return
    except StoreError as error:
        yield problem("store", str(error), "Start the store, or correct store.url.")
        return
    except ConfigError as error:
        yield problem("store", str(error), "Make [store] and [model] match what is stored.")
        return
    yield fine("store", "it answers")
    for risk in risks:
        text, _, cure = risk.partition("; ")
        yield warning("store", text, cure)
    known = f"the site knows {site.hams:,} hams and {site.spams:,} spams"
    if min(site.hams, site.spams) >= ENOUGH_LESSONS:
        yield fine("models", known)
    else:
        yield warning(
            "models",
            f"{known}, so it will flag little",
            f"Teach it {ENOUGH_LESSONS} or more of each, with filterd import or filterd learn.",
        )
    if logins:
        name = min(logins)
        yield warning(
            "models",
            f"{name} is a login name, and mail that is addressed with a domain misses its model",
            f"Set users.domains, then run filterd user rename {name} {name}@DOMAIN.",
        )
