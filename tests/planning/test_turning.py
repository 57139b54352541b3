import math

import numpy as np
import pytest

from beliefdrive.planning import turning

RADIUS = 7.0


@pytest.fixture
def detour(monkeypatch):
    """The way to a point, less the distance to it."""
    monkeypatch.setattr(turning, "_SWERVE_WEIGHT", 0.0)
    monkeypatch.setattr(turning, "_DETOUR_WEIGHT", 1.0)
    return lambda ahead, aside, slack=1e-9: turning.turning_cost(np, ahead, aside, RADIUS, slack)


@pytest.mark.parametrize("arc", [0.0, 0.4, 2.0, math.pi, 4.5])
@pytest.mark.parametrize("straight", [1.0, 5.0])
def test_the_way_is_an_arc_and_a_straight_to_either_side(detour, arc, straight):
    point = 1j * RADIUS * (1 - np.exp(1j * arc)) + straight * np.exp(1j * arc)
    for aside in (point.imag, -point.imag):
        assert detour(point.real, aside) == pytest.approx(RADIUS * arc + straight - abs(point), abs=1e-6)


def test_the_turning_circles_centre_takes_a_straight_and_three_quarters_of_a_turn(detour):
    assert detour(0.0, RADIUS) == pytest.approx(1.5 * math.pi * RADIUS)


@pytest.mark.parametrize("point", [(0.0, 0.0), (-0.5, 0.5), (0.0, -0.9)])
def test_a_point_within_the_slack_needs_no_turn(point):
    assert turning.turning_cost(np, *point, RADIUS, 1.0) == pytest.approx(0)
