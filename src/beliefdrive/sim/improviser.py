"""What the random drivers share. Their speeds and times are those at the RZR's size, and are scaled."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from beliefdrive.sim.scale import scale_of
from beliefdrive.sim.signals import LOG_PERIOD, State
from beliefdrive.systems.vehicle import Vehicle

PLANNER_PERIOD = 0.05

Signal = NDArray[np.float64]


class Improviser:
    """A driver who stays within about `roaming` metres of (0, 0), and gives a command every LOG_PERIOD."""

    def __init__(self, vehicle: Vehicle, roaming: float, rng: np.random.Generator) -> None:
        self._vehicle, self._roaming, self._rng = vehicle, roaming, rng
        self._scale = scale_of(vehicle)
        self._period = LOG_PERIOD / self._scale.time

    def _turn_for_home(self, state: State) -> float:
        """The angle to turn through where the vehicle is straying, or else zero."""
        homeward = math.remainder(math.atan2(-state.y, -state.x) - state.yaw, math.tau)
        return homeward if math.hypot(state.x, state.y) > self._roaming and abs(homeward) > 1 else 0.0

    def _clock(self, shortest: float, longest: float) -> Signal:
        """The times of the rows of a manoeuvre of random length."""
        return np.arange(0, self._rng.uniform(shortest, longest), self._period)

    def _jitter(self, time: Signal) -> Signal:
        """Noise of unit size that drifts, and jumps at each replanning, like a sampling planner's output."""
        cycle = (time / PLANNER_PERIOD).astype(int)
        memory = self._rng.uniform(0.6, 0.97)
        drift, jumps = self._rng.standard_normal((2, cycle[-1] + 1))
        return (lfilter([math.sqrt(1 - memory**2)], [1, -memory], drift) + 0.3 * jumps)[cycle]
