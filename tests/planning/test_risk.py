import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefdrive.planning.risk import cvar, risk

ONE_BAD = np.float32([0, 0, 0, 100, 0, 0, 0, 0, 0])


@pytest.mark.parametrize(("measure", "expected"), [("cvar", 55.556), ("max", 100), ("mean", 11.111)])
def test_one_bad_point_in_nine(measure, expected):
    assert risk(measure, ONE_BAD, [1 / 9] * 9, 0.2) == pytest.approx(expected, abs=0.001)


@settings(max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(st.integers(-50, 100), st.integers(0, 9)), min_size=1, max_size=9).filter(
        lambda points: any(count for _, count in points)
    ),
    st.integers(1, 20),
)
def test_cvar_is_the_mean_of_the_worst_share_of_a_sorted_population(points, twentieths):
    costs, counts = np.array(points).T
    population = np.sort(np.repeat(costs, 20 * counts))[::-1]
    expected = population[: twentieths * counts.sum()].mean()
    weights = (counts / counts.sum()).tolist()
    assert cvar(np.float32(costs), weights, twentieths / 20) == pytest.approx(expected, abs=1e-3)


def test_the_maximum_ignores_a_point_without_weight():
    assert risk("max", np.float32([1, 50, 3]), [0.5, 0.0, 0.5], 0.2) == pytest.approx(3)


@pytest.mark.parametrize("measure", ["cvar", "max", "mean"])
@pytest.mark.parametrize("bad", [math.nan, math.inf])
@pytest.mark.parametrize("place", [0, 4])
def test_a_cost_that_is_not_finite_is_not_lost(measure, bad, place):
    costs = np.float32([1, 2, 3, 4, 5])
    costs[place] = bad
    assert not np.isfinite(risk(measure, costs, [0.2] * 5, 0.3))
