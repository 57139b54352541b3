import math
from types import SimpleNamespace

import numpy as np
import pytest

import beliefdrive as bd
from beliefdrive.planning.body import Body
from beliefdrive.runtime.brakes import Brakes
from beliefdrive.runtime.guard import Guard
from beliefdrive.systems.vehicle import GRAVITY, RZR

BODY = Body(RZR.dimensions, centre=0.0, turning_radius=8, braking=4, grip=8, can_reverse=True)
GUARD = Guard(BODY, Brakes(reaction=0.4, least_grip=0.3 * GRAVITY, usual_grip=6, strength=5, full_pedal=7))
X = np.arange(-60, 60.1, 0.25) + np.zeros((161, 1))
ROOM = 30 - 0.125 - RZR.length / 2
"""To the near edge of the cells at x = 30."""


def terrain_of(elevation=0 * X, **layers):
    return bd.Terrain(elevation, 0.25, (-60, -20), **layers)


def clearance(terrain, vx=5.0, curvature=1e-9, corrections=(), **optional):
    """Of a plan that runs on at `vx` along a circle."""
    offset = np.arange(1, 51) / 10
    yaw = curvature * vx * offset
    mean = np.stack([np.sin(yaw) / curvature, (1 - np.cos(yaw)) / curvature, yaw], axis=1)
    seen = bd.Observation(0.0, 0.0, 0.0, 0.0, vx, 0.0, vx * curvature, **optional)
    plan = SimpleNamespace(start=0.0, offset=offset, mean=mean, corrections=dict(corrections))
    return GUARD.clear(plan, seen, terrain, 15.0)


def highest(terrain, **plan):
    return clearance(terrain, **plan).speeds[0]


def stoppable(deceleration):
    return pytest.approx(math.sqrt(2 * deceleration * ROOM), rel=0.01)


@pytest.mark.parametrize(
    "terrain",
    [
        terrain_of(obstacles=(X == 30) & (np.arange(161)[:, None] == 83)),
        terrain_of(cost=X >= 30),
        terrain_of(cost=np.where(X >= 30, np.nan, 0)),
        terrain_of(speed_limit=np.where(X >= 30, 0, np.nan)),
        terrain_of(np.where(X >= 30, np.nan, 0)),
        terrain_of(np.where(X >= 30, 1.0, 0)),
        terrain_of(np.where(X >= 30, -1.0, 0)),
        terrain_of().crop(-60, -20, 29.8, 20),
    ],
)
def test_the_speed_is_that_of_a_stop_before_whatever_cannot_be_driven(terrain):
    assert highest(terrain) == stoppable(0.3 * GRAVITY)


@pytest.mark.parametrize(
    ("corrections", "deceleration"),
    [
        ({"grip": 0.2}, 0.2 * BODY.grip),
        ({"braking": math.log(0.4)}, 0.4 * 5),
        ({"grip": 0.6, "braking": 0.5}, 0.3 * GRAVITY),
    ],
)
def test_ice_or_weak_brakes_that_the_self_check_has_found_lengthen_the_stop(corrections, deceleration):
    assert highest(terrain_of(obstacles=X >= 30), corrections=corrections) == stoppable(deceleration)


def test_slopes_count_from_the_map_or_else_from_the_pitch():
    assert highest(terrain_of(-0.2 * X, obstacles=X >= 30)) == stoppable(0.1 * GRAVITY)
    assert highest(terrain_of(0.2 * X, obstacles=X >= 30)) == stoppable(0.5 * GRAVITY)
    assert highest(terrain_of(obstacles=X >= 30), pitch=math.atan(0.2)) == stoppable(0.1 * GRAVITY)
    assert highest(terrain_of(-0.35 * X)) == 0


def test_reversing_looks_behind_and_bends_leave_less_for_braking():
    assert highest(terrain_of(obstacles=(X <= -30) | (X == 5)), vx=-2.0) == stoppable(0.3 * GRAVITY)
    wall = terrain_of(obstacles=X >= 30)
    assert highest(wall, curvature=0.015) < 0.9 * highest(wall)


def test_what_lies_under_the_body_does_not_hold_it():
    assert highest(terrain_of(obstacles=(abs(X) < 1.7) | (X >= 30))) == stoppable(0.3 * GRAVITY)


def test_it_brakes_at_the_last_moment_that_allows_for_delay_and_advises_less():
    way = clearance(terrain_of(obstacles=X >= 30))
    # v (0.4 + 0.1) + v² / (2 μ g) = ROOM
    last = np.roots([1 / (0.6 * GRAVITY), 0.5, -ROOM]).max()
    slower, faster = (bd.Observation(0.0, 0.0, 0.0, 0.0, last + more, 0.0, 0.0) for more in (-0.15, 0.01))
    assert not GUARD.must_brake(way, slower, 0.0, now=0.1)
    assert GUARD.must_brake(way, faster, 0.0, now=0.1)
    assert GUARD.must_brake(way, slower, 2.0, now=0.1)
    assert 0.7 * last < GUARD.advice(way, slower, now=0.1) < 0.9 * last
    way.way.plan.corrections["delay"] = 0.2
    assert GUARD.must_brake(way, slower, 0.0, now=0.1)
