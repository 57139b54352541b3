"""One sample's rollout: the belief along the horizon, and what it costs. Every engine runs this code."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from beliefdrive.belief.correction import Correction, corrected
from beliefdrive.belief.covariance import Square, product
from beliefdrive.belief.model import Belief, BeliefModel
from beliefdrive.kernel.packing import STATIC
from beliefdrive.planning.propagation import Method, advance
from beliefdrive.planning.risk import risk
from beliefdrive.planning.sampling import Sample, noise_basis, noise_coefficients
from beliefdrive.planning.sigma_points import sigma_points
from beliefdrive.systems.frames import body_axes
from beliefdrive.systems.system import Command, Ground, State

Action = Float[Array, " actions"]
"""What the optimiser samples. A task turns it into a command."""
Terms = dict[str, Array]
"""Costs by name."""

_HASTE = 1.15
"""How much faster a plan is imagined, to see what that would cost."""
_LEAST_SCALE = 1e-3


class Task(Protocol):
    """What a rollout is for. A pytree; `status` is whatever it carries from one step to the next."""

    @property
    def hazards(self) -> tuple[str, ...]:
        """The names of what `hazard` returns."""

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of all costs, the hazards first."""

    def ground(self, state: State) -> Ground:
        """The ground under `state`, for a past in which it was not observed."""

    def begin(self, state: State, reverses: Bool[Array, ""], lot: Array | float) -> Any:
        """The status at the start, for a sample that drew `lot`."""

    def adapted(self, status: Any, planned: Action) -> Action:
        """The last plan's action at this step, as it must be to do the same from where the sample is."""

    def inputs(self, status: Any, state: State, wanted: Action) -> tuple[Action, Command, Ground]:
        """The action within all limits, its command, and the ground under the system."""

    def advance(self, status: Any, action: Action, before: State, after: State) -> tuple[Any, Terms]:
        """The next status, and the costs per second of the mean's step."""

    def unforeseen(self, status: Any) -> tuple[State, Float[Array, " points"]]:
        """A deviation along the body's axes that Σ lacks, and the share of it that moves each sigma point."""

    def hazard(self, status: Any, point: State, haste: float = 1.0) -> Float[Array, " hazards"]:
        """The costs per second of being at a sigma point, or of passing it `haste` times as fast."""

    def discount(self, status: Any) -> Array | float:
        """The factor on all of this step's hazards."""

    def finish(self, status: Any, state: State) -> tuple[Terms, Bool[Array, ""]]:
        """The costs of ending at `state`, and whether the mean was safe all the way."""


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
    correction: Correction
    delay: float
    """The seconds by which corrections come later than the model knows."""
    method: Method = field(metadata=STATIC)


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
    bound: Array
    """The cost with the hazards at the mean alone. In the fast form it needs no Σ, and is never higher."""
    safe: Bool[Array, ""]
    actions: Float[Array, "steps actions"]
    """Within all limits."""
    commands: Float[Array, "steps controls"]
    mean: Float[Array, "steps states"]
    cov: Float[Array, "steps states states"]
    terms: Float[Array, " terms"]
    """They add up to the cost."""
    strain: Float[Array, "steps 2 hazards"]
    """By how much more speed would raise each hazard: its risk, and its cost at the mean."""


# Under jit, samples and candidates share one trace, which is a large part of the time to start.
_advance = jax.jit(advance, static_argnums=4)
_task_advance = jax.jit(lambda task, *args: task.advance(*args))


@jax.jit
def _hazards(task: Task, status: Any, haste: float, points: Array) -> Array:
    return jax.vmap(lambda point: task.hazard(status, point, haste))(points)


@jax.jit  # so that the kernels for its bound and for its cost share one trace
def score_sample(search: Search, sample: Sample) -> tuple[Array, Array, Float[Array, "steps actions"]]:
    """A sample's bound and cost, and its actions within all limits."""
    steps = len(search.last_plan)
    coefficients = noise_coefficients(search.key, sample)

    def wanted(status: Any, inputs: tuple[Array, Action, Array]) -> Action:
        step, planned, basis = inputs
        planned = search.problem.task.adapted(status, planned)
        return jnp.where(step < sample.onset, planned, sample.held) + basis @ coefficients

    per_step = (jnp.arange(steps, dtype=jnp.float32), search.last_plan, noise_basis(steps))
    outcome = _roll_out(search.problem, sample.reverses & search.may_reverse, sample.lot, wanted, per_step)
    return outcome.bound, outcome.cost, outcome.actions


def trace_candidate(problem: Problem, candidate: Candidate) -> Outcome:
    return _roll_out(problem, candidate.reverses, 0.0, lambda _, action: action, candidate.actions)


def _roll_out(
    problem: Problem, reverses: Any, lot: Any, wanted: Callable[[Any, Any], Action], per_step: Any
) -> Outcome:
    """What only explains an outcome costs a sample nothing: the kernel drops what is not returned."""
    model, task, method = corrected(problem.model, problem.correction), problem.task, problem.method
    whole_trajectories = method.form == "literal" and method.noise != "none"

    states = len(model.system.states)

    def tube_of(belief: Belief, status: Any) -> tuple[Square, Float[Array, "points states"]]:
        if method.noise == "none":
            return belief.cov, belief.mean[None]
        axes = body_axes(model.system, belief.mean)
        deviation, shares = task.unforeseen(status)
        reach = product(axes, jnp.broadcast_to(deviation, states)[:, None])
        points = sigma_points(belief.mean, belief.cov, axes, problem.sigma_scale) + shares[:, None] * reach.T
        # An ellipse can only show the deviation as a spread to both sides, whatever c_σ it is drawn with.
        spread = reach / jnp.maximum(problem.sigma_scale, _LEAST_SCALE)
        return belief.cov + product(spread, spread.T) * (1 / (states + 0.5)), points

    def risk_of(costs: Float[Array, " points"]) -> Array:
        worst = risk(method.risk, costs, [1 / len(costs)] * len(costs), method.tail_fraction)
        # A bolder plan bets that the mean comes true. It still avoids a risk where that costs little time.
        # Points that straddle a thin tree must not make it look safer than it is for the mean.
        return costs[0] + jnp.minimum(problem.sigma_scale, 1) * jnp.maximum(worst - costs[0], 0)

    def step(carry: tuple[Belief, Any, Array, Array, Array], inputs: tuple) -> tuple[tuple, tuple]:
        (before, status, total, at_mean, at_stake), (own, committed, free_share) = carry, inputs
        action, command, ground = task.inputs(status, before.mean, wanted(status, own))
        acting = committed + free_share * command
        belief = _advance(model, before, acting, ground, method, problem.sigma_scale, problem.delay)
        status, costs = _task_advance(task, status, action, before.mean, belief.mean)
        # Uncertainty has no cost of its own: it costs only where a sigma point touches something.
        cov, points = tube_of(belief, status)
        plain, hasty = _hazards(task, status, 1.0, points), _hazards(task, status, _HASTE, points)
        discount, summed = task.discount(status), plain.sum(axis=1)
        at_mean += model.dt * discount * summed[0]
        at_stake += model.dt * discount * (summed if whole_trajectories else risk_of(summed))
        alone, hasty_alone = discount * jax.vmap(jax.vmap(risk_of, 1))(jnp.stack([plain, hasty]))
        strain = jnp.stack([hasty_alone - alone, discount * (hasty[0] - plain[0])])
        carry = belief, status, total + model.dt * sum(costs.values()), at_mean, at_stake
        return carry, (action, command, belief.mean, cov, costs, alone, strain)

    zero, nothing = jnp.zeros(()), jnp.zeros(2 * states + 1 if whole_trajectories else ())
    start = (problem.belief, task.begin(problem.belief.mean, reverses, lot), zero, zero, nothing)
    inputs = (per_step, problem.committed, problem.free_share)
    (last, status, total, at_mean, at_stake), steps = jax.lax.scan(step, start, inputs)
    *path, costs, alone, strain = steps
    at_stake = risk_of(at_stake) if whole_trajectories else at_stake
    final, safe = task.finish(status, last.mean)
    total += sum(final.values())
    bound, cost = (jnp.where(jnp.isfinite(j), j, jnp.inf) for j in (total + at_mean, total + at_stake))

    # The hazards' risks do not add up to the risk of their sum, which they share in proportion.
    alone = alone.sum(axis=0)
    others = [
        model.dt * jnp.sum(costs.get(name, 0.0)) + final.get(name, 0.0) for name in task.terms[len(alone) :]
    ]
    terms = jnp.concatenate([at_stake * alone / (alone.sum() + 1e-30), jnp.stack(others)])
    return Outcome._make((cost, bound, safe & jnp.isfinite(cost), *path, terms, strain))
