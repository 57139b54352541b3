"""What stands between a car's command and its wheels: a delay, then each actuator's own lag."""

import math
from collections import deque
from collections.abc import Sequence

from beliefdrive.sim.ground import FIRM, rolling_resistance
from beliefdrive.sim.scale import scale_of
from beliefdrive.sim.signals import PARKED, Controls
from beliefdrive.sim.tyre import SPIN_MASS
from beliefdrive.systems.vehicle import GRAVITY, Vehicle

ACCELERATION, DECELERATION = 4.1, 6.4
"""At full throttle and full brake, at low speed on firm and level ground."""
FRONT_SHARE_OF_DRIVE, FRONT_SHARE_OF_BRAKE = 0.38, 0.6

# The RZR's, in SI units.
FREE_SPEED, FREE_SPEED_IN_REVERSE = 21.5, 7.0
"""The rim speeds at which the drive has faded to nothing."""
LIMITED_SLIP = 200.0
"""The force that pulls a wheel toward the mean rim speed, in N per m/s."""
DELAY = 0.03
DRIVE_LAG = 0.2
BRAKE_LAG = 0.08
BRAKE_STROKE = 0.25
"""The least time from no brake to full brake, or back."""
STEER_FREQUENCY = 5.5
STEER_DAMPING = 0.79


class Actuators:
    """`drive`, `brake` and `steer` are what acts now, in the commands' units. It starts parked."""

    parked = PARKED

    def __init__(self, vehicle: Vehicle, dt: float) -> None:
        scale = scale_of(vehicle)
        time = scale.time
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

        inertia = vehicle.mass + 4 * SPIN_MASS * scale.mass
        rolling = rolling_resistance(FIRM) * vehicle.mass * GRAVITY
        self._full_drive = _to_wheels(ACCELERATION * inertia + rolling, FRONT_SHARE_OF_DRIVE)
        self._full_brake = _to_wheels(DECELERATION * inertia - rolling, FRONT_SHARE_OF_BRAKE)
        self._free_speeds = (FREE_SPEED * scale.speed, -FREE_SPEED_IN_REVERSE * scale.speed)
        self._limited_slip = LIMITED_SLIP * scale.mass / scale.time

    def limit(self, controls: Sequence[float]) -> Controls:
        """The nearest command that this vehicle can follow."""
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

    def wheel_forces(self, rim_speeds: list[float]) -> tuple[list[float], list[float]]:
        """The drive and the brake force at each wheel's rim."""
        mean_speed = sum(rim_speeds) / 4
        used = max(mean_speed / self._free_speeds[self.drive < 0], 0.0)
        drive = self.drive * max(1 - used * used, 0.0)
        return [
            drive * full + self._limited_slip * (mean_speed - speed)
            for full, speed in zip(self._full_drive, rim_speeds, strict=True)
        ], [self.brake * full for full in self._full_brake]


def _to_wheels(force: float, front_share: float) -> list[float]:
    return [force * front_share / 2] * 2 + [force * (1 - front_share) / 2] * 2
