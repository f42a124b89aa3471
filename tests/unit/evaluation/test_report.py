import re
from xml.etree import ElementTree

import numpy as np
import pytest

from filterd.config import Thresholds
from filterd.evaluation.charts import Axis, Chart
from filterd.evaluation.measures import Trial
from filterd.evaluation.report import render
from filterd.verdict import Label, Result


def page(ham, spam, name="index"):
    trials = [
        Trial(label, float(score), Result.SPAM if score > 2 else Result.HAM)
        for label, scores in ((Label.HAM, ham), (Label.SPAM, spam))
        for score in scores
    ]
    return render(name, {name: name}, trials, Thresholds())


def charts(text):
    drawings = map(ElementTree.fromstring, re.findall("<svg.*?</svg>", text))
    return {drawing.get("aria-label"): drawing for drawing in drawings}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("ham", "spam"),
    [([0], [0]), ([-3, -3, -3], [4]), ([-9e5, 1e-9], [7e6, 3]), (range(-99, 9), range(50))],
)
def test_any_scores_give_six_charts_with_finite_marks(ham, spam):
    text = page(ham, spam)
    assert len(charts(text)) == 6
    assert all(chart.find("polyline").get("points") for chart in charts(text).values())
    assert not re.search(r"\b(nan|inf)\b", text)


@pytest.mark.parametrize(("ham", "spam"), [([1], []), ([], [3, 4])])
def test_one_class_has_no_roc_curve_and_says_why(ham, spam):
    text = page(ham, spam)
    assert "cannot be ranked" in text
    assert "ROC curve" not in charts(text)
    assert len(charts(text)) == 5


def test_the_page_stands_alone_and_names_stay_text():
    text = page([-1], [3], name="<script>{style}</script>")
    assert "&lt;script&gt;{style}" in text
    assert not re.search(r"<script|//|href|src=|url\(|@import", text)


def test_a_line_has_no_more_points_than_it_passes_pixels():
    chart, values = Chart(Axis.linear("x", 0, 1), Axis.linear("y", 0, 1)), np.linspace(0, 1, 99_999)
    chart.line("ham", values, values)
    assert 400 < chart.svg("").count(",") < 700


def test_axes_cover_their_values_with_round_ticks():
    assert Axis.linear("x", -13, 8).ticks == [-15, -10, -5, 0, 5, 10]
    assert Axis.count("x", 2).ticks == [0, 1, 2]
    assert Axis.count("x", 6046).pixels(6046, 0, 200) == 200
    axis = Axis.rare("x", 4000).mirrored()
    assert [axis.label(tick) for tick in axis.ticks] == ["0%", "90%", "99%", "99.9%", "100%"]
    assert axis.pixels([0, 100, 101], 200, 0).tolist() == [200, 0, 0]
