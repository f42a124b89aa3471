import pytest

from tests.integration.faults.fault_run import PLACEMENTS, Tally, numbered, recipients_of, run


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_killing_each_process_loses_no_mail_and_no_lesson(placement):
    tally = run(placement, messages=120, kills=4, seed=1, reloads=True)
    assert tally.passed, tally
    assert tally.reports_acknowledged and tally.messages_with_differing_verdicts


def test_the_tally_notices_each_kind_of_harm():
    top = b"X-Filterd-Result: ham\r\nX-Spam-Flag: NO\r\nX-Spam-Status: No\r\nReceived: by mx\r\n"
    whole, (twice, cut_short, _) = top + numbered(0), recipients_of(0)
    tally = Tally()
    tally.count_mail(1, [(twice, whole), (twice, whole), (cut_short, whole[:-1]), ("x", whole)])
    assert (tally.lost, tally.changed_or_misdirected, tally.duplicates) == (2, 2, 1)
    assert not tally.passed
