"""How much each sample counts in the next plan. Every engine runs this code."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from beliefdrive.planning.rollout import Search, score_sample
from beliefdrive.planning.sampling import Sample

TEMPERATURES = np.array([0.004, 0.01, 0.025, 0.06, 0.15, 0.4], np.float32)
"""λ, in cost units. An average is made with each, and the one that scores best is kept."""
ELITE = 128
"""Only so many of the best samples are averaged: the rest weigh next to nothing."""
_SMALLEST_UNIT = 1e-20


class Best(NamedTuple):
    cost: Array
    reverses: Bool[Array, ""]
    unit: Array
    """The size of a difference in cost that clearly matters."""


def score(search: Search, sample: Sample) -> tuple[Array, Bool[Array, ""], Float[Array, "steps actions"]]:
    """A sample's cost, whether it changes the direction of travel, and its actions."""
    _, cost, actions = score_sample(search, sample)
    return cost, sample.reverses & search.may_reverse, actions


def bound(search: Search, sample: Sample) -> Array:
    """What `score` gives at the least, from the mean's rollout alone."""
    return score_sample(search, sample)[0]


@dataclass(frozen=True)
class Weighting:
    cost_unit: float | None

    def __call__(
        self, elite: tuple[Float[Array, " elite"], Bool[Array, " elite"]], rank: Array
    ) -> tuple[Float[Array, " 1+temperatures"], Best]:
        """A sample's weight in each proposal: the best sample alone, then exp(−cost / λ) for each λ."""
        costs, reverses = elite

        def excess(cost: Array, direction: Array) -> tuple[Array, Array]:
            # Plans in opposite directions have no meaningful average.
            counts = jnp.isfinite(cost) & (direction == reverses[0])
            return jnp.where(counts, cost - costs[0], 0), counts

        excesses, counted = excess(costs, reverses)
        usual = jnp.maximum(excesses.sum() / jnp.maximum(counted.sum(), 1), _SMALLEST_UNIT)
        unit = jnp.asarray(self.cost_unit or usual, jnp.float32)
        own, counts = excess(costs[rank], reverses[rank])
        weights = jnp.where(counts, jnp.exp(-own / (unit * TEMPERATURES)), 0)
        return jnp.append(rank == 0, weights), Best(costs[0], reverses[0], unit)
