"""Lateral tyre forces, solved implicitly so that they are stable down to standstill."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

Velocity = Float[Array, "3"]
"""(vx, vy, yaw rate) of the centre of gravity, in the body frame."""


class Axle(NamedTuple):
    direction: Float[Array, "3"]
    """j, a column of the geometry X: the axle slides sideways at j·v, and its force F acts as j F."""
    rolling_speed: Array
    grip: Array
    """The largest lateral force, per unit of the vehicle's mass."""
    peak_slip: Array
    """The slip angle α₀ at which the force reaches 71% of the grip."""


def compliance(axle: Axle, velocity: Velocity, creep_speed: float) -> Array:
    """c in F = −(j·v) / c, for the tyre curve F = −grip α / √(α² + α₀²) with tan α = j·v / rolling speed.

    Written with speeds in place of their ratio, it is smooth at rest and the same in reverse.
    """
    sliding = jnp.sum(axle.direction * velocity)
    return jnp.sqrt(sliding**2 + axle.peak_slip**2 * (axle.rolling_speed**2 + creep_speed**2)) / axle.grip


def after_tyres(
    free: Velocity, before: Velocity, front: Axle, rear: Axle, response: Float[Array, "3"], creep_speed: float
) -> Velocity:
    """The velocity at the end of a step that would end at `free` without lateral tyre forces.

    The forces answer the slip at the step's end. With `response` as dt M⁻¹:

        v⁺ = free + dt M⁻¹ Jᵀ F,    (C + dt J M⁻¹ Jᵀ) F = −J free
    """
    push_front, push_rear = response * front.direction, response * rear.direction
    ff = compliance(front, before, creep_speed) + jnp.sum(front.direction * push_front)
    rr = compliance(rear, before, creep_speed) + jnp.sum(rear.direction * push_rear)
    fr = jnp.sum(front.direction * push_rear)
    slide_front, slide_rear = jnp.sum(front.direction * free), jnp.sum(rear.direction * free)
    inverse = 1 / (ff * rr - fr * fr)
    force_front = (fr * slide_rear - rr * slide_front) * inverse
    force_rear = (fr * slide_front - ff * slide_rear) * inverse
    return free + push_front * force_front + push_rear * force_rear
