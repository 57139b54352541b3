"""The whole rollout, as a planner sets it up: on both engines, and the tube that it gives."""

import dataclasses
import math

import jax
import numpy as np
import pytest
from planning.rig import field, map_of, planner_for, seen

import beliefdrive as bd
from beliefdrive.planning.compiling import compiled
from beliefdrive.planning.rollout import Candidate, Search, score_sample, trace_candidate
from beliefdrive.planning.sampling import draw_samples
from beliefdrive.studies.bench_run import watching_rollouts

STEPS = 50


def problem_of(model, observation, terrain=None, **settings):
    """The rollouts of a planner that has just been given `observation`."""
    planner = planner_for(model, terrain, goal=(100, 0), horizon=STEPS * model.dt, samples=16, **settings)
    problems, search = [], planner._replanner.search
    planner._replanner.search = lambda problem, *rest: problems.append(problem) or search(problem, *rest)
    planner.step(observation)
    return problems[0], planner._drivetrain.actions


def held(problem, pedal, steer=0.0, reverses=False):
    candidate = Candidate(np.tile(np.float32([pedal, steer]), (1, STEPS, 1)), np.array([reverses]))
    outcomes = compiled(trace_candidate, problem, candidate, "cpu")(problem, candidate)
    return jax.tree.map(lambda leaf: leaf[0], outcomes)


def width(model, speed, **settings):
    """The lateral standard deviation along a straight run at `speed`, which the governor holds."""
    open_ground = map_of(field(size=(400, 100), resolution=2.0))
    problem, _ = problem_of(model, seen(vx=speed), open_ground, max_speed=abs(speed) + 0.3, **settings)
    return np.sqrt(held(problem, 1.0, reverses=speed < 0).cov[:, 1, 1])


def test_the_engines_agree_on_rough_ground_with_holes_edges_and_nan(rzr_model):
    x, y = np.meshgrid(np.arange(-10, 40, 0.5), np.arange(-15, 15, 0.5))
    elevation = np.where(np.hypot(x - 20, y - 7) < 3, np.nan, 0.4 * np.sin(x / 5) * np.cos(y / 4))
    terrain = bd.Terrain(elevation, 0.5, (-10, -15), np.hypot(x - 15, y + 5) < 1, 0.1 * (x > 25))
    problem, space = problem_of(rzr_model, seen(vx=5.0), terrain)
    samples = draw_samples(77, STEPS, space, np.random.default_rng(0))
    samples.noise[5] = math.nan
    search = Search(problem, np.zeros((STEPS, 2), np.float32), np.uint32(5), True)
    kernels = [compiled(score_sample, search, samples, engine) for engine in ("cpu", "xla")]

    (bounds, costs, actions), (_, expected_costs, expected_actions) = (
        run(search, samples) for run in kernels
    )
    assert (bounds <= costs).all() and (bounds < costs - 0.1).any()
    assert costs[5] == math.inf
    assert (costs < 10).sum() > 5
    assert (costs > 200).sum() > 5
    np.testing.assert_allclose(costs, expected_costs, rtol=2e-3, atol=2e-3)
    np.testing.assert_allclose(actions, expected_actions, atol=2e-3)
    for count in (1, 17):
        fewer = jax.tree.map(lambda leaf, count=count: leaf[:count], samples)
        np.testing.assert_array_equal(kernels[0](search, fewer)[1], costs[:count])

    for place in (math.nan, math.inf, 200.0, -1e4):
        belief = problem.belief._replace(mean=np.float32([place, place, 0, 5, 0, 0]))
        lost = search._replace(problem=dataclasses.replace(problem, belief=belief))
        found, expected = (run(lost, samples)[1] for run in kernels)
        np.testing.assert_allclose(found, expected, rtol=2e-3, atol=2e-3)
        assert (found > costs.min()).all()
        assert math.isfinite(place) or (found == math.inf).all()


def test_screening_leaves_most_tubes_out_and_the_plans_as_they_are(rzr_model):
    def drive(screening):
        terrain = map_of(field([(25, 1.0, 0.5), (40, -4, 1.0)]))
        planner = planner_for(rzr_model, terrain, goal=(100, 0), samples=1024, screening=screening)
        with watching_rollouts() as rollouts:
            plans = [planner.step(seen(time=step / 20, x=0.3 * step, vx=6.0)) for step in range(8)]
        return [plan.mean for plan in plans], np.mean([len(call.result.costs) for call in rollouts])

    (screened, few), (plain, every) = drive(True), drive(False)
    assert every == 1024 and few < 600
    np.testing.assert_allclose(screened, plain, atol=1e-4)


def test_a_tube_that_straddles_a_thin_tree_costs_no_less_than_the_mean(rzr_model):
    problem, _ = problem_of(rzr_model, seen(vx=6.0), map_of(field([(2, 0, 0.3)])), risk="mean")
    unsure = problem.belief._replace(cov=np.diag(np.float32([25, 25, 0, 0, 0, 0])))
    outcome = held(dataclasses.replace(problem, belief=unsure), 1.0)
    sure = held(dataclasses.replace(problem, sigma_scale=0.0), 1.0)
    assert outcome.bound == pytest.approx(sure.cost)
    assert outcome.terms[0] >= 0.99 * sure.terms[0] > 1


def test_the_tube_widens_with_speed(rzr_model):
    slow, medium, fast = (width(rzr_model, speed)[-1] for speed in (3, 7, 13))
    assert slow < medium < fast


def test_the_tube_is_bounded_with_gains_and_grows_without(rzr_model):
    closed, opened = (width(rzr_model, 10, closed_loop=loop) for loop in (True, False))
    assert closed[-1] < 1.25 * closed[STEPS // 2]
    assert opened[-1] > 2 * opened[STEPS // 2]
    assert opened[-1] > 3 * closed[-1]


@pytest.mark.parametrize("speed", [-2.0, 25.0])
def test_the_gains_are_stable_in_reverse_and_beyond_the_trained_speeds(rzr_model, speed):
    assert width(rzr_model, speed)[-1] < width(rzr_model, speed, closed_loop=False)[-1]


def test_uncertainty_costs_nothing_on_open_ground_and_something_beside_a_tree(rzr_model):
    def costs(trees):
        problem, _ = problem_of(rzr_model, seen(vx=6.0), map_of(field(trees)), max_speed=6.3)
        unsure = problem.belief._replace(cov=problem.belief.cov + np.diag(np.float32([1, 1, 0, 0, 0, 0])))
        problems = (
            dataclasses.replace(problem, sigma_scale=0.0),
            dataclasses.replace(problem, belief=unsure),
        )
        return [held(each, 1.0).cost for each in problems]

    sure, unsure = costs([])
    assert unsure == pytest.approx(sure, abs=1e-4)
    sure, unsure = costs([(6, 2.6, 0.5)])
    assert unsure > sure + 0.1


def test_below_a_sigma_scale_of_one_the_same_tube_costs_in_proportion(rzr_model):
    problem, _ = problem_of(rzr_model, seen(vx=6.0), map_of(field([(1.5, 3.6, 0.5)])), max_speed=6.3)

    def collision(scale, deviation):
        cov = np.diag(np.float32([1, 1, 0, 0, 0, 0])) * (deviation / scale) ** 2
        scaled = dataclasses.replace(
            problem,
            sigma_scale=scale,
            belief=problem.belief._replace(cov=cov),
            correction=problem.correction._replace(noise=1e-3),
        )
        return held(scaled, 1.0).terms[0]

    assert collision(1.0, 0.0) == 0 < collision(1.0, 1.0)
    assert collision(0.25, 1.0) == pytest.approx(collision(1.0, 1.0) / 4, rel=0.02)
    assert collision(2.0, 1.0) == pytest.approx(collision(1.0, 1.0), rel=0.02)


@pytest.mark.parametrize("yaw", [0.0, 2.0])
def test_slopes_act_along_the_body_with_the_right_signs(rzr_model, yaw):
    x, y = np.meshgrid(*[np.arange(-110, 110.0)] * 2)
    ahead, left = x * math.cos(yaw) + y * math.sin(yaw), y * math.cos(yaw) - x * math.sin(yaw)

    def on(elevation):
        return problem_of(rzr_model, seen(yaw=yaw, vx=8.0), bd.Terrain(elevation, 1.0, (-110, -110)))[0]

    uphill, level, downhill = (held(on(grade * ahead), 0.0).mean[10, 3] for grade in (0.2, 0.0, -0.2))
    assert uphill + 1 < level < downhill - 1
    banked, off_camber = (on(grade * left) for grade in (-0.45, 0.45))
    assert held(banked, 0.0).mean[5, 4] > held(off_camber, 0.0).mean[5, 4]


def test_starting_beside_one_tree_does_not_excuse_grazing_the_next(rzr_model):
    def safe(trees):
        terrain = map_of(field(trees, resolution=0.25))
        return held(problem_of(rzr_model, seen(vx=3.0), terrain, max_speed=3.3)[0], 1.0).safe

    assert safe([(-2.0, 0, 0.1)])
    assert not safe([(-2.0, 0, 0.1), (8, 0.95, 0.1)])


def test_the_literal_form_agrees_with_the_fast_one_where_the_tube_is_small(rzr_model):
    fast, literal = (width(rzr_model, 10, form=form, sigma_scale=0.1) for form in ("fast", "literal"))
    np.testing.assert_allclose(literal, fast, rtol=0.02)


def test_the_literal_form_takes_its_risk_over_whole_trajectories(rzr_model):
    """One point grazes the left tree and another the right. Step by step, the worst meets both."""

    def collision(form, trees):
        terrain = map_of(field(trees, resolution=0.25))
        settings = {"form": form, "risk": "max", "max_speed": 6.3, "sigma_scale": 3.0, "grip_spread": 0}
        problem, _ = problem_of(rzr_model, seen(vx=6.0), terrain, **settings)
        return held(problem, 1.0).terms[0]

    left, right = (12, 1.8, 0.3), (20, -1.8, 0.3)
    for form, combined in (("fast", sum), ("literal", max)):
        alone = [collision(form, [tree]) for tree in (left, right)]
        assert min(alone) > 0.1
        assert collision(form, [left, right]) == pytest.approx(combined(alone), rel=0.02)


def test_a_constant_q_adds_the_usual_error_of_a_step_and_none_adds_nothing(rzr_model):
    problem, _ = problem_of(rzr_model, seen(yaw=math.pi / 2, vx=8.0), noise="constant", grip_spread=0)
    sure = dataclasses.replace(problem, belief=problem.belief._replace(cov=0 * problem.belief.cov))
    spreads = np.sqrt(np.diag(held(sure, 0.0).cov[0]))
    np.testing.assert_allclose(spreads, rzr_model.surprise_scale[np.array([1, 0, 2, 3, 4, 5])], rtol=1e-3)
    assert not width(rzr_model, 10, noise="none").any()


def test_waiting_does_not_make_a_hazard_cheaper(rzr_model):
    brush = np.zeros((200, 400))
    brush[:, 208:214] = 0.5
    terrain = bd.Terrain(np.zeros((200, 400)), 0.25, (-50, -25), cost=brush)
    problem, _ = problem_of(rzr_model, seen(), terrain, noise="none")

    def cost_after(steps):
        pedal = np.where(np.arange(STEPS) < steps, -1.0, 1.0)
        candidate = Candidate(np.float32([np.c_[pedal, 0 * pedal]]), np.array([False]))
        return compiled(trace_candidate, problem, candidate, "cpu")(problem, candidate).terms[0, 1]

    assert cost_after(20) == pytest.approx(cost_after(5), rel=0.1)
    assert cost_after(5) > 0.01


def test_a_delay_widens_the_tube(rzr_model):
    assert width(rzr_model, 10, delay=0.4)[-1] > 1.2 * width(rzr_model, 10)[-1]
