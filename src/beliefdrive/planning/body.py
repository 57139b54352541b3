"""The vehicle as the planner sees it: a footprint, and what it can do."""

import math
from dataclasses import dataclass
from functools import cached_property

from beliefdrive.systems.vehicle import GRAVITY, Dimensions
from beliefdrive.terrain.hazards import Ability

_MAX_CIRCLES = 6
_STEEPEST_SLOPE = math.tan(math.radians(30))
_SAFE_SHARE_OF_TIPPING = 0.6
_STEP_IN_WHEEL_RADII = 0.8
_JOLT = 0.8 * GRAVITY


@dataclass(frozen=True)
class Body:
    size: Dimensions
    centre: float
    """How far the footprint's centre lies ahead of the logged point."""
    turning_radius: float
    braking: float
    """A deceleration to count on, in m/s²."""
    grip: float
    """The tyres' limit, in m/s²."""
    can_reverse: bool

    @cached_property
    def speed_scale(self) -> float:
        """√(g L)"""
        return math.sqrt(GRAVITY * self.size.wheelbase)

    @cached_property
    def time_scale(self) -> float:
        """√(L / g)"""
        return self.size.wheelbase / self.speed_scale

    @cached_property
    def circles(self) -> tuple[float, ...]:
        """The centres of the circles that cover the footprint, ahead of the logged point."""
        count = min(math.ceil(self.size.length / self.size.width), _MAX_CIRCLES)
        return tuple(self.centre + self.size.length * ((i + 0.5) / count - 0.5) for i in range(count))

    @cached_property
    def radius(self) -> float:
        """Of each circle."""
        return math.hypot(self.size.width, self.size.length / len(self.circles)) / 2

    @property
    def tipping_gradient(self) -> float:
        """The side slope, or the cornering in g, at which a rigid vehicle would tip."""
        return self.size.track / (2 * self.size.cg_height)

    @property
    def ability(self) -> Ability:
        return Ability(
            wheelbase=self.size.wheelbase,
            step=_STEP_IN_WHEEL_RADII * self.size.wheel_radius,
            slope=min(_STEEPEST_SLOPE, _SAFE_SHARE_OF_TIPPING * self.tipping_gradient),
            jolt=_JOLT,
        )
