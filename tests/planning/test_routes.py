"""Closed loop along routes: the legs in order, turning round, and maps that end or move."""

import dataclasses
import math

import msgspec
import numpy as np
import pytest
from planning.rig import Rig, assert_arrived, field, map_of, miss, parked_and_blocked, wall

from beliefdrive.planning import ground
from beliefdrive.systems.vehicle import RZR

REVERSING = msgspec.structs.replace(RZR, can_reverse=True)
DEAD_END = field([*wall((-12, 4), (12, 4)), *wall((-12, -4), (12, -4)), *wall((12, -4), (12, 4))])


@pytest.fixture(scope="module")
def reversing_model(rzr_model):
    return dataclasses.replace(rzr_model, system=dataclasses.replace(rzr_model.system, vehicle=REVERSING))


def assert_in_order(trace, points, within):
    distances = np.hypot(trace.x[:, None] - np.array(points)[:, 0], trace.y[:, None] - np.array(points)[:, 1])
    row = 0
    for point, distance in zip(points, distances.T, strict=True):
        near = np.flatnonzero(distance[row:] < within)
        assert len(near), f"{point} was missed by {distance[row:].min():.1f} m"
        row += near[0]


@pytest.mark.parametrize(
    "route",
    [
        pytest.param([(0, 0), (50, 0), (50, 8), (0, 8)], id="hairpin"),
        pytest.param([(0, 0), (55, 0), (55, 30), (25, 30), (25, -25)], id="crossing"),
        pytest.param([(0, 0), (50, 0), (15, 0), (60, 0)], id="doubling back"),
    ],
)
def test_the_legs_are_taken_in_order(rzr_model, route):
    rig = Rig(rzr_model)
    rig.planner.set_route(route)
    trace = rig.run(60)
    assert_arrived(trace, route[-1])
    assert_in_order(trace, route, within=6)


def test_a_loop_is_driven_once_though_it_is_sent_again_and_again(rzr_model):
    loop = [(0, 0), (40, 0), (40, 35), (0, 35), (0, 0)]
    rig = Rig(rzr_model)
    for _ in range(40):
        rig.planner.set_route(loop)
        trace = rig.run(1)
        if trace.status == "arrived":
            break
    assert_arrived(trace, (0, 0))
    assert_in_order(trace, loop, within=6)
    rig.planner.set_route(loop)
    assert rig.run(0.01).status == "driving"


def test_a_changed_route_is_joined_where_the_vehicle_is(rzr_model):
    rig = Rig(rzr_model, start=(-60, 0, 0))
    rig.planner.set_route([(-60, 0), (-30, 4), (20, 0)])
    rig.run(10, until=lambda rig: rig.plant.state().x > -12)
    rig.planner.set_route([(-60, 0), (-30, 4), (20, 0), (45, 10)])
    trace = rig.run(15)
    assert_arrived(trace, (45, 10))
    assert np.abs(trace.yaw).max() < 1


def test_a_noisy_path_of_thousands_of_points_is_followed_round_its_hairpin(rzr_model):
    turn = 40 + 11j + 11 * np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 2000))
    path = np.concatenate([np.linspace(0, 40, 2000), turn, np.linspace(40, 0, 2000) + 22j])
    points = np.column_stack([path.real, path.imag]) + np.random.default_rng(0).normal(0, 0.05, (6000, 2))
    rig = Rig(rzr_model)
    rig.planner.set_route(points)
    trace = rig.run(30)
    assert_arrived(trace, points[-1])
    assert_in_order(trace, points[::200], within=3)


def test_a_corridor_keeps_the_vehicle_from_cutting_a_corner(rzr_model):
    worst = {}
    for corridor in (None, 5.0):
        rig = Rig(rzr_model)
        rig.planner.set_route([(0, 0), (45, 0), (75, 30)], corridor=corridor)
        trace = rig.run(25)
        assert_arrived(trace, (75, 30))
        worst[corridor] = np.minimum(np.abs(trace.y), np.abs(trace.y - trace.x + 45) / math.sqrt(2)).max()
    assert worst[5.0] < (5.0 - RZR.width) / 2 + 0.2 < worst[None]


@pytest.mark.parametrize("heading", [math.pi / 2, math.pi])
def test_a_goal_is_reached_with_its_heading(rzr_model, heading):
    rig = Rig(rzr_model)
    rig.planner.set_goal((40, 10), heading=heading)
    trace = rig.run(40)
    assert_arrived(trace, (40, 10))
    assert abs(math.remainder(trace.end.yaw - heading, math.tau)) < 0.35


@pytest.mark.parametrize(("goal", "speed"), [((-30, 0), None), ((0, 6), None), ((-10, 0), 1.5)])
def test_the_vehicle_turns_round_for_a_goal_behind_or_beside_it(rzr_model, goal, speed):
    rig = Rig(rzr_model, max_speed=speed)
    rig.planner.set_goal(goal)
    trace = rig.run(50)
    assert_arrived(trace, goal)
    assert trace.throttle.min() >= 0


def test_a_vehicle_that_can_reverse_backs_out_of_a_dead_end_and_turns_round(reversing_model):
    rig = Rig(reversing_model, DEAD_END, start=(5, 0, 0), vehicle=REVERSING)
    rig.planner.set_goal((-70, 0))
    trace = rig.run(50)
    assert_arrived(trace, (-70, 0))
    assert trace.vx.min() < -1
    assert trace.vx.max() > 5


def test_a_vehicle_that_cannot_reverse_is_blocked_in_a_dead_end(rzr_model):
    rig = Rig(rzr_model, DEAD_END, start=(5, 0, 0))
    rig.planner.set_goal((-70, 0))
    rig.run(15, until=parked_and_blocked)
    assert parked_and_blocked(rig)


@pytest.mark.parametrize("route", [[(500, 0)], [(0, 0), (500, 0), (500, 500)]])
def test_toward_a_goal_beyond_the_map_the_vehicle_stops_at_the_edge(rzr_model, route):
    rig = Rig(rzr_model, terrain=map_of(field(size=(100, 60))))
    rig.planner.set_route(route)
    trace = rig.run(25, until=parked_and_blocked)
    assert parked_and_blocked(rig)
    assert 40 < trace.x.max() < 50 - RZR.length / 2


def test_a_rolling_map_leads_to_a_goal_beyond_it(rzr_model):
    world = field([(-30, 0, 1.0), (10, 1, 1.0)])
    terrain, rig = map_of(world), Rig(rzr_model, world, start=(-80, 0, 0))
    rig.planner.set_route([(-80, 0), (30, 0), (60, 20)])
    for _ in range(60):
        here = rig.plant.state()
        rig.planner.set_terrain(terrain.crop(here.x - 30, here.y - 30, here.x + 30, here.y + 30))
        trace = rig.run(0.5)
        if trace.status == "arrived":
            break
    assert_arrived(trace, (60, 20))
    assert miss(trace, (30, 0))[0] < 8


def test_a_large_map_is_surveyed_piece_by_piece(rzr_model, monkeypatch):
    monkeypatch.setattr(ground, "SURVEYED_WHOLE", 1000)
    rig = Rig(rzr_model, field([(-170, 1, 1.0)], size=(1500, 40), resolution=1.0), start=(-200, 0, 0))
    rig.planner.set_route([(x, 4 * (i % 2)) for i, x in enumerate(range(-200, 201, 40))])
    assert_arrived(rig.run(50), (200, 0))
