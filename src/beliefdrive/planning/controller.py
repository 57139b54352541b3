"""Risk-aware control of any System under the user's own costs, with no terrain and no route."""

import dataclasses
import math
from collections import namedtuple
from collections.abc import Callable
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import ArrayLike

from beliefdrive.belief.model import BeliefModel
from beliefdrive.errors import InputError
from beliefdrive.planning.checks import clock_fault
from beliefdrive.planning.config import PlannerConfig
from beliefdrive.planning.history import Reading
from beliefdrive.planning.messages import Plan
from beliefdrive.planning.replanner import Replanner
from beliefdrive.planning.rollout import Action, Terms
from beliefdrive.planning.sampling import ActionSpace
from beliefdrive.planning.schedule import CommandRules
from beliefdrive.systems.system import Command, Ground, State

Cost = Callable[..., Any]
"""A JAX function, or a callable pytree such as a `jax.tree_util.Partial` or an Equinox module."""

_NOISE = 0.3
"""The largest standard deviation of the sampling noise, as a share of a control's range."""
_LARGEST_STATE = 1e12


class Controller:
    """Minimises ∫ cost(mean, command) + risk[hazard(sigma point)] dt + final_cost(mean at the end).

    Args:
        cost: Per second, of the mean state and the command.
        limits: The lowest and the highest command.
        hazard: Per second, of a state. Infinity forbids that state.
        final_cost: Of the mean state at the horizon.
        rest: The command to search around at first, and to send after a fault or past a plan's end.
            By default the one nearest zero.
        config: Its limits on speed and steering are a vehicle's, and have no effect here.
    """

    def __init__(
        self,
        model: BeliefModel,
        *,
        cost: Cost,
        limits: tuple[ArrayLike, ArrayLike],
        hazard: Cost | None = None,
        final_cost: Cost | None = None,
        rest: ArrayLike | None = None,
        config: PlannerConfig | None = None,
    ) -> None:
        config, model = config or PlannerConfig(), model.reading(model.system.controls)
        self._system, self._origin = model.system, np.zeros(len(model.system.states))
        self._rules = rules = _rules(model.system.controls, limits, rest)
        # Actions count from the resting command, since sampling centres on zero.
        low, high = rules.low - rules.rest, rules.high - rules.rest
        space = ActionSpace(low, high, _NOISE * (high - low), np.zeros((1, len(low))), cost_unit=None)
        costs = (_as_pytree(function) for function in (cost, hazard or _free, final_cost or _free))
        self._task = _UserTask(low, high, rules.rest, np.zeros(len(model.system.ground)), *costs)
        self._task.check(len(self._origin))
        self._replanner = Replanner(model, config, config.horizon or model.horizon, space, self._task)
        self.engine = self._replanner.engine

    @property
    def config(self) -> PlannerConfig:
        return self._replanner.config

    def configure(self, **changes: Any) -> None:
        """Change `sigma_scale`, from the next step on."""
        self._replanner.configure(changes, ("sigma_scale",))

    def set_costs(
        self, *, cost: Cost | None = None, hazard: Cost | None = None, final_cost: Cost | None = None
    ) -> None:
        """Give costs new values, such as a new target. Their code and shapes stay, so nothing compiles."""
        given = {"cost": cost, "point_cost": hazard, "final_cost": final_cost}
        changes: dict[str, Any] = {
            name: _as_pytree(function) for name, function in given.items() if function is not None
        }
        if any(_form(new) != _form(getattr(self._task, name)) for name, new in changes.items()):
            raise InputError(
                "A new cost must be the same function as the old, with values of the same shapes. "
                "Bind what changes with jax.tree_util.Partial(function, values)."
            )
        self._task = dataclasses.replace(self._task, **changes)

    def step(self, time: float, state: ArrayLike, now: float | None = None) -> Plan:
        """Plan from `state`, measured at `time`. `now` is the present, where that is later."""
        system, replanner, rules = self._system, self._replanner, self._rules
        state, now = np.array(state, np.float64), time if now is None else now
        if state.shape != self._origin.shape:
            raise InputError(f"The state has shape {state.shape}, but must be: {', '.join(system.states)}.")
        if not (np.abs(state) < _LARGEST_STATE).all():
            return replanner.halt("fault", f"The state is {state}.", now, rules)
        if reason := clock_fault(time, now):
            return replanner.halt("fault", reason, now, rules)

        now = max(now, time)
        unseen = (np.full(len(group), math.nan) for group in (system.ground, system.sensors))
        reading = Reading(time, state, next(unseen), next(unseen))
        if replanner.runs_on(time, now):
            replanner.observe(reading, now)
        else:
            replanner.restart(reading, now, rules.rest)
        replanner.check_itself(self._task, self._origin)
        outcome, _ = replanner.search(replanner.problem(self._task, self._origin))
        if not math.isfinite(outcome.cost):
            return replanner.halt("fault", "No plan has a finite cost.", now, rules)
        return replanner.plan("driving", "", outcome, self._origin, rules)


class _UserTask(eqx.Module):
    """The user's costs as a rollout's Task. It carries nothing from step to step."""

    hazards: ClassVar = ("hazard",)
    terms: ClassVar = ("hazard", "cost", "final_cost")

    low: np.ndarray
    high: np.ndarray
    rest: np.ndarray
    level: np.ndarray
    cost: Cost
    point_cost: Cost
    final_cost: Cost

    def check(self, states: int) -> None:
        state, command = (jax.ShapeDtypeStruct((n,), np.float32) for n in (states, len(self.rest)))
        for name, function, arguments in (
            ("cost", self.cost, (state, command)),
            ("hazard", self.point_cost, (state,)),
            ("final_cost", self.final_cost, (state,)),
        ):
            result = jax.eval_shape(lambda f, *values: f(*values), function, *arguments)
            if getattr(result, "shape", None) != ():
                raise InputError(f"{name} must return one number, not {result}.")

    def ground(self, state: State) -> Ground:
        return jnp.asarray(self.level)

    def begin(self, state: State, reverses: Array, lot: Array | float) -> None:
        return None

    def adapted(self, status: None, planned: Action) -> Action:
        return planned

    def unforeseen(self, status: None) -> tuple[State, Array]:
        return jnp.zeros(1), jnp.zeros(1)

    def inputs(self, status: None, state: State, wanted: Action) -> tuple[Action, Command, Ground]:
        action = jnp.clip(wanted, self.low, self.high)
        return action, self.rest + action, self.ground(state)

    def advance(self, status: None, action: Action, before: State, after: State) -> tuple[None, Terms]:
        return None, {"cost": jnp.asarray(self.cost(after, self.rest + action), jnp.float32)}

    def hazard(self, status: None, point: State, haste: float = 1.0) -> Array:
        return jnp.asarray(self.point_cost(point), jnp.float32)[None]

    def discount(self, status: None) -> float:
        return 1.0

    def finish(self, status: None, state: State) -> tuple[Terms, Array]:
        return {"final_cost": jnp.asarray(self.final_cost(state), jnp.float32)}, jnp.ones((), bool)


def _free(state: State) -> float:
    return 0.0


def _as_pytree(function: Cost) -> Cost:
    if not callable(function):
        raise InputError(f"A cost must be a function, not {type(function).__name__}.")
    if jax.tree_util.all_leaves([function]):
        return jax.tree_util.Partial(function)
    # As floats, so that a target given as (1, 2) may later be (1.5, 2).
    return jax.tree.map(lambda leaf: float(leaf) if type(leaf) is int else leaf, function)


def _form(tree: Any) -> Any:
    return jax.tree.structure(tree), [np.shape(leaf) for leaf in jax.tree.leaves(tree)]


def _rules(controls: tuple[str, ...], limits: Any, rest: ArrayLike | None) -> CommandRules:
    problem = f"limits must be (low, high), finite and with low ≤ rest ≤ high, for: {', '.join(controls)}."
    try:
        low, high = (np.full(len(controls), limit, np.float64) for limit in limits)
        resting = np.clip(0.0, low, high) if rest is None else np.full(len(controls), rest, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(problem) from error
    if not (np.isfinite([low, high]).all() and (low <= resting).all() and (resting <= high).all()):
        raise InputError(problem)
    named = namedtuple("Command", controls, rename=True)  # type: ignore[misc]
    return CommandRules(low, high, np.full(len(controls), math.inf), resting, named)
