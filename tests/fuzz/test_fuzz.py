from contextlib import closing
from itertools import islice

import pytest

from tests.fuzz.runner import TARGETS, fuzz


@pytest.mark.parametrize("name", TARGETS)
def test_a_short_seeded_run(name):
    with closing(fuzz(name, seed=1)) as inputs:
        assert len(list(islice(inputs, 150))) == 150
