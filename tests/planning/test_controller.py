"""The Controller on a system that the package does not know: a puck that is pushed about, under gravity."""

import math
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial

import beliefdrive as bd
from beliefdrive import kernel
from beliefdrive.planning import Controller

LIMITS, HOVER = ([-4, 0], [4, 20]), (0, 9.81)


class Puck(bd.System):
    states: ClassVar = ("x", "z", "vx", "vz")
    controls: ClassVar = ("push", "lift")
    forces: ClassVar = {"side": 1.0, "up": 1.0}
    symmetry: ClassVar = bd.Symmetry(translations=("x", "z"))

    def derivative(self, state, effort, ground, forces):
        return jnp.concatenate([state[2:], effort + forces - jnp.array(HOVER)])

    def gains(self, state):
        return jnp.array([[4.0, 0, 3, 0], [0, 4, 0, 3]])


MODEL = bd.BeliefModel.untrained(Puck(), dt=0.1, horizon=2.0)


def toward(target, state, command):
    return jnp.sum((state[:2] - target) ** 2) + 0.3 * jnp.sum(state[2:] ** 2)


def scaled_toward(scale, state, command):
    return scale * toward(np.float32([3, 1]), state, command)


def beyond_the_fence(state):
    return 1e3 * jnp.maximum(state[0] - 3, 0)


def controller_for(cost=None, hazard=None, **settings):
    config = bd.PlannerConfig(**{"samples": 256, **settings})
    cost = cost or Partial(toward, np.float32([3, 1]))
    return Controller(MODEL, cost=cost, hazard=hazard, limits=LIMITS, rest=HOVER, config=config)


def fly(controller, state=(0, 0, 0, 0), start=0.0, seconds=6.0):
    state, dt = np.array(state, np.float64), 0.05
    for time in start + np.arange(0, seconds, dt):
        command = np.array(controller.step(time, state).command_at(time))
        assert (command >= LIMITS[0]).all()
        assert (command <= LIMITS[1]).all()
        state += dt * np.concatenate([state[2:] + dt / 2 * (command - HOVER), command - HOVER])
    return state


@pytest.mark.parametrize("scale", [1e-4, 1.0, 1e4])
def test_it_settles_on_the_target_whatever_the_costs_unit(scale):
    assert fly(controller_for(Partial(scaled_toward, scale))) == pytest.approx([3, 1, 0, 0], abs=0.15)


def test_a_new_target_compiles_nothing(monkeypatch):
    controller = controller_for()
    state = fly(controller, seconds=1.0)
    monkeypatch.setattr(kernel, "build", None)
    controller.set_costs(cost=Partial(toward, np.float32([-2, 4])))
    controller.configure(sigma_scale=2)
    assert fly(controller, state, start=1.0) == pytest.approx([-2, 4, 0, 0], abs=0.15)
    with pytest.raises(bd.InputError, match="same function"):
        controller.set_costs(cost=lambda state, command: state[0])


def test_more_caution_keeps_further_from_a_hazard():
    ends = [fly(controller_for(hazard=beyond_the_fence, sigma_scale=scale))[0] for scale in (0, 0.3, 0.8)]
    assert 3.05 > ends[0] > ends[1] + 0.1 > ends[2] + 0.2


def test_the_engines_give_the_same_plan():
    cpu, xla = (controller_for(engine=engine).step(0.0, (0, 0, 1, 0)) for engine in ("cpu", "xla"))
    assert cpu.command_at(0.0)._fields == ("push", "lift")
    assert cpu.cov.shape == (20, 4, 4)
    np.testing.assert_allclose(cpu.mean, xla.mean, atol=0.01)


def test_a_bad_state_or_cost_is_a_fault_that_rests_and_passes():
    controller = controller_for()
    faults = [controller.step(0.0, (math.nan, 0, 0, 0)), controller.step(math.nan, np.zeros(4))]
    controller.set_costs(cost=Partial(toward, np.float32([math.nan, 0])))
    faults.append(controller.step(0.1, np.zeros(4)))
    assert [(plan.status, plan.command_at(0.1)) for plan in faults] == [("fault", HOVER)] * 3
    controller.set_costs(cost=Partial(toward, np.float32([3, 1])))
    plan = controller.step(0.2, np.zeros(4))
    assert plan.status == "driving"
    assert plan.command_at(0.2).push > 0
    assert plan.command_at(5.0) == HOVER


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"limits": ([0, 0, 0], [1, 1, 1])}, "push, lift"),
        ({"limits": (1, -1)}, "limits"),
        ({"limits": (-math.inf, 1)}, "limits"),
        ({"rest": (9, 9)}, "limits"),
        ({"cost": lambda state, command: state}, "one number"),
        ({"hazard": 3.0}, "function"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(bd.InputError, match=message):
        Controller(MODEL, **{"cost": jax.jit(lambda state, command: state[0]), "limits": LIMITS, **arguments})


def test_the_planner_points_to_the_controller():
    with pytest.raises(bd.InputError, match="Controller"):
        bd.Planner(MODEL, bd.Terrain(np.zeros((9, 9)), 1.0))
