"""One stride of the scout: the poses that a car can reach from a pose, and what they cost."""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from beliefdrive.kernel.packing import STATIC
from beliefdrive.planning.body import Body
from beliefdrive.planning.costs.progress import RouteKeeping
from beliefdrive.planning.costs.situation import clearance_at
from beliefdrive.planning.grids import Grid
from beliefdrive.planning.guidance import LegsAhead
from beliefdrive.terrain.hazards import Surface

BENDS = np.array([-0.95, -0.55, -0.28, -0.1, 0.0, 0.1, 0.28, 0.55, 0.95], np.float32)
"""As shares of the tightest."""

# What a metre costs on top, in metres of easy ground
_MAP_COST = 8.0
_ROUTE_COST = 6.0
_TIGHT_COST = 8.0
TIGHT_WITHIN = 0.7
"""In body widths."""
_STEERING_COST = 0.8
_SWING = 0.2
"""The room that the tightest bend takes, in body widths."""
_SQUEEZE = (0.5, 3.0)
"""The speed with no room, and what each body width of room adds, in units of √(g L)."""
_USUAL_SPEED = 0.35
"""As a share of the limit. A bend costs only what it takes off this."""
GENTLE = 0.35
"""The share of the grip that the path's speeds count on."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Country:
    surface: Grid
    clearance: Grid
    legs: LegsAhead
    route_keeping: RouteKeeping
    speed: float
    stride: float
    body: Body = field(metadata=STATIC)


class Node(NamedTuple):
    """The kernel takes each as one row."""

    x: Array
    y: Array
    yaw: Array
    bend: Array
    leg: Array
    spent: Array
    gained: Array
    """The cost-to-go that has been worked off."""
    pace: Array
    """One over the speed that suits the last stride."""
    rank: Array
    """Spent less gained, as it would be a little further on this heading. Infinite after a collision."""
    to_go: Array
    clearance: Array


def expand(country: Country, row: Float[Array, " fields"]) -> Float[Array, "bends fields"]:
    """A node's children: a stride on along each bend, with the rear axle on an arc."""
    node, body, stride, legs = Node(*row), country.body, country.stride, country.legs
    leg, rear = node.leg.astype(jnp.int32), body.centre - body.size.wheelbase / 2
    cos, sin = jnp.cos(node.yaw), jnp.sin(node.yaw)
    # A vehicle that overlaps something may leave, but not go deeper.
    least = jnp.minimum(clearance_at(country.clearance, node.x, node.y, cos, sin, body), 0)
    to_go = legs.at(leg, node.x, node.y).to_go

    def child(bend: Array) -> Array:
        curvature = bend / legs.turning_radius
        yaw, chord = node.yaw + stride * curvature, node.yaw + 0.5 * stride * curvature
        along, across = jnp.cos(yaw), jnp.sin(yaw)
        x = node.x + stride * jnp.cos(chord) + rear * (cos - along)
        y = node.y + stride * jnp.sin(chord) + rear * (sin - across)
        clearance = clearance_at(country.clearance, x, y, along, across, body)
        ground = Surface(*country.surface.at(x, y, len(Surface._fields)))
        pace = jnp.maximum(ground.pace, jnp.sqrt(jnp.abs(curvature) * (1 / (GENTLE * body.grip))))
        # A bend widens the tube, so a gap is best passed straight.
        room = clearance - _SWING * body.size.width * jnp.abs(bend)
        squeeze = _SQUEEZE[0] + _SQUEEZE[1] * jnp.maximum(room, 0) * (1 / body.size.width)
        pace = jnp.maximum(pace, 1 / (squeeze * body.speed_scale))
        tight = jnp.clip(1 - room * (1 / (TIGHT_WITHIN * body.size.width)), 0, 2) ** 4
        cost = jnp.maximum(1, country.speed * jnp.maximum(ground.pace, _USUAL_SPEED * pace))
        cost += _MAP_COST * ground.cost + _TIGHT_COST * tight
        cost += _STEERING_COST * (bend - node.bend) ** 2

        here = legs.at(leg, x, y)
        cost += jnp.minimum(_ROUTE_COST * country.route_keeping(here.off_line, body), _MAP_COST)
        spent, gained = node.spent + stride * cost, node.gained + to_go - here.to_go
        onward = leg + here.passed
        now, *later = (
            legs.at(onward, x + k * stride * along, y + k * stride * across).to_go for k in range(3)
        )
        # Near the goal a stride more would overshoot it.
        outlook = jnp.minimum(0.5 * sum(later) - now, 3 * stride) * (now > 3 * stride)
        rank = spent - gained + outlook
        rank = jnp.where((clearance >= least) & (rank == rank), rank, jnp.inf)
        return jnp.stack(
            Node(x, y, yaw, bend, onward.astype(jnp.float32), spent, gained, pace, rank, now, clearance)
        )

    return jax.lax.map(child, BENDS)
