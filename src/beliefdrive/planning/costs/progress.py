"""Costs of the mean's way along the route."""

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array

from beliefdrive.planning.body import Body
from beliefdrive.planning.costs.situation import excess
from beliefdrive.systems.system import State


class RouteKeeping(eqx.Module):
    """A gentle pull toward the route's line, and a wall at the corridor's edge."""

    half_width: float = 1e9
    weight: float = 0.012

    def __call__(self, off_line: Array, body: Body) -> Array:
        aside = jnp.abs(off_line) * (1 / body.size.wheelbase)
        # Sharp near the line and flat far from it, so that it holds a line without hindering a detour.
        pull = aside**2 / ((aside + 0.05) * (aside + 0.4))
        wall = excess(aside, (self.half_width - body.size.width / 2) * (1 / body.size.wheelbase))
        return self.weight * pull + 30 * wall


class Arrival(eqx.Module):
    """Coming to rest on the goal, no faster than the brakes allow, and with its heading."""

    x: float = 0.0
    y: float = 0.0
    heading: float = 0.0
    heading_weight: float = 0.0
    weight: float = 0.6

    def distance(self, state: State) -> Array:
        return jnp.sqrt((state[0] - self.x) ** 2 + (state[1] - self.y) ** 2)

    def __call__(self, state: State, body: Body) -> Array:
        distance = self.distance(state)
        nearness = body.size.wheelbase / (distance + body.size.wheelbase)
        too_fast = excess(
            jnp.abs(state[3]) - jnp.sqrt(1.2 * body.braking * distance), 0.05 * body.speed_scale
        )
        askew = self.heading_weight * (1 - jnp.cos(state[2] - self.heading))
        return self.weight * nearness * (askew - 1) + 20 * too_fast * (1 / body.speed_scale**2)


class Smoothness(eqx.Module):
    """Moving the pedals and the steering."""

    pedal: float = 0.002
    steer: float = 0.02

    def __call__(self, rate: Array, body: Body) -> Array:
        per_time_scale = rate * (body.size.wheelbase / body.speed_scale)
        return self.pedal * per_time_scale[0] ** 2 + self.steer * per_time_scale[1] ** 2
