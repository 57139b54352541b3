"""How far a plan would carry the vehicle off its path, if the ground ahead were slippery.

A map says nothing of friction, and the linearised tube cannot see tyres saturate: it counts on corrections
that slippery ground would not give. So each rollout also follows a point mass that tracks the plan on less
grip μ. With e its offset from the mean and a the plan's acceleration, both along the body's axes,

    ë = sat_μg(a − 2 ω ė − ω² e) − a

That is zero for a plan that asks little of the tyres, and grows quickly for one that asks more than μ g.
A slide has a direction, so it moves sigma points to that side alone: a plan may hug the inside of a bend.
"""

import math
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from beliefdrive.planning.body import Body
from beliefdrive.planning.costs.situation import Situation
from beliefdrive.systems.system import State
from beliefdrive.systems.vehicle import GRAVITY

_RATE = 0.7
"""ω, in units of √(g / L)."""
_SLOW = 0.3
"""In units of √(g L). Any slower, a vehicle stops rather than slides."""
_BRAKE_BIAS = 1.3
"""Brakes lock one axle before the grip of both is used, and with it goes the steering."""
_KNOWN_SPREAD = 0.4
"""The share of the spread that is left on ground which the self-check has found slippery already."""
_LEAST, _ENDLESS = 0.02, 1e3
_WARIEST = 1.5
"""On still less grip every plan would slide into something, and the cost could not tell the better ones."""
_ON_THE_WAY = (0.6, 0.3)
"""The points ahead and behind slide these shares of the way, or a long slide would leap over a thin tree."""


def wariness(sigma_scale: float) -> float:
    """The factor on `grip_spread`. A narrower tube weighs a slide less, and still expects the same mud."""
    return min(max(sigma_scale, 1.0), _WARIEST)


def least_grip(grip: float, spread: float) -> float:
    """μ as a share of the trained friction, where `grip` was found and log μ may be `spread` lower."""
    if not spread:
        return _ENDLESS
    return max(min(math.exp(-spread), grip * math.exp(-_KNOWN_SPREAD * spread)), _LEAST)


class Slide(NamedTuple):
    offset: Float[Array, "2"]
    """Forward and to the left."""
    rate: Float[Array, "2"]

    @classmethod
    def none(cls) -> Self:
        return cls(jnp.zeros(2), jnp.zeros(2))

    def deviation(self) -> tuple[State, Float[Array, "13"]]:
        """Along the body's axes, and the share of it that moves each sigma point.

        The point on the outer side slides all the way, so the belief's own spread comes on top. The speed
        counts too: a slide past a planned stop is no gentle touch.
        """
        to_the_left = jnp.where(self.offset[1] > 0, 1.0, 0.0)
        ahead, behind = _ON_THE_WAY
        shares = [0.0, ahead, to_the_left, 0.0, 0.0, 0.0, 0.0, behind, 1 - to_the_left, 0.0, 0.0, 0.0, 0.0]
        return jnp.array([*self.offset, 0.0, self.rate[0], 0.0, 0.0]), jnp.array(shares)

    def after(self, situation: Situation, grip: Array | float, body: Body, dt: float) -> "Slide":
        """One step on, where the ground gives the acceleration `grip` at most."""
        omega, vx = _RATE / body.time_scale, situation.vx
        moving = vx**2 / (vx**2 + (_SLOW * body.speed_scale) ** 2)
        direction = jnp.where(vx < 0, -1.0, 1.0)
        # A vehicle that could not brake as planned takes the same bend faster.
        faster = 1 + self.rate[0] * vx / (vx**2 + (_SLOW * body.speed_scale) ** 2)
        along = direction * (situation.forward_acceleration + GRAVITY * situation.forward_slope)
        planned = jnp.stack(
            [
                # One that could not speed up as planned lifts off, and is merely late.
                direction * jnp.minimum(along, 0),
                situation.left_acceleration * faster**2 + GRAVITY * situation.left_slope,
            ]
        )
        correction = -2 * omega * self.rate - omega**2 * self.offset
        wanted = planned + correction
        used = ((_BRAKE_BIAS * wanted[0]) ** 2 + wanted[1] ** 2) / grip**2
        given = jax.lax.rsqrt(jnp.sqrt(1 + used**2))
        rate = self.rate + dt * (correction - moving * (1 - given) * wanted)
        return Slide(self.offset + dt * rate, rate)
