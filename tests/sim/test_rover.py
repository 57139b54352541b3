"""The simulated rover, and the whole way from its logs to the planner's driving it."""

import math

import numpy as np
import pytest
from oscillator import Oscillator
from planning.rig import field, map_of, planner_for, seen
from sim.proving_ground import ROVER, park, slope

import beliefdrive as bd
from beliefdrive.sim.course import Course
from beliefdrive.sim.motors import ACCELERATION
from beliefdrive.sim.signals import Twist


def after(plant, command, seconds):
    plant.advance(command, seconds)
    return plant.state()


@pytest.mark.parametrize("command", [Twist(1.5, 0), Twist(-0.8, 0), Twist(0, 1), Twist(1, -0.6)])
def test_the_rover_follows_its_command_and_stops(command):
    plant = park(vehicle=ROVER)
    state = after(plant, command, 3)
    assert state.vx == pytest.approx(command.speed_command, abs=0.04)
    assert state.yaw_rate == pytest.approx(command.yaw_rate_command, rel=0.2, abs=0.01)
    assert np.abs(after(plant, Twist(), 2)[4:7]).max() < 0.01


def test_the_rover_holds_on_a_slope():
    plant = park(slope(20), ROVER, (0, 0, 1.0))
    assert math.dist(plant.state()[1:3], after(plant, Twist(), 5)[1:3]) < 0.005


@pytest.fixture(scope="module")
def rover_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("rover") / "rover.safetensors"
    bd.train(bd.collect(5, vehicle=ROVER), ROVER, recipe=bd.Recipe(steps=400)).save(path)
    return bd.load(path)


def test_a_model_finds_the_rovers_ramp_and_predicts_unseen_drives(rover_model):
    assert rover_model.system.vehicle == ROVER
    assert 9.81 * rover_model.system.ramp[0] == pytest.approx(ACCELERATION, rel=0.15)
    scores = bd.evaluate(rover_model, bd.collect(2.5, seed=1, vehicle=ROVER))
    assert scores.error < 0.15 * scores.curves.baseline_error[-1]
    assert scores.coverage > 0.85


def test_the_planner_drives_the_rover_over_the_demo(rover_model):
    run = bd.simulate("demo", rover_model, config=bd.PlannerConfig(samples=512, max_speed=1.5))
    assert run.outcome == "goal"
    assert 1.2 < run.mean_speed < 1.5
    assert run.log.channels["speed_command"].max() <= 1.5
    assert "throttle" not in run.log.channels


def test_the_rover_turns_round_in_a_passage_too_narrow_for_an_arc(rover_model):
    walls = [(x, y, 0.1) for x in np.arange(-8, 8, 0.15) for y in (-1.0, 1.0)]
    course = Course.on(field(walls, (20, 10), 0.1), "passage", [(0, 0), (2, 0), (-6, 0)])
    run = bd.simulate(course, rover_model, config=bd.PlannerConfig(samples=512))
    assert run.outcome == "goal"
    assert math.cos(run.log.channels["yaw"][-1]) < -0.5


def test_a_rovers_stop_is_both_commands_zero(rover_model):
    planner = planner_for(rover_model, map_of(field(size=(30, 30), resolution=0.2)), (8, 4))
    plan = planner.step(seen(vx=1.0, yaw_rate=0.5))
    assert plan.command_at(0.2).speed_command > 0.3
    assert plan.command_at(0.2).yaw_rate_command != 0
    assert plan.command_at(60) == (0, 0)
    assert planner.step(seen(0.05, x=math.nan)).command_at(0.05) == (0, 0)


def test_a_model_drives_no_vehicle_of_another_kind(rzr_model):
    with pytest.raises(bd.InputError, match="cannot drive a skid_steer"):
        bd.simulate("demo", rzr_model, vehicle=ROVER)
    with pytest.raises(bd.InputError, match="Only cars and rovers"):
        bd.simulate("demo", bd.BeliefModel.untrained(Oscillator(), 0.05, 1.0))
