"""What stands between a command and the wheels: a delay, then each actuator's own lag."""

import math
from collections import deque

from beliefdrive.sim.scale import scale_of
from beliefdrive.sim.signals import PARKED, Controls
from beliefdrive.systems.vehicle import Vehicle

# The RZR's, in seconds and radians.
DELAY = 0.03
DRIVE_LAG = 0.2
BRAKE_LAG = 0.08
BRAKE_STROKE = 0.25
"""The least time from no brake to full brake, or back."""
STEER_FREQUENCY = 5.5
STEER_DAMPING = 0.79


class Actuators:
    """`drive`, `brake` and `steer` are what acts now, in the commands' units. It starts parked."""

    def __init__(self, vehicle: Vehicle, dt: float) -> None:
        time = scale_of(vehicle).time
        self.drive, self.brake, self.steer = PARKED
        self._steer_rate = 0.0
        self._dt = dt
        self._least_throttle = -1.0 if vehicle.can_reverse else 0.0
        self._in_transit = deque([PARKED] * round(DELAY * time / dt))
        self._drive_gain = 1 - math.exp(-dt / (DRIVE_LAG * time))
        self._brake_gain = 1 - math.exp(-dt / (BRAKE_LAG * time))
        self._brake_step = dt / (BRAKE_STROKE * time)
        self._frequency = STEER_FREQUENCY / time
        if vehicle.steer_lag is not None:
            # A second-order system trails a ramp by 2ζ/ω.
            self._frequency = 2 * STEER_DAMPING / max(vehicle.steer_lag - DELAY * time, 4 * dt)

    def limit(self, controls: Controls) -> Controls:
        """The nearest command that this vehicle can follow."""
        if not all(map(math.isfinite, controls)):
            raise ValueError(f"The simulated vehicle was sent {controls}")
        throttle, brake, steer = map(float, controls)
        return Controls(
            min(max(throttle, self._least_throttle), 1.0),
            min(max(brake, 0.0), 1.0),
            min(max(steer, -1.0), 1.0),
        )

    def step(self, controls: Controls) -> None:
        """Issue a command that is within the limits, and let one time step pass."""
        self._in_transit.append(controls)
        throttle, brake, steer = self._in_transit.popleft()
        self.drive += self._drive_gain * (throttle - self.drive)
        self.brake += min(max(self._brake_gain * (brake - self.brake), -self._brake_step), self._brake_step)
        pull = self._frequency * (steer - self.steer) - 2 * STEER_DAMPING * self._steer_rate
        self._steer_rate += self._dt * self._frequency * pull
        self.steer += self._dt * self._steer_rate
        if abs(self.steer) > 1.0:
            self.steer, self._steer_rate = math.copysign(1.0, self.steer), 0.0
