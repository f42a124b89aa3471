from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from filterd.bayes.counts import Counts, Layers, Table
from filterd.store.packing import pack_counts, squeeze_features, unpack_counts, unsqueeze_features

KEYS = np.array([0, 1 << 8, 5 << 8, (1 << 31) - 256, 1 << 31, (1 << 32) - 256], np.uint32)
weights = st.integers(-40_000, 40_000) | st.integers(-2, 2)
lessons = st.lists(
    st.tuples(
        st.lists(st.sampled_from(KEYS.tolist())), st.integers(0, 1), st.tuples(weights, weights)
    )
)


def counts_of(lesson):
    keys, column, by_part = lesson
    return Counts.of_lesson(np.array(sorted(keys), np.uint32), column, by_part)


@given(lessons)
def test_every_shape_of_model_adds_up_like_a_dictionary(lessons):
    expected = Counter()
    for keys, column, by_part in lessons:
        for key in keys:
            expected[key, column] += by_part[key >> 31]
    terms = [unpack_counts(pack_counts(counts_of(lesson))) for lesson in lessons]
    layers, table = Layers(Counts.sum(terms[:1])), Table()
    for term in terms[1:]:
        layers += term
    for term in terms:
        table += term
    for model in Counts.sum(terms), layers, table:
        assert model.lookup(KEYS).tolist() == [
            [expected[k, 0], expected[k, 1]] for k in KEYS.tolist()
        ]
        assert model.totals[-1].sum() == len(lessons)


@given(lessons)
def test_taking_lessons_out_leaves_nothing(lessons):
    terms = list(map(counts_of, lessons))
    assert Counts.sum(terms) + -Counts.sum(terms[::-1]) == Counts()


@given(st.lists(st.integers(0, (1 << 32) - 1) | st.sampled_from(KEYS.tolist())))
def test_squeezed_features_come_back(numbers):
    features = np.array(sorted(numbers), np.uint32)
    assert unsqueeze_features(squeeze_features(features)).tolist() == sorted(numbers)


@given(st.sampled_from([7, -7]), st.lists(st.integers(-(1 << 31), (1 << 31) - 1), max_size=20))
def test_packed_counts_come_back_with_the_values_that_do_not_fit(usual, unusual):
    values = np.full((100, 2), usual, np.int32)
    values.reshape(-1)[: 3 * len(unusual) : 3] = unusual
    counts = Counts(np.arange(100, dtype=np.uint32), values)
    assert unpack_counts(pack_counts(counts)) == counts
