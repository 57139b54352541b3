"""The guard: the speeds from which a stop within the known, free map is possible.

It takes the path from the planner, and nothing else: it reads the map for itself. Backward from the first
place where the body would touch something, with s along the path and h its height,

    d(v²/2) / ds = −b(v² κ) − g dh/ds        b: the braking that cornering leaves at the least friction
"""

import math
from dataclasses import dataclass

import numpy as np

from beliefdrive.planning import Observation, Plan
from beliefdrive.planning.body import Body
from beliefdrive.runtime.brakes import Brakes
from beliefdrive.runtime.odometry import at_rest, speed_of
from beliefdrive.runtime.way import Along, Way
from beliefdrive.systems.vehicle import GRAVITY
from beliefdrive.terrain import Terrain

_SPACING = 0.7
"""Of the points that are looked up, in cells: none can slip between them."""
_COARSEST, _FINEST = 0.12, 0.03
"""Bounds on that spacing, in wheelbases."""
_LENGTH = 3.0
"""Of a way, in stops on level ground: those downhill and in bends are longer."""
_WARNING = 1.2
"""How long before the guard would brake it slows the planner, in units of √(L / g)."""
_HEADROOM = 0.9
_CREEP = 0.15
"""The planner is never held below this, in units of √(g L)."""


@dataclass(frozen=True, eq=False)
class Clearance:
    """A way, with the highest speed at each of its points."""

    way: Way
    speeds: Along

    def within(self, distance: float) -> float:
        """The lowest of them over the first `distance`."""
        return float(self.speeds[: self.way.index(distance + self.way.step / 2) + 1].min())


class Guard:
    def __init__(self, body: Body, brakes: Brakes) -> None:
        self._body, self._brakes = body, brakes

    def clear(self, plan: Plan, seen: Observation, terrain: Terrain, top_speed: float) -> Clearance:
        body, brakes = self._body, self._brakes.as_found(plan.corrections, self._body)
        wheelbase, speed = body.size.wheelbase, max(top_speed, speed_of(seen))
        step = float(np.clip(_SPACING * terrain.resolution, _FINEST * wheelbase, _COARSEST * wheelbase))
        length = speed * (brakes.reaction + _WARNING * body.time_scale + _LENGTH * speed / (2 * brakes.sure))
        way = Way.of(plan, seen, step, length + wheelbase, at_rest(seen, body))
        free = self._free_points(way, terrain)

        middle = (way.place + body.centre * np.exp(1j * way.yaw))[:free]
        gradient = np.nan_to_num(np.diff(terrain.height_at(middle.real, middle.imag))) / step
        if not gradient.any() and seen.pitch:
            # A map without heights: the slope under the vehicle is taken to go on, if it falls.
            gradient += min(-way.direction * math.tan(seen.pitch), 0.0)
        gradients, curvatures = np.minimum(gradient, body.ability.slope).tolist(), way.curvature.tolist()
        squares = [0.0] * len(way.place)
        for i in reversed(range(free - 1)):
            # Over a step of the map's plane the slope's longer path makes up for its lesser load.
            braking = min(brakes.least(squares[i + 1] * curvatures[i]), brakes.strength)
            squares[i] = max(squares[i + 1] + 2 * step * (braking + GRAVITY * gradients[i]), 0.0)
        return Clearance(way, np.sqrt(squares))

    def must_brake(self, clearance: Clearance, seen: Observation, acceleration: float, now: float) -> bool:
        """Whether a stop that is commanded at `now` is the last that is sure to end in time."""
        waited = now - seen.time + self._reaction(clearance)
        speed = speed_of(seen) + max(acceleration, 0.0) * waited
        return speed >= self._speed_after(clearance, seen, waited * (speed + speed_of(seen)) / 2)

    def advice(self, clearance: Clearance, seen: Observation, now: float) -> float:
        """A speed limit under which the planner stays clear of `must_brake`."""
        waited = now - seen.time + self._reaction(clearance) + _WARNING * self._body.time_scale
        speed = self._speed_after(clearance, seen, waited * speed_of(seen))
        return max(_HEADROOM * speed, _CREEP * self._body.speed_scale)

    def _reaction(self, clearance: Clearance) -> float:
        """The brakes' own, and any delay that the planner's self-check has found."""
        return self._brakes.reaction + max(clearance.way.plan.corrections.get("delay", 0.0), 0.0)

    def _speed_after(self, clearance: Clearance, seen: Observation, distance: float) -> float:
        return clearance.within(abs(complex(seen.x, seen.y) - clearance.way.place[0]) + distance)

    def _free_points(self, way: Way, terrain: Terrain) -> int:
        """How many of the way's poses come before the first at which the body touches something new."""
        body, size, cell = self._body, self._body.size, terrain.resolution
        # Three bars across the body, the leading one first. In a bend each sweeps ground of its own.
        across = np.linspace(-size.width / 2, size.width / 2, math.ceil(size.width / way.step) + 1)
        bars = body.centre + way.direction * size.length * np.array([[0.5], [0.0], [-0.5]]) + 1j * across
        points = way.place[:, None] + np.exp(1j * way.yaw)[:, None] * bars.ravel()
        cells = tuple(
            np.clip(np.rint((along - origin) / cell), 0, count - 1).astype(np.intp)
            for along, origin, count in zip(
                (points.imag, points.real), terrain.origin[::-1], terrain.shape, strict=True
            )
        )
        height = terrain.elevation[cells]
        free = terrain.contains(points.real, points.imag) & ~terrain.obstacles[cells] & ~np.isnan(height)
        free &= (terrain.cost[cells] < 1) & (terrain.speed_limit[cells] > 0)
        # A wall or a drop may show in the heights alone.
        run = cell * max(round(body.ability.step / cell), 1)
        apart = max(int(run / way.step), 1)
        free[apart:] &= ~(
            abs(height[apart:] - height[:-apart])
            > body.ability.step + body.ability.slope * math.sqrt(2) * run
        )
        # What the body covers already cannot be run into, or a vehicle could never leave it.
        local = (points - way.place[0]) * np.exp(-1j * way.yaw[0]) - body.centre
        free |= np.maximum(abs(local.real) - size.length / 2, abs(local.imag) - size.width / 2) < way.step / 2
        return int(np.argmin(np.append(free.all(axis=1), False)))
