"""One sample's rollout: the belief along the horizon, and what it costs. Every engine runs this code."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from beliefdrive.belief.model import Belief, BeliefModel
from beliefdrive.planning.compiling import STATIC
from beliefdrive.planning.risk import risk
from beliefdrive.planning.sampling import Sample, noise_basis, noise_coefficients
from beliefdrive.planning.sigma_points import sigma_points, sigma_weights
from beliefdrive.systems.frames import body_axes
from beliefdrive.systems.system import Command, Ground, State

Action = Float[Array, " actions"]
"""What the optimiser samples. A task turns it into a command."""


class Task(Protocol):
    """What a rollout is for. A pytree; `status` is whatever it carries from one step to the next."""

    def ground(self, state: State) -> Ground:
        """The ground under `state`, for a past in which it was not observed."""

    def begin(self, state: State, reverses: Bool[Array, ""]) -> Any:
        """The status at the start."""

    def inputs(self, status: Any, state: State, wanted: Action) -> tuple[Action, Command, Ground]:
        """The action within all limits, its command, and the ground under the system."""

    def advance(self, status: Any, action: Action, before: State, after: State) -> tuple[Any, Array]:
        """The next status, and the cost per second of the mean's step."""

    def hazard(self, status: Any, point: State) -> Array:
        """The cost per second of being at a sigma point."""

    def finish(self, status: Any, state: State) -> tuple[Array, Bool[Array, ""]]:
        """The cost of ending at `state`, and whether the mean was safe all the way."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Problem:
    """All that the samples of one cycle share."""

    model: BeliefModel
    task: Task
    belief: Belief
    committed: Float[np.ndarray, "steps controls"]
    """The part of each step's command that has been sent already and is still on its way."""
    free_share: Float[np.ndarray, "steps controls"]
    """The share of each step that a new command can still reach."""
    sigma_scale: float
    risk_measure: str = field(metadata=STATIC)
    tail_fraction: float = field(metadata=STATIC)
    closed_loop: bool = field(metadata=STATIC)


class Search(NamedTuple):
    problem: Problem
    last_plan: Float[np.ndarray, "steps actions"]
    key: np.uint32
    may_reverse: bool


class Candidate(NamedTuple):
    actions: Float[np.ndarray, "steps actions"]
    reverses: Bool[np.ndarray, ""]


class Outcome(NamedTuple):
    cost: Array
    safe: Bool[Array, ""]
    actions: Float[Array, "steps actions"]
    """Within all limits."""
    commands: Float[Array, "steps controls"]
    mean: Float[Array, "steps states"]
    cov: Float[Array, "steps states states"]


def score_sample(search: Search, sample: Sample) -> tuple[Array, Float[Array, "steps actions"]]:
    """A sample's cost, and its actions within all limits."""
    steps = len(search.last_plan)
    coefficients = noise_coefficients(search.key, sample)

    def wanted(inputs: tuple[Array, Action, Array]) -> Action:
        step, planned, basis = inputs
        return jnp.where(step < sample.onset, planned, sample.held) + basis @ coefficients

    per_step = (jnp.arange(steps, dtype=jnp.float32), search.last_plan, noise_basis(steps))
    outcome = _roll_out(search.problem, sample.reverses & search.may_reverse, wanted, per_step)
    return outcome.cost, outcome.actions


def trace_candidate(problem: Problem, candidate: Candidate) -> Outcome:
    return _roll_out(problem, candidate.reverses, lambda action: action, candidate.actions)


def _roll_out(problem: Problem, reverses: Any, wanted: Callable[[Any], Action], per_step: Any) -> Outcome:
    model, task = problem.model, problem.task
    weights = sigma_weights(len(model.system.states))

    def step(carry: tuple[Belief, Any, Array], inputs: tuple) -> tuple[tuple, tuple]:
        (before, status, total), (own, committed, free_share) = carry, inputs
        action, command, ground = task.inputs(status, before.mean, wanted(own))
        belief = model.advance(before, committed + free_share * command, ground, problem.closed_loop)
        status, cost = task.advance(status, action, before.mean, belief.mean)
        # Uncertainty has no cost of its own: it costs only where a sigma point touches something.
        points = sigma_points(
            belief.mean, belief.cov, body_axes(model.system, belief.mean), problem.sigma_scale
        )
        hazards = jax.vmap(task.hazard, (None, 0))(status, points)
        cost += risk(problem.risk_measure, hazards, weights, problem.tail_fraction)
        return (belief, status, total + cost * model.dt), (action, command, belief.mean, belief.cov)

    start = (problem.belief, task.begin(problem.belief.mean, reverses), jnp.zeros(()))
    (last, status, total), path = jax.lax.scan(step, start, (per_step, problem.committed, problem.free_share))
    final_cost, safe = task.finish(status, last.mean)
    finite = jnp.isfinite(total + final_cost)
    return Outcome(jnp.where(finite, total + final_cost, jnp.inf), safe & finite, *path)
