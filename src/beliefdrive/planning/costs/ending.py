"""What is left to pay where the horizon ends."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from beliefdrive.planning.body import Body
from beliefdrive.planning.costs.situation import clearance_at
from beliefdrive.planning.grids import Grid
from beliefdrive.planning.guidance import LegsAhead
from beliefdrive.planning.turning import turning_cost
from beliefdrive.systems.system import State

_BRAKING_PROBES = 8
_FULL_OVERLAP = 0.25
"""In body widths."""
_GRADIENT_PROBE = 0.25
"""In wheelbases."""
_DEAREST_GROUND = 4.0
"""Where the cost-to-go is more than this many times the distance, the way is taken to be longer."""


def turning_to_go(legs: LegsAhead, leg: Array, state: State, body: Body) -> Array:
    """The cost of turning toward the way ahead, less that of the corners passed, in metres."""
    probes = _GRADIENT_PROBE * body.size.wheelbase * jnp.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
    east, west, north, south = jax.vmap(lambda by: legs.at(leg, *(state[:2] + by)).to_go)(probes)
    here = legs.at(leg, state[0], state[1])
    # The leg's end, as if it lay straight down the field's slope.
    distance = jnp.maximum(here.distance, here.to_go * (1 / _DEAREST_GROUND))
    scale = distance * jax.lax.rsqrt((west - east) ** 2 + (south - north) ** 2 + 1e-9)
    x, y, cos, sin = scale * (west - east), scale * (south - north), jnp.cos(state[2]), jnp.sin(state[2])
    turning = turning_cost(jnp, x * cos + y * sin, y * cos - x * sin, legs.turning_radius, here.slack)
    return turning - here.turns_made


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
