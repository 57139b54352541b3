"""What is left to pay where the horizon ends."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from beliefdrive.planning.body import Body
from beliefdrive.planning.costs.situation import clearance_at
from beliefdrive.planning.grids import Grid
from beliefdrive.planning.guidance import LegsAhead
from beliefdrive.systems.system import State

_BRAKING_PROBES = 8
_FULL_OVERLAP = 0.25
"""In body widths."""

# In wheelbases
_GRADIENT_PROBE = 0.25
_HEADING_FADES = 2.0
"""This near a leg's end, the direction to it stops mattering."""

# In turning radii
_SWERVE = 1.5
_TURN_ROUND = 3.2


def turning_to_go(legs: LegsAhead, leg: Array, to_go: Array, state: State, body: Body) -> Array:
    """The extra way that it takes to turn toward the way ahead, which the field alone does not know.

    For an angle θ it is R [a (1 − cos θ) + b (1 − cos θ/2)]. The second term is steepest at θ = π, so that
    a vehicle that faces away gains by turning however little of the turn fits into its horizon.
    """
    probes = _GRADIENT_PROBE * body.size.wheelbase * jnp.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
    east, west, north, south = jax.vmap(lambda by: legs.at(leg, *(state[:2] + by)).to_go)(probes)
    uphill = (east - west) * jnp.cos(state[2]) + (north - south) * jnp.sin(state[2])
    cos = -uphill * jax.lax.rsqrt((east - west) ** 2 + (north - south) ** 2 + 1e-6)
    radii = _SWERVE * (1 - cos) + _TURN_ROUND * (1 - jnp.sqrt(jnp.maximum(0.5 + 0.5 * cos, 0)))
    return body.turning_radius * radii * jnp.minimum(to_go * (1 / (_HEADING_FADES * body.size.wheelbase)), 1)


def room_to_brake(distances: Grid, state: State, body: Body) -> Array:
    """The cost of the speed that is left where a stop from the plan's end would meet something."""
    x, y, yaw, vx, _, yaw_rate = state
    duration = jnp.abs(vx) * (1 / body.braking)

    def impact(share: Array) -> Array:
        # The chord of the arc that the vehicle is on.
        way, heading = 0.5 * vx * duration * share, yaw + 0.25 * yaw_rate * duration * share
        cos, sin = jnp.cos(heading), jnp.sin(heading)
        clearance = clearance_at(distances, x + way * cos, y + way * sin, cos, sin, body)
        overlap = jnp.clip(-clearance * (1 / (_FULL_OVERLAP * body.size.width)), 0, 1)
        return overlap * (1 + 1 / _BRAKING_PROBES - share) * (vx * (1 / body.speed_scale)) ** 2

    return jnp.max(jax.vmap(impact)(jnp.arange(1, _BRAKING_PROBES + 1) / _BRAKING_PROBES))
