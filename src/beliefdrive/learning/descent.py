"""Gradient descent on a network, with snapshots of its averaged weights to choose from."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from beliefdrive.learning.examples import Rows, take

Weights = TypeVar("Weights")

SNAPSHOTS = 10
_WARM_UP = 30
_AVERAGE_OVER = 0.15
"""The share of the steps so far that the average of the weights remembers."""


class Descent(Generic[Weights]):
    """AdamW on `loss(weights, context, batch, step)`, compiled once for any number of runs."""

    def __init__(
        self, loss: Callable[[Weights, Any, Any, Array], Array], rate: float, decay: float, batch_size: int
    ) -> None:
        self._batch_size = batch_size
        self._optimiser = optax.chain(
            optax.clip_by_global_norm(1.0),
            optax.adamw(
                optax.linear_schedule(rate / _WARM_UP, rate, _WARM_UP),
                b2=0.99,
                weight_decay=decay,
                mask=lambda weights: jax.tree.map(lambda leaf: leaf.ndim == 2, weights),
            ),
        )

        def update(carry: tuple, context: Any, batch: Any, step: Array) -> tuple:
            weights, state, average = carry
            gradient = jax.grad(loss)(weights, context, batch, step)
            finite = jnp.isfinite(optax.tree.norm(gradient))
            gradient = jax.tree.map(lambda leaf: jnp.where(finite, leaf, 0.0), gradient)
            change, state = self._optimiser.update(gradient, state, weights)
            weights = optax.apply_updates(weights, change)
            return weights, state, optax.incremental_update(weights, average, 1 / (1 + _AVERAGE_OVER * step))

        self._start = jax.jit(lambda weights: (weights, self._optimiser.init(weights), weights))
        self._update = jax.jit(update)

    def run(
        self,
        weights: Weights,
        context: Any,
        data: Any,
        rows: Rows,
        steps: int,
        seed: int,
        tick: Callable[[], None],
    ) -> list[Weights]:
        """The weights at the start and after each of SNAPSHOTS stretches, which grow longer."""
        rng, context = np.random.default_rng(seed), jax.device_put(context)
        carry, snapshots, step = self._start(weights), [weights], 0
        for end in np.ceil(steps * (np.arange(1, SNAPSHOTS + 1) / SNAPSHOTS) ** 1.7):
            while step < end:
                batch = take(data, rng.choice(rows, self._batch_size))
                carry = jax.block_until_ready(self._update(carry, context, batch, np.int32(step)))
                step += 1
                tick()
            snapshots.append(jax.tree.map(np.asarray, carry[2]))
        return snapshots
