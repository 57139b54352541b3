"""What stands between a rover's command and its wheels: a delay, ramps, and a speed servo on each side."""

from collections import deque
from collections.abc import Sequence

from beliefdrive.sim.scale import scale_of
from beliefdrive.sim.signals import Twist
from beliefdrive.sim.tyre import SPIN_MASS
from beliefdrive.systems.vehicle import GRAVITY, Vehicle

ACCELERATION = 3.0
STALL_FORCE = 0.9
"""Of all four wheels, as a share of the vehicle's weight."""

# For a rover with the RZR's wheelbase, in SI units.
DELAY = 0.06
TOP_RIM_SPEED = 7.0
TURN_ACCELERATION = 1.0
WHEEL_LAG = 0.01
"""Of a wheel that is off the ground."""
INTEGRAL_TIME = 0.4


class Motors:
    """It starts parked. The wheels of one side share a motor, and none is steered."""

    parked = Twist()
    steer = 0.0

    def __init__(self, vehicle: Vehicle, dt: float) -> None:
        scale = scale_of(vehicle)
        self._in_transit = deque([self.parked] * round(DELAY * scale.time / dt))
        self._speed = self._turn = 0.0
        self._speed_step, self._turn_step = dt * ACCELERATION, dt * TURN_ACCELERATION / scale.length
        self._top = TOP_RIM_SPEED * scale.speed
        self._least_speed = -self._top if vehicle.can_reverse else 0.0
        self._arm = turning_arm(vehicle)
        self._gain = SPIN_MASS * scale.mass / (WHEEL_LAG * scale.time)
        self._integral_gain = self._gain * dt / (INTEGRAL_TIME * scale.time)
        self._stall = STALL_FORCE * vehicle.mass * GRAVITY / 4
        self._integrals = [0.0, 0.0]

    def limit(self, controls: Sequence[float]) -> Twist:
        """The nearest command that this vehicle can follow."""
        speed, turn = map(float, controls)
        return Twist(min(max(speed, self._least_speed), self._top), _within(turn, self._top / self._arm))

    def step(self, controls: Twist) -> None:
        """Issue a command that is within the limits, and let one time step pass."""
        self._in_transit.append(controls)
        speed, turn = self._in_transit.popleft()
        self._speed += _within(speed - self._speed, self._speed_step)
        self._turn += _within(turn - self._turn, self._turn_step)

    def wheel_forces(self, rim_speeds: list[float]) -> tuple[list[float], list[float]]:
        """The drive and the brake force at each wheel's rim. Call it once a time step."""
        drive = [0.0] * 4
        for side, spread in enumerate((-self._arm * self._turn, self._arm * self._turn)):
            wanted = _within(self._speed + spread, self._top)
            front, rear = wanted - rim_speeds[side], wanted - rim_speeds[side + 2]
            error = (front + rear) / 2
            held = _within(self._integrals[side] + self._integral_gain * error, self._stall)
            self._integrals[side] = held
            motor, belt = _within(held + self._gain * error, self._stall), self._gain * (front - error)
            drive[side], drive[side + 2] = motor + belt, motor - belt
        return drive, [0.0] * 4


def turning_arm(vehicle: Vehicle) -> float:
    """The rim speed for each rad/s. As on real rovers, the track is taken as wider to make up for skid."""
    track = vehicle.dimensions.track
    return track / 2 * (1 + (vehicle.wheelbase / track) ** 2)


def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
