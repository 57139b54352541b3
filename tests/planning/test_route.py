import math

import numpy as np
import pytest
from planning.test_costs import BODY

from beliefdrive.errors import InputError
from beliefdrive.planning.drivetrain import Limits
from beliefdrive.planning.navigator import Navigator
from beliefdrive.planning.route import Route
from beliefdrive.terrain import Terrain


def route(points, tolerance=None, heading=None, corridor=None):
    return Route.checked(points, BODY, tolerance, heading, corridor)


def test_a_dense_path_keeps_its_corners_alone():
    corners = np.array([(0, 0), (100, 0), (100, 50)])
    dense = np.concatenate(np.linspace(corners[:-1], corners[1:], 3000).swapaxes(0, 1))
    np.testing.assert_allclose(route(dense).points, corners, atol=0.1)


@pytest.mark.parametrize("xs", [(0, 80, 20, 100), (0, 100, 0, 100), (0, 100, 0)])
def test_a_route_that_doubles_back_on_its_own_line_keeps_its_turns(xs):
    assert route([(x, 0) for x in xs]).points[:, 0].tolist() == list(xs)


def test_a_route_is_joined_at_its_first_near_leg_or_else_at_its_start():
    loop = route([(0, 0), (100, 0), (100, 100), (0, 100), (0, 0)])
    assert loop.joined_from(np.array([-1.0, 2.0]), BODY).legs == 4
    assert loop.joined_from(np.array([99.0, 50.0]), BODY).legs == 3
    assert loop.joined_from(np.array([50.0, 50.0]), BODY).points[:2].tolist() == [[50, 50], [0, 0]]


def test_a_heading_adds_an_approach_unless_the_route_ends_that_way():
    assert route([(0, 0), (50, 0)], heading=math.tau).legs == 1
    _, approach, goal = route([(0, 0), (50, 0)], heading=math.pi / 2).points
    assert approach[0] == pytest.approx(50)
    assert approach[1] < goal[1] - 2 * BODY.turning_radius


@pytest.mark.parametrize(
    ("points", "settings"),
    [
        ([], {}),
        ([1, 2], {}),
        ([(1, 2, 3)], {}),
        ([(1, 2), (3,)], {}),
        ([(math.nan, 0)], {}),
        ([(1, 2)], {"tolerance": 0}),
        ([(1, 2)], {"heading": math.inf}),
        ([(1, 2)], {"corridor": 1.0}),
    ],
)
def test_a_bad_route_is_refused(points, settings):
    with pytest.raises(InputError):
        route(points, **settings)


@pytest.mark.parametrize(("missed_by", "legs_left"), [(0.3, 0), (1.5 * BODY.size.wheelbase, 1)])
def test_a_waypoint_that_is_just_missed_counts_as_passed(missed_by, legs_left):
    corner = route([(0, 0), (50, 0), (50, -50)])
    navigator = Navigator(Terrain(np.zeros((300, 300)), 0.5, (-40, -80)), BODY)
    navigator.set_route(corner)
    limits = Limits(10.0, 2.0, 1.0, 4.0, BODY.turning_radius)
    for x in range(60):
        around = navigator.update(np.array([x, corner.pass_radius(0, 0, BODY) + missed_by]), 20.0, limits)
    assert around.goal_leg == legs_left
