"""The point mass that follows a plan on slippery ground, against closed forms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planning.rig import field, map_of, seen
from planning.test_costs import BODY, cruising
from planning.test_rollout import held, problem_of

from beliefdrive.planning.slide import Slide, least_grip, wariness


def offset(seconds, grip=3.0, **changes):
    slide, situation = Slide.none(), cruising(**{"vx": 20.0, **changes})
    for _ in range(round(seconds / 0.02)):
        slide = slide.after(situation, grip, BODY, 0.02)
    return np.asarray(slide.offset)


def test_a_turn_beyond_the_grip_runs_wide_by_the_shortfall():
    assert offset(1.0, left_acceleration=8.0) == pytest.approx([0, -0.5 * (8 - 3)], rel=0.05)
    assert offset(1.0, left_acceleration=-8.0)[1] > 2


def test_a_gentle_turn_a_banked_one_and_speeding_up_cause_no_slide():
    assert abs(offset(3.0, left_acceleration=1.0)[1]) < 0.01
    assert abs(offset(3.0, left_acceleration=5.0, left_slope=-5 / 9.81)[1]) < 1e-4
    assert not offset(3.0, forward_acceleration=6.0).any()


def test_braking_beyond_the_grip_overshoots_in_the_direction_of_travel():
    ahead = offset(1.0, forward_acceleration=-6.0)[0]
    assert 0.5 * (6 - 3) < ahead < 0.5 * 6
    assert offset(1.0, vx=-20.0, forward_acceleration=6.0)[0] == pytest.approx(-ahead)


@settings(derandomize=True, max_examples=50)
@given(st.floats(0.1, 1), st.floats(0.01, 50), st.floats(0.01, 50))
def test_more_caution_never_counts_on_more_grip(grip, spread, more):
    assert 0 < least_grip(grip, spread + more) <= least_grip(grip, spread) <= grip


@settings(derandomize=True, max_examples=50)
@given(st.floats(0, 10), st.floats(0, 10))
def test_a_wider_tube_is_never_less_wary_of_the_ground(scale, more):
    assert wariness(0) == 1 <= wariness(scale) <= wariness(scale + more) <= 1.5
    assert wariness(1) == 1


@pytest.mark.parametrize("steer", [0.6, -0.6])
def test_a_slide_costs_on_the_outside_of_a_bend_and_not_on_the_inside(rzr_model, steer):
    def outcome(trees=(), **settings):
        terrain = map_of(field(trees, size=(120, 120), resolution=0.25))
        problem, _ = problem_of(rzr_model, seen(vx=8.0), terrain, max_speed=8.3, sigma_scale=0.3, **settings)
        return held(problem, 1.0, steer)

    x, y, yaw = outcome().mean[10:25, :3].T
    inward = 2.6 * np.sign(steer)
    inside, outside = (
        np.c_[x - aside * np.sin(yaw), y + aside * np.cos(yaw), np.full(len(x), 0.3)]
        for aside in (inward, -inward)
    )
    assert outcome(outside).terms[0] > 0.5
    assert outcome(inside).terms[0] == outcome(outside, grip_spread=0).terms[0] == 0
