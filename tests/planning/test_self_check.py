"""The self-check, against a simulated vehicle that differs from the trained one in a known way."""

import dataclasses

import numpy as np
import pytest
from planning.rig import field, planner_for, seen, wall

import beliefdrive as bd
from beliefdrive.planning.self_check import SelfCheck
from beliefdrive.sim.conditions import CONDITIONS, ORDINARY, Conditions
from beliefdrive.sim.course import Course

BENDS = [(-60, 0), (-25, 0), (0, 18), (25, 0), (50, 10)]


def drive(model, conditions, route=BENDS, trees=(), **settings):
    config = bd.PlannerConfig(samples=128, **settings)
    return bd.simulate(Course.on(field(trees), "field", route), model, config=config, conditions=conditions)


def after(run, seconds):
    return next(said for said in run.explanations if said.time > seconds)


def test_on_ordinary_ground_it_changes_next_to_nothing(rzr_model):
    run, unchecked = drive(rzr_model, ORDINARY), drive(rzr_model, ORDINARY, self_check=False)
    said = after(run, 10)
    assert said.noise_scale < 1.2
    assert said.corrections["grip"] > 0.9
    assert abs(said.corrections["steer_offset"]) < 0.02
    assert run.duration < 1.03 * unchecked.duration
    assert after(unchecked, 10).corrections == unchecked.explanations[0].corrections


@pytest.mark.parametrize(
    ("conditions", "name", "truth", "within"),
    [
        (CONDITIONS["bent"], "steer_offset", 0.12, 0.025),
        (Conditions(steer_offset=-0.2), "steer_offset", -0.2, 0.025),
        (CONDITIONS["late"], "delay", 0.2, 0.05),
        (CONDITIONS["load"], "drive", -np.log(1.5), 0.2),
    ],
)
def test_a_steady_fault_is_corrected_and_not_widened_for(rzr_model, conditions, name, truth, within):
    run = drive(rzr_model, conditions)
    said = after(run, 10)
    assert run.outcome == "goal"
    assert said.corrections[name] == pytest.approx(truth, abs=within)
    assert said.noise_scale < 1.3


def test_a_load_lowers_the_expected_braking_before_the_brakes_are_first_used(rzr_model):
    run = drive(rzr_model, Conditions(load=1.0), route=[(-60, 0), (60, 0)])
    assert run.log.channels["brake"][(run.log.time > 0.5) & (run.log.time < 5)].max() < 0.05
    assert -np.log(2) < after(run, 5).corrections["braking"] < -0.15


def test_on_ice_it_stops_before_a_wall_that_the_unchecked_planner_hits(rzr_model):
    def outcome(**settings):
        trees = wall((26, -12), (26, 12))
        return drive(rzr_model, CONDITIONS["ice"], [(-70, 0), (20, 0)], trees, **settings).outcome

    assert outcome() == "goal"
    assert outcome(self_check=False) == "collision"


def checks(model, size, seconds, check=None, since=0.0):
    """Feed it misses of `size` standard deviations, which no correction changes."""
    check = check or SelfCheck(model)

    def replay(trials):
        count = len(trials.delays)
        return np.tile([size, 0, 0, 0, 0, 0.0], (count, 1)), np.tile(np.eye(6), (count, 1, 1))

    for time in since + np.arange(0, seconds, 0.05):
        if check.is_due(time):
            check.check(time, replay)
    return check


def test_the_noise_widens_quickly_to_what_covers_the_misses_and_relaxes_slowly(rzr_model):
    assert checks(rzr_model, 2.0, 3).noise_scale == 1
    check = checks(rzr_model, 2 * 2.448, 3)
    assert check.noise_scale == pytest.approx(2, rel=0.06)
    assert 1.6 < checks(rzr_model, 0.0, 2, check, since=3).noise_scale < 1.9
    assert checks(rzr_model, 0.0, 40, check, since=5).noise_scale < 1.02


def test_absurd_misses_leave_it_bounded(rzr_model):
    for size in (1e9, np.nan, np.inf):
        check = checks(rzr_model, size, 5)
        assert 1 <= check.noise_scale <= 3
        assert np.isfinite(list(check.summary.values())).all()


def test_at_its_most_cautious_the_vehicle_still_creeps_through_a_gap(rzr_model, monkeypatch):
    worst = SelfCheck(rzr_model).correction._replace(grip=0.18, noise=3.0)
    monkeypatch.setattr(SelfCheck, "correction", worst)
    trees = wall((0, -60), (0, -2.25)) + wall((0, 2.25), (0, 60))
    assert drive(rzr_model, ORDINARY, [(-15, 0), (10, 0)], trees).outcome == "goal"


def test_a_restart_of_the_clock_forgets_the_corrections(rzr_model):
    planner = planner_for(rzr_model, goal=(100, 0), samples=16)
    straight = seen(vx=8.0, applied=bd.Command(0.2, 0.0, 0.1))
    for time in np.arange(0, 4, 0.05):
        plan = planner.step(dataclasses.replace(straight, time=time, x=8 * time))
    assert plan.corrections["steer_offset"] < -0.02
    assert planner.step(straight).corrections["steer_offset"] == 0
