"""A running daemon drains the spool, through a restart and a dead store."""

from tests.daemon import wait_until
from tests.mail import make_mail

ALICE = "alice@example.org"


def report(site, count, first=0):
    spool = site.state_dir / "spool"
    for number in range(first, first + count):
        draft = site.folder / "draft"
        draft.write_bytes(f"spam {ALICE}\n".encode() + make_mail("spam", number))
        (spool / "new").mkdir(parents=True, exist_ok=True)
        draft.rename(spool / f"new/{number:019}")
    return spool / "new"


def test_reports_made_while_filterd_is_down_are_learned(site):
    new = report(site, 500)
    with site:
        wait_until(lambda: not any(new.iterdir()))
        assert site.lessons() == {ALICE: (0, 500)}
        site("check")


def test_reports_wait_for_the_store(make_site, redis_server):
    with make_site("redis") as site:
        redis_server.stop()
        new = report(site, 3)
        wait_until(lambda: site.metric("filterd_spool_reports") == 3)
        report(site, 2, first=3)
        wait_until(lambda: site.metric("filterd_spool_reports") == 5)
        assert site.metric("filterd_spool_age_seconds") > 0
        redis_server.start()
        wait_until(lambda: site.metric("filterd_spool_reports") == 0)
        assert (site.lessons(), list(new.iterdir())) == ({ALICE: (0, 5)}, [])
