"""How soon and how hard a vehicle can be counted on to stop."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from beliefdrive.planning.body import Body
from beliefdrive.systems.car import Car
from beliefdrive.systems.skid_steer import SkidSteer
from beliefdrive.systems.speed_car import SpeedCar
from beliefdrive.systems.system import System
from beliefdrive.systems.vehicle import GRAVITY

_BEYOND_PLANS = 1.4
"""A full stop is this much harder than the braking that plans count on, and still short of the logs'."""
_USUAL_SHARE = 0.8
"""Of the grip that the logs showed, this much is shared between braking and cornering."""
_SHORT_OF_LOCKING = 0.85
_GENTLEST = 0.3
"""Shares of the least grip."""
_IN_BENDS = 1.5
"""How many times as long as on a straight a stop may take."""


@dataclass(frozen=True)
class Brakes:
    """Decelerations are in m/s²."""

    reaction: float
    """Seconds from the decision to stop until the deceleration sets in."""
    least_grip: float
    """Of the tyres, at the stated least friction."""
    usual_grip: float
    strength: float
    """What the brakes give for sure, where the tyres hold."""
    full_pedal: float
    """What a full pedal asks of the tyres. Zero where the vehicle's own controller meters the brakes."""

    @classmethod
    def of(cls, system: System, body: Body, delay: float, least_friction: float) -> Self:
        """`delay` comes on top of the model's own."""
        if isinstance(system, Car):
            lag = system.brake_lag + 0.5 / system.brake_rate + 0.5 * system.throttle_lag
        elif isinstance(system, SpeedCar):
            lag = system.speed_lag + 1 / system.closing_rate
        else:
            assert isinstance(system, SkidSteer)
            lag = system.lag[0]
        reaction = delay + max(float(np.asarray(system.delays())[0]), 0.0) + float(lag)
        full_pedal = GRAVITY * float(system.braking) if isinstance(system, Car) else 0.0
        return cls(
            reaction,
            GRAVITY * least_friction,
            _USUAL_SHARE * body.grip,
            _BEYOND_PLANS * body.braking,
            full_pedal,
        )

    def as_found(self, corrections: Mapping[str, float], body: Body) -> Self:
        """With what the planner's self-check has found, where that is worse: ice, or a load on the brakes."""
        grip = min(self.least_grip, corrections.get("grip", 1.0) * body.grip)
        weakening = math.exp(min(corrections.get("braking", 0.0), 0.0))
        return replace(self, least_grip=grip, strength=weakening * self.strength)

    @property
    def sure(self) -> float:
        """On level ground, in a straight line."""
        return min(self.least_grip, self.strength)

    def stopping_time(self, speed: float) -> float:
        """The longest that a stop on level ground takes."""
        return self.reaction + _IN_BENDS * abs(speed) / self.sure

    def least(self, cornering: float) -> float:
        """What the most slippery ground leaves for braking in a bend, with the wheels still turning."""
        circle = math.sqrt(max((_SHORT_OF_LOCKING * self.least_grip) ** 2 - cornering**2, 0.0))
        return max(self.least_grip - abs(cornering), circle)

    def pedal(self, cornering: float, trust: float = 1.0) -> float:
        """The share of the brake that leaves the tyres enough to steer with: locked wheels go straight on.

        `trust` runs from 0, on the most slippery ground, to 1, on ground like that of the logs.
        """
        grip = self.least_grip + trust * (self.usual_grip - self.least_grip)
        wanted = max(grip - abs(cornering), self.least(cornering), _GENTLEST * self.least_grip)
        return wanted / max(self.full_pedal, wanted)
