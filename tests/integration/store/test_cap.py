"""What goes when a person has more lessons than the cap."""

from collections import Counter

from filterd.config import Limits
from filterd.engine import Report
from filterd.verdict import Label, Source
from tests.mail import make_mail

ALICE = "alice@example.org"


async def test_no_report_of_the_person_s_own_makes_way_for_an_import(new_engine):
    engine = await new_engine(limits=Limits(user_lessons=20))
    for source, numbers in (Source.CLI, range(15)), (Source.IMPORT, range(15, 30)):
        reports = [Report(make_mail("ham", number), Label.HAM) for number in numbers]
        await engine.learn_many(ALICE, reports, source)
    kept = Counter(lesson.source for lesson in await engine.accounts.lessons(ALICE))
    assert kept == {Source.CLI: 15, Source.IMPORT: 3}
