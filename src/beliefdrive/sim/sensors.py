"""What the vehicle knows of itself: the truth, noisy and late, as from a good GNSS-INS."""

import math
from collections import deque

import numpy as np

from beliefdrive.sim.scale import scale_of
from beliefdrive.sim.signals import State
from beliefdrive.systems.vehicle import Vehicle

LATENCY = (0.03, 0.06)
"""At 100 Hz this makes the newest reading 40 to 60 ms old."""
WANDER_TIME = 2.0
"""How long the slow part of an error persists. An estimator's errors are not white."""


class Sensors:
    """Feed it true states with `measure`, every `period` seconds."""

    def __init__(self, vehicle: Vehicle, period: float, rng: np.random.Generator) -> None:
        scale = scale_of(vehicle)
        metre, speed = scale.length, scale.speed
        # Standard deviations of the white and of the slow part, for each field of State.
        self._white, self._slow = np.array(
            [
                (0.0, 0.0),  # time
                (0.005 * metre, 0.02 * metre),  # x
                (0.005 * metre, 0.02 * metre),  # y
                (0.0005, 0.002),  # yaw
                (0.02 * speed, 0.01 * speed),  # vx
                (0.02 * speed, 0.01 * speed),  # vy
                (0.005, 0.001),  # yaw_rate
                (0.001, 0.001),  # roll
                (0.001, 0.001),  # pitch
                (0.002, 0.0),  # steer_measured
            ]
        ).T
        self._rng = rng
        self._memory = math.exp(-period / WANDER_TIME)
        self._renewal = self._slow * math.sqrt(1 - self._memory**2)
        self._wander = self._slow * rng.standard_normal(len(self._slow))
        self._in_transit: deque[tuple[float, State]] = deque()

    def measure(self, truth: State) -> State:
        """A noisy reading, stamped with the time of `truth`. It reaches `latest` after the latency."""
        white, slow = self._rng.standard_normal((2, len(truth)))
        self._wander = self._memory * self._wander + self._renewal * slow
        reading = State(*(self._wander + self._white * white + truth).tolist())
        self._in_transit.append((truth.time + self._rng.uniform(*LATENCY), reading))
        return reading

    def latest(self, now: float) -> State | None:
        """The newest reading that has arrived since the last call, if any has."""
        reading = None
        while self._in_transit and self._in_transit[0][0] <= now:
            reading = self._in_transit.popleft()[1]
        return reading
