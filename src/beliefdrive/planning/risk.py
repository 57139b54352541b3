"""Risk measures: how the costs at a belief's sigma points become one cost."""

import math
from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array, Float

RISK_MEASURES = ("cvar", "max", "mean")


def risk(
    measure: str, costs: Float[Array, " points"], weights: Sequence[float], tail_fraction: float
) -> Array:
    """The mean is the CVaR of the whole distribution, and the maximum that of its lightest point."""
    lightest = min(weight for weight in weights if weight > 0)
    return cvar(costs, weights, {"cvar": tail_fraction, "max": lightest, "mean": 1.0}[measure])


def cvar(costs: Float[Array, " points"], weights: Sequence[float], tail_fraction: float) -> Array:
    """The mean cost over the worst `tail_fraction` of the weight, exactly. The weights sum to one.

    The point that straddles the tail's edge counts with the part of its weight that lies inside.
    """
    # Only so many points can be in the tail. Insert each point into a sorted list of that length.
    length = min(math.ceil(tail_fraction / min(w for w in weights if w > 0) - 1e-9), len(weights))
    worst: list[tuple[Array, Array]] = []
    for index, point_weight in enumerate(weights):
        if point_weight == 0:
            continue
        cost, weight = costs[index], jnp.asarray(point_weight)
        for rank, (held_cost, held_weight) in enumerate(worst):
            swap = cost > held_cost
            worst[rank] = (jnp.maximum(cost, held_cost), jnp.where(swap, weight, held_weight))
            cost, weight = jnp.minimum(cost, held_cost), jnp.where(swap, held_weight, weight)
        if len(worst) < length:
            worst.append((cost, weight))

    total, room = jnp.zeros(()), jnp.asarray(tail_fraction)
    for cost, weight in worst:
        share = jnp.minimum(weight, room)
        total, room = total + jnp.where(share > 0, share * cost, 0), room - share
    return total * (1 / tail_fraction)
