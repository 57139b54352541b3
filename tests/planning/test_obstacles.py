"""Closed loop among obstacles, gaps and unknown ground."""

import numpy as np
import pytest
from planning.rig import Rig, assert_arrived, field, map_of, parked_and_blocked, wall

import beliefdrive as bd
from beliefdrive.systems.vehicle import RZR


@pytest.mark.parametrize("radius", [0.1, 2.0])
def test_the_vehicle_commits_to_one_side_of_an_obstacle_dead_ahead(rzr_model, radius):
    rig = Rig(rzr_model, field([(45, 0, radius)]))
    rig.planner.set_goal((90, 0))
    sides = []

    def note_side(rig):
        mean = rig.plan.mean
        if 15 < rig.plant.state().x < 43 and mean[-1, 0] > 45:
            sides.append(np.sign(mean[np.argmax(mean[:, 0] > 45), 1]))
        return rig.plan.status == "arrived"

    assert_arrived(rig.run(25, until=note_side), (90, 0))
    assert len(sides) > 20
    assert len(set(sides)) == 1


def test_when_every_plan_collides_the_vehicle_brakes_its_hardest(rzr_model):
    rig = Rig(rzr_model, start=(-60, 0, 0))
    rig.planner.set_goal((100, 0))
    here = rig.run(10, until=lambda rig: rig.plant.state().vx > 10).end
    # The wall is on the map alone, so that the whole stop can be watched.
    rig.planner.set_terrain(map_of(field(wall((here.x + 6, -60), (here.x + 6, 60)))))
    cycles = len(rig.rows)
    trace = rig.run(0.3)
    assert set(rig.statuses[cycles:]) == {"blocked"}
    assert (trace.throttle[cycles:] == 0).all()
    assert (trace.brake[cycles:] == 1).all()


def test_a_wall_that_appears_within_reach_of_the_brakes_is_not_hit(rzr_model):
    world = field(wall((0, -60), (0, 60)))
    rig = Rig(rzr_model, world, start=(-80, 0, 0), terrain=map_of(field()))
    rig.planner.set_goal((60, 0))
    assert rig.run(15, until=lambda rig: rig.plant.state().x > -28).end.vx > 10
    rig.planner.set_terrain(map_of(world))
    rig.run(25, until=parked_and_blocked)
    assert parked_and_blocked(rig)


def test_from_inside_an_obstacles_margin_the_vehicle_drives_out_slowly(rzr_model):
    rig = Rig(rzr_model, field(wall((-6, 1.5), (6, 1.5), radius=0.3), resolution=0.25), start=(0, 0.1, 0))
    rig.planner.set_goal((40, 0))
    trace = rig.run(25)
    assert_arrived(trace, (40, 0))
    assert trace.vx[(trace.y > -0.1) & (trace.x < 6)].max() < 4


def test_unknown_ground_is_driven_round(rzr_model):
    ground = field()
    unknown = np.zeros(ground.elevation.shape, bool)
    unknown[104:137, 300:321] = True  # x from 30 to 40, y from −8 to 8
    rig = Rig(rzr_model, ground, terrain=map_of(ground, unknown))
    rig.planner.set_goal((70, 0))
    trace = rig.run(25)
    assert_arrived(trace, (70, 0))
    assert np.abs(trace.y[(trace.x > 30) & (trace.x < 40)]).min() > 8 + RZR.width / 2


def test_unknown_ground_across_the_whole_map_is_not_entered(rzr_model):
    ground = field(size=(120, 40))
    unknown = np.zeros(ground.elevation.shape, bool)
    unknown[:, 180:190] = True  # x from 30 to 35
    rig = Rig(rzr_model, ground, terrain=map_of(ground, unknown))
    rig.planner.set_goal((50, 0))
    trace = rig.run(25, until=parked_and_blocked)
    assert parked_and_blocked(rig)
    assert trace.x.max() < 30 - RZR.length / 2


def test_costly_ground_is_driven_round(rzr_model):
    ground = field()
    cost = np.zeros(ground.elevation.shape)
    cost[110:131, 300:341] = 0.6  # x from 30 to 50, y from −5 to 5
    rig = Rig(rzr_model, ground, terrain=bd.Terrain(ground.elevation, 0.5, ground.origin, cost=cost))
    rig.planner.set_goal((80, 0))
    trace = rig.run(25)
    assert_arrived(trace, (80, 0))
    assert np.abs(trace.y[(trace.x > 30) & (trace.x < 50)]).min() > 5


def speed_through_gap(model, width, **settings):
    edge = width / 2 + 0.5
    trees = [*wall((0, edge), (0, 20)), *wall((0, -edge), (0, -20))]
    rig = Rig(model, field(trees, size=(200, 40), resolution=0.25), start=(-70, 0, 0), **settings)
    rig.planner.set_goal((80, 0))
    trace = rig.run(30, until=lambda rig: rig.plant.state().x > 3)
    assert trace.end.x > 3
    return trace.vx[trace.x > -10].min()


def test_the_vehicle_slows_for_a_narrow_gap_and_more_so_when_cautious(rzr_model):
    open_ground, wide = (speed_through_gap(rzr_model, width) for width in (30, 8))
    bold, usual, cautious = (speed_through_gap(rzr_model, 2.8, sigma_scale=scale) for scale in (0.3, 1, 2))
    assert wide > 0.95 * open_ground
    assert usual < 0.85 * open_ground
    assert cautious < 0.9 * usual < 0.9 * bold
