"""Gradient descent on a network for all fits at once, stopped where the folds' held-out loss is least."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array

from beliefdrive.errors import TrainingError
from beliefdrive.kernel.packing import packed, unpacking
from beliefdrive.learning.compiled import Compiled
from beliefdrive.learning.crew import Crew
from beliefdrive.learning.examples import Fold, take, thinned

_ROUNDS = 14
"""The held-out loss is checked after each. They begin short, since small logs are soon fitted."""
_PATIENCE = 4
_WARM_UP = 30
_AVERAGE_OVER = 0.15
"""The share of the steps so far that the average of the weights remembers."""
_BATCH = 64
_CHECKED_WINDOWS = 512
_TURN = 10
"""The steps that a run takes before its thread turns to another."""


class Objective:
    """`loss(weights, context, window)` and its gradient.

    `mirror_of(weights, context)` gives the weights for swapped left and right, by changing signs. Training
    them in turn lets a left turn teach the right turn too.
    """

    def __init__(
        self,
        loss: Callable[[Any, Any, Any], Array],
        weights_in: Callable[[Any], Any],
        mirror_of: Callable[[Any, Any], Any] = lambda weights, _: weights,
    ) -> None:
        self.weights_in, self.mirror_of = weights_in, mirror_of

        def value_and_gradient(shared: tuple[Array, Any], window: Any) -> tuple[Array, Array]:
            flat, context = shared
            _, unflatten = ravel_pytree(weights_in(context))
            return jax.value_and_grad(lambda flat: loss(unflatten(flat), context, window))(flat)

        self.compiled = Compiled(unpacking(value_and_gradient))


class Job(NamedTuple):
    """What one fit descends on. Its first weights stand in `context`."""

    context: Any
    data: Any
    rows: Fold


@dataclass(frozen=True)
class Pace:
    steps: int
    rate: float
    decay: float
    """How firmly the weight matrices are pulled toward zero, or with `anchored` toward their first values."""
    anchored: bool


def descend(
    objective: Objective, jobs: Sequence[Job], pace: Pace, seed: int, stage: str, crew: Crew
) -> list[Any]:
    """Each job's weights after the number of steps that served the held-out rows best."""
    crew.report(stage, 0.0)
    best = [objective.weights_in(job.context) for job in jobs]
    if pace.steps > 0 and not crew.hurried:
        runs = [
            _Run(objective, job, pace, np.random.default_rng([seed, index])) for index, job in enumerate(jobs)
        ]
        least, stale = np.inf, 0
        for index, end in enumerate(np.ceil(pace.steps * np.linspace(0, 1, _ROUNDS + 1) ** 2.5)):
            crew.in_turns(run.steps_until(end) for run in runs)
            loss = np.sum(crew.map(_Run.held_out_loss, runs))
            stale += 1
            if loss < least:
                least, stale, best = loss, 0, [run.weights() for run in runs]
            crew.report(stage, end / pace.steps)
            if crew.hurried or (stale >= _PATIENCE and index > _ROUNDS // 2):
                break
        if not np.isfinite(least):
            raise TrainingError("Training diverged. Check the logs' units and the vehicle's sizes.")
    crew.report(stage, 1.0)
    return best


_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))


@jax.jit
def _update(carry: tuple, gradient: Array, step: Array, rate: Array, decay: Array, anchor: Array) -> tuple:
    weights, state, average = carry
    direction, state = _ADAM.update(jnp.where(jnp.isfinite(gradient).all(), gradient, 0.0), state)
    weights -= rate * jnp.minimum((step + 1) / _WARM_UP, 1) * (direction + decay * (weights - anchor))
    return weights, state, average + (weights - average) / (1 + _AVERAGE_OVER * step)


def _flat(weights: Any) -> np.ndarray:
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(weights)])


class _Run:
    def __init__(self, objective: Objective, job: Job, pace: Pace, rng: np.random.Generator) -> None:
        self._job, self._rate, self._rng, self._step = job, np.float32(pace.rate), rng, 0
        first, self._context = objective.weights_in(job.context), packed(job.context)
        leaves, self._structure = jax.tree.flatten(first)
        self._shapes = [leaf.shape for leaf in leaves]
        flat = _flat(first)
        self._signs = _flat(objective.mirror_of(jax.tree.map(np.ones_like, first), job.context))
        decay = np.concatenate(
            [np.full(leaf.size, pace.decay * (leaf.ndim == 2), np.float32) for leaf in leaves]
        )
        self._decay, self._anchor = jax.device_put((decay, flat * pace.anchored))
        self._carry = (flat, _ADAM.init(flat), flat)
        self._checked = take(job.data, thinned(job.rows.held_out, _CHECKED_WINDOWS))
        self._kernel = objective.compiled.kernel_for(
            (flat, self._context), take(job.data, job.rows.train[:1])
        )

    def steps_until(self, end: float) -> Iterator[None]:
        _, data, rows = self._job
        while self._step < end:
            batch = take(data, rows.train[self._rng.integers(len(rows.train), size=_BATCH)])
            signs = self._signs if self._step % 2 else np.float32(1)
            _, gradients = self._kernel((signs * np.asarray(self._carry[0]), self._context), batch)
            gradient = signs * (np.full(_BATCH, 1 / _BATCH, np.float32) @ gradients)
            self._carry = _update(
                self._carry, gradient, np.float32(self._step), self._rate, self._decay, self._anchor
            )
            self._step += 1
            if self._step % _TURN == 0:
                yield

    def held_out_loss(self) -> float:
        if len(self._job.rows.held_out) == 0:
            return 0.0
        return float(self._kernel((self._carry[2], self._context), self._checked)[0].mean())

    def weights(self) -> Any:
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self._shapes])
        parts = np.split(np.array(self._carry[2]), ends[:-1])
        return jax.tree.unflatten(
            self._structure, [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]
        )
