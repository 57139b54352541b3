"""A driver who strings random manoeuvres together for a rover, and plays each blind, as the car's does."""

import math
from collections import deque

import numpy as np

from beliefdrive.sim.improviser import Improviser, Signal
from beliefdrive.sim.signals import State, Twist
from beliefdrive.systems.vehicle import Vehicle

# For a rover with the RZR's wheelbase.
TOP_SPEED, TOP_REVERSE_SPEED = 5.0, 2.5
TOP_YAW_RATE = 0.85


class RoverDriver(Improviser):
    def __init__(self, vehicle: Vehicle, roaming: float, rng: np.random.Generator) -> None:
        super().__init__(vehicle, roaming, rng)
        self._lowest = -TOP_REVERSE_SPEED if vehicle.can_reverse else 0.0
        self.restart()

    def restart(self) -> None:
        """Begin a new drive, parked."""
        parked = [0.0] * len(self._clock(1, 3))
        self._speeds, self._turns = deque(parked), deque(parked)

    def controls(self, state: State) -> Twist:
        if not self._speeds:
            self._speeds.extend((self._scale.speed * self._pace().clip(self._lowest, TOP_SPEED)).tolist())
        if not self._turns:
            self._turns.extend((TOP_YAW_RATE / self._scale.time * self._turn(state).clip(-1, 1)).tolist())
        return Twist(self._speeds.popleft(), self._turns.popleft())

    def _pace(self) -> Signal:
        """The next manoeuvre of the speed. While it is zero the rover stands, or turns on the spot."""
        rng, time = self._rng, self._clock(3, 10)
        level = rng.uniform(0, 1.1) * TOP_SPEED
        match rng.choice(["stand", "reverse", "cruise", "ramp", "jitter"], p=[0.15, 0.13, 0.25, 0.12, 0.35]):
            case "stand":
                return np.zeros_like(time)
            case "reverse":
                return self._lowest * (rng.uniform(0.1, 1) + rng.uniform(0, 0.2) * self._jitter(time))
            case "cruise":
                return np.full_like(time, level)
            case "ramp":
                return np.linspace(level, rng.uniform(0, TOP_SPEED), len(time))
            case _:
                return level + rng.uniform(0.02, 0.25) * TOP_SPEED * self._jitter(time)

    def _turn(self, state: State) -> Signal:
        """The next manoeuvre of the yaw rate, as a share of the highest."""
        rng, time = self._rng, self._clock(2, 8)
        if homeward := self._turn_for_home(state):
            return np.full_like(time, math.copysign(rng.uniform(0.3, 0.8), homeward))
        size = rng.uniform(-1.15, 1.15)
        match rng.choice(
            ["straight", "circle", "steps", "slalom", "jitter"], p=[0.22, 0.18, 0.12, 0.13, 0.35]
        ):
            case "straight":
                return np.zeros_like(time)
            case "circle":
                return np.full_like(time, size)
            case "steps":
                return size * rng.uniform(-1, 1, 9)[(time / rng.uniform(1, 3)).astype(int)]
            case "slalom":
                return size * np.sin(rng.uniform(0.5, 3) * time)
            case _:
                return size * rng.uniform(0, 0.6) + rng.uniform(0.03, 0.4) * self._jitter(time)
