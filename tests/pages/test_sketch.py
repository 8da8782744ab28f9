"""The charts that need no script."""

import math

import pytest
from streamlit.testing.v1 import AppTest

from ui.widgets import sketch


@pytest.mark.parametrize(
    ("values", "ticks"),
    [([400], [0, 100, 200, 300, 400]), ([1, math.nan], [0, 0.2, 0.4, 0.6, 0.8, 1]), ([-2.5, 1], [-3, -2, -1, 0, 1])],
)
def test_ticks_are_round_and_take_in_the_values(values, ticks):
    assert sketch.linear("", values).ticks == pytest.approx(ticks)


def test_a_line_on_a_log_scale_breaks_where_a_loss_is_not_positive():
    up = sketch.logarithmic("", [1, -3, 0, 10])
    assert up.ticks == [1, 10, 100]
    assert sketch._route(sketch.percent(""), up, [(0, 1), (0.2, 10), (0.5, -3), (1, 10)]) == "M0 100h0L20 50M100 50h0"


def test_names_stay_text():
    def page():
        from ui.widgets import sketch

        axis = sketch.percent("<hr>")
        sketch.show(axis, axis, [sketch.Line("<hr>", [(0, 1)], "red")], 100)
        sketch.ranges(axis, {"<hr>": ([0.2, 0.4], 0.9)}, "<hr>", "<hr>")

    bodies = [element.proto.body for element in AppTest.from_function(page).run().get("html")]
    assert len(bodies) == 2 and all("&lt;hr&gt;" in body and "<hr>" not in body for body in bodies)
