"""The vehicle as the planner sees it: a footprint, and what it can do."""

import math
from dataclasses import dataclass

import numpy as np

from beliefdrive.systems.car import Car
from beliefdrive.systems.vehicle import GRAVITY, Dimensions
from beliefdrive.terrain.hazards import Ability

_STEEPEST_SLOPE = math.tan(math.radians(30))


@dataclass(frozen=True)
class Body:
    size: Dimensions
    speed_scale: float
    """√(g L)"""
    circles: tuple[float, ...]
    """The centres of the circles that cover the footprint, ahead of the logged point."""
    radius: float
    turning_radius: float
    braking: float
    """A deceleration to count on, in m/s²: half of what firm ground gave."""
    grip: float
    """The tyres' limit, in m/s²."""

    @classmethod
    def of(cls, car: Car) -> "Body":
        size = car.vehicle.dimensions
        count = min(math.ceil(size.length / size.width), 6)
        spacing = size.length / count
        centre = (0.5 - float(car.base_position + car.pose_lever)) * size.wheelbase
        return cls(
            size=size,
            speed_scale=car.speed_scale,
            circles=tuple((centre + spacing * (np.arange(count) - (count - 1) / 2)).tolist()),
            radius=math.hypot(size.width / 2, spacing / 2),
            turning_radius=size.wheelbase / math.tan(car.vehicle.max_steer),
            braking=0.5 * GRAVITY * float(min(car.braking, car.friction) + car.rolling_resistance),
            grip=GRAVITY * float(car.friction),
        )

    @property
    def tipping_gradient(self) -> float:
        """The side slope, or the cornering in g, at which a rigid vehicle would tip."""
        return self.size.track / (2 * self.size.cg_height)

    @property
    def ability(self) -> Ability:
        return Ability(
            wheelbase=self.size.wheelbase,
            step=0.8 * self.size.wheel_radius,
            slope=min(_STEEPEST_SLOPE, 0.6 * self.tipping_gradient),
            jolt=0.8 * GRAVITY,
        )
