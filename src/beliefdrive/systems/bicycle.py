"""What every Ackermann-steered car shares: a bicycle with saturating tyres on sloping ground.

Forces are in units of the vehicle's weight, lengths in wheelbases and speeds in √(g L), so that one set of
guesses and bounds serves a 1:10 car and a truck.
"""

import abc
import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from beliefdrive.errors import InputError
from beliefdrive.systems import tyres
from beliefdrive.systems.actuators import curve, saturate, second_order
from beliefdrive.systems.ground_vehicle import GroundVehicle, mirroring
from beliefdrive.systems.parameters import constant, parameter
from beliefdrive.systems.system import MAX_DELAY, Actuators, Effort, Forces, Ground, Sensor, State
from beliefdrive.systems.vehicle import GRAVITY, Vehicle

_STEER_KNOTS = np.array([0.0, 0.12, 0.3, 0.55, 0.8, 2.0], np.float32)
_NO_LAG = 0.004


class Bicycle(GroundVehicle):
    """A subclass says how its commands work the drive and the brake.

    The steering is the last control, and the last three actuator states: position, rate, and the wheels'.
    """

    kind: ClassVar = "car"
    forces: ClassVar = {"drive": 0.3, "front": 0.25, "rear": 0.25, "steering": 0.05}
    ranges: ClassVar = {**GroundVehicle.ranges, "steer_measured": (-1, 1)}
    symmetry: ClassVar = mirroring("front", "rear", "steering", "steer", "cornering", "understeer")

    drifting: ClassVar = {"drive": 0.3, "braking": 0.3, "steer_offset": 0.06}
    load_parameters: ClassVar = ("drive", "braking")

    vehicle: Vehicle = eqx.field(static=True)
    steer_commanded: bool = eqx.field(static=True, default=True)
    """Whether the steering input is the command, or else `steer_measured`."""
    steer_sensed: bool = eqx.field(static=True, default=False)
    """Whether `steer_measured` stood beside the command in training."""
    has_attitude: bool = eqx.field(static=True, default=True)
    """Whether the training logs held roll or pitch."""
    fitted_cg_height: float | None = eqx.field(static=True, default=None)
    """The height that the load transfer was fitted with, where the vehicle's sizes were given later."""
    lean: Array = constant(0.0)
    """How far the body rolls on its springs, in radians for each g of cornering."""

    # Geometry
    cg_position: Array = parameter(0.5, 0.25, 0.75)
    """From the rear axle."""
    base_position: Array = parameter(0.4, -0.7, 1.7)
    """Of the logged point, from the rear axle."""
    gyration_radius: Array = parameter(0.48, 0.25, 0.9)

    # Tyres, as (front, rear) where there are two values
    friction: Array = parameter(0.8, 0.15, 3.0)
    rear_grip_ratio: Array = parameter(1.1, 0.7, 1.8)
    peak_slip: Array = parameter((0.1, 0.08), 0.01, 0.8)
    traction_share: Array = parameter((0.3, 0.3), 0.0, 0.9)
    """How much of each axle's lateral grip is lost at the limit of driving or braking."""

    # Drive and resistance
    drive: Array = parameter(0.5, 0.03, 8.0)
    drive_fade: Array = parameter((0.1, 0.02), 1e-4, 5.0)
    """Linear and quadratic in speed, like `drag`."""
    front_drive: Array = parameter(0.3, 0.0, 1.0)
    """The share of the drive that pulls along the steered wheels."""
    slope_gain: Array = parameter(0.95, 0.4, 1.2)
    """The share of g sin(pitch) that shows: wheels and drivetrain must be spun up too."""
    braking: Array = parameter(0.6, 0.03, 5.0)
    rolling_resistance: Array = parameter(0.03, 0.002, 0.5)
    drag: Array = parameter((0.01, 0.002), 1e-5, 0.6)
    scrub: Array = parameter(0.03, 1e-3, 5.0)
    """Resistance that grows with the square of the steering angle, as from a locked differential."""

    # Steering: the road-wheel angle is max_steer (offset + gain curve(s) + skew s²)
    steer_offset: Array = parameter(0.0, -0.2, 0.2)
    steer_gain: Array = parameter(1.0, 0.4, 2.5)
    steer_skew: Array = parameter(0.0, -0.2, 0.2)
    steer_slopes: Array = parameter((1.0,) * 5, 0.4, 2.5, smooth=True)
    steer_play: Array = parameter(0.005, 0.0, 0.15)
    """The slack in the linkage, each way."""
    torque_steer: Array = parameter(0.0, -0.1, 0.1)
    """The radians by which full drive pulls the car to the left."""

    # Its actuator, in seconds and in full travels a second
    steer_delay: Array = parameter(0.04, -0.3, MAX_DELAY)
    steer_lag: Array = parameter(0.1, _NO_LAG, 1.5)
    steer_damping: Array = parameter(0.9, 0.4, 2.0)
    steer_rate: Array = parameter(8.0, 0.3, 60.0)

    # The estimator that wrote the log: how it is mounted, and how its velocities trail its pose
    roll_offset: Array = parameter(0.0, -0.1, 0.1)
    pitch_offset: Array = parameter(0.0, -0.04, 0.04)
    heading_offset: Array = parameter(0.0, -0.06, 0.06)
    pose_lever: Array = parameter(0.0, -1.0, 1.0)
    """How far the pose's point lies ahead of the velocities' point."""
    velocity_lag: Array = parameter(0.0, -0.3, 0.5)

    @classmethod
    def for_logs(cls, vehicle: Vehicle, logs: Sequence[Mapping[str, np.ndarray]]) -> Self:
        measured = all("steer_measured" in log for log in logs)
        commanded = all(cls.controls[-1] in log for log in logs) or not measured
        return dataclasses.replace(
            super().for_logs(vehicle, logs), steer_commanded=commanded, steer_sensed=commanded and measured
        )

    def restated(self, vehicle: Vehicle) -> Self:
        return dataclasses.replace(super().restated(vehicle), fitted_cg_height=None)

    def with_sizes(self, vehicle: Vehicle) -> Self:
        # The tyres and the networks were fitted round the load transfer as it was, so that stays.
        return dataclasses.replace(super().with_sizes(vehicle), fitted_cg_height=self._cg_height)

    @property
    def _cg_height(self) -> float:
        return self.fitted_cg_height or self.vehicle.dimensions.cg_height

    # What a subclass defines

    @abc.abstractmethod
    def pedals(
        self, state: State, effort: Effort, downhill: Array, forces: Forces, dt: float
    ) -> tuple[Array, Array]:
        """The shares of `drive` and of `braking` over this step, where gravity pulls on at `downhill` g."""

    @abc.abstractmethod
    def drive_features(self, state: State, effort: Effort) -> dict[str, Array]:
        """What the networks see of the controls other than the steering."""

    @abc.abstractmethod
    def drive_gains(self, omega: Array) -> list[Float[Array, "6"]]:
        """The rows of `gains` for those controls."""

    # Dynamics

    def step(self, state: State, effort: Effort, ground: Ground, forces: Forces, dt: float) -> State:
        """v̇ = M⁻¹ X(δ) [F + ζ] + D, with tyres and brakes taken at the step's end."""
        wheelbase = self.vehicle.wheelbase
        _, _, _, vx, vy, yaw_rate = state
        level, gravity = self.slope(ground)
        throttle, brake = self.pedals(state, effort, gravity[0], forces, dt)
        angle = effort[-1] + forces[3] + self.torque_steer * throttle
        lever = (self.cg_position - self.base_position) * wheelbase
        before = jnp.stack([vx, vy + lever * yaw_rate, yaw_rate])

        speed = jnp.abs(vx) / self.speed_scale
        traction = self.friction * level[0] * level[1]
        drive = self.drive * throttle / self.fade_at(speed)
        drive, braking = saturate(drive, traction), saturate(self.braking * brake, traction)
        resistance = braking + self.rolling_resistance + self.drag_at(speed) + self.scrub * angle**2
        front, rear = self._axles(
            before, angle, traction, drive - braking * jnp.tanh(10 * vx / self.speed_scale)
        )

        response = dt * jnp.stack([1.0, 1.0, 1 / (self.gyration_radius * wheelbase) ** 2])
        cos, sin = jnp.cos(angle), jnp.sin(angle)
        steered = jnp.stack([cos - 1, sin, (1 - self.cg_position) * wheelbase * sin])
        applied = gravity.at[0].add(drive + forces[0]) + self.front_drive * drive * steered
        free = before + GRAVITY * response * (
            applied + forces[1] * front.direction + forces[2] * rear.direction
        )
        # The turning frame: using the new vx for vy keeps a spin from gaining energy.
        forward = free[0] + dt * yaw_rate * before[1]
        # Brakes and rolling resistance are dry friction: they hold a vehicle and never reverse it.
        hold = GRAVITY * dt * resistance
        spent = jnp.clip(forward, -hold, hold)
        forward = forward - spent
        free = jnp.stack([forward, free[1] - dt * yaw_rate * forward, free[2]])
        after = tyres.after_tyres(free, before, front, rear, response, 0.02 * self.speed_scale)
        spare = hold - jnp.abs(spent)
        velocity = jnp.stack(
            [after[0] - jnp.clip(after[0], -spare, spare), after[1] - lever * after[2], after[2]]
        )
        return jnp.concatenate([self.moved(state, velocity, level[1], dt), velocity])

    def fade_at(self, speed: Array) -> Array:
        """How many times weaker the drive is than at rest, at `speed` in √(g L)."""
        return 1 + speed * (self.drive_fade[0] + speed * self.drive_fade[1])

    def drag_at(self, speed: Array) -> Array:
        return speed * (self.drag[0] + speed * self.drag[1])

    def _axles(
        self, velocity: tyres.Velocity, angle: Array, traction: Array, push: Array
    ) -> tuple[tyres.Axle, tyres.Axle]:
        """Both axles, with the grip that is left under the longitudinal force `push`."""
        size = self.vehicle.dimensions
        ahead, behind = (1 - self.cg_position) * size.wheelbase, self.cg_position * size.wheelbase
        front_load = jnp.clip(self.cg_position - push * self._cg_height / size.wheelbase, 0.1, 0.9)
        used = jnp.minimum((push / traction) ** 2, 1.0)
        grip = GRAVITY * traction * (1 - self.traction_share * used)
        cos, sin = jnp.cos(angle), jnp.sin(angle)
        front = tyres.Axle(
            direction=jnp.stack([-sin, cos, ahead * cos]),
            rolling_speed=velocity[0] * cos + (velocity[1] + ahead * velocity[2]) * sin,
            grip=grip[0] * front_load,
            peak_slip=self.peak_slip[0],
        )
        rear = tyres.Axle(
            direction=jnp.stack([0.0, 1.0, -behind]),
            rolling_speed=velocity[0],
            grip=grip[1] * (1 - front_load) * self.rear_grip_ratio,
            peak_slip=self.peak_slip[1],
        )
        return front, rear

    def rear_slip_speed(self, state: State) -> Array:
        """How fast the rear axle slides to the left: zero for a car that merely turns."""
        return state[4] - self.base_position * self.vehicle.wheelbase * state[5]

    def slowed(self, delay: Array | float) -> Self:
        return dataclasses.replace(self, steer_delay=jnp.maximum(self.steer_delay, 0) + delay)

    def features(self, state: State, effort: Effort) -> dict[str, Array]:
        # Roll and pitch are left out. In a log they carry the body's lean and dive, which give away the
        # accelerations to come; a map cannot do the same for the planner.
        vx, yaw_rate = state[3], state[5]
        return {
            "vx": vx,
            "moving": jnp.tanh(5 * vx / self.speed_scale),
            **self.drive_features(state, effort),
            "steer_squared": effort[-1] ** 2,
            "steer": effort[-1],
            "vy": self.rear_slip_speed(state),
            "yaw_rate": yaw_rate,
            "cornering": vx * yaw_rate,
            "understeer": vx * effort[-1] / self.vehicle.wheelbase - yaw_rate,
        }

    def gains(self, state: State) -> Float[Array, "controls 6"]:
        """A driver who closes errors along and across the path like a damped spring of frequency ω.

        The steering gains fall as 1 / v² and 1 / v, since ÿ = v² δ / L. That keeps ω, and so stability,
        the same at every speed and in reverse, and lets the tube widen with speed.
        """
        vx, wheelbase = state[3], self.vehicle.wheelbase
        # Corrections cannot be quicker than the steering, nor than the vehicle's own time scale.
        omega = 1 / (wheelbase / self.speed_scale + jnp.maximum(self.steer_delay, 0) + self.steer_lag)
        per_acceleration = wheelbase / (vx**2 + (0.5 * self.speed_scale) ** 2)
        steer = per_acceleration * jnp.stack([0.0, omega**2, 1.6 * omega * vx, 0.0, 0.0, 0.0])
        return jnp.stack([*self.drive_gains(omega), steer])

    def steered(self, actuators: Actuators, wanted: Array, dt: float) -> tuple[list[Array], Array]:
        """The steering's states after `dt` of heading for `wanted` locks, and the mean road-wheel angle."""
        steer, rate, mean_steer = second_order(
            actuators[-3], actuators[-2], wanted, self.steer_lag, self.steer_damping, self.steer_rate, dt
        )
        s = jnp.clip(actuators[-1], mean_steer - self.steer_play, mean_steer + self.steer_play)
        wheels = jnp.clip(s, steer - self.steer_play, steer + self.steer_play)
        shape = self.steer_gain * curve(s, _STEER_KNOTS, self.steer_slopes) + self.steer_skew * s**2
        return [steer, rate, wheels], self.vehicle.max_steer * (self.steer_offset + shape)

    # Logs

    @property
    def columns(self) -> tuple[str, ...]:
        return self.controls if self.steer_commanded else (*self.controls[:-1], "steer_measured")

    @property
    def sensors(self) -> tuple[Sensor, ...]:
        steering = len(self.controls) - 1  # Each control before it has one actuator state.
        return (Sensor("steer_measured", actuator=steering, control=steering),) if self.steer_sensed else ()

    def reading(self, columns: Collection[str]) -> Self:
        has_command = self.controls[-1] in columns
        if has_command and not self.steer_commanded:
            if self.vehicle.steer_lag is None:
                raise InputError(
                    "This model was trained on measured steering alone, so it does not know how the wheels "
                    "follow a command. Add steer_lag (in seconds) to the vehicle file and train again."
                )
            # Of a drive-by-wire's lag, about a quarter is dead time.
            return dataclasses.replace(
                self,
                steer_commanded=True,
                steer_delay=self.steer_delay.clip(0) + 0.25 * self.vehicle.steer_lag,
                steer_lag=self.steer_lag + 0.75 * self.vehicle.steer_lag,
            )
        if not has_command and "steer_measured" in columns and self.steer_commanded:
            changes: dict[str, Any] = {"steer_delay": 0.0, "steer_lag": _NO_LAG, "steer_rate": 1e3}
            return dataclasses.replace(self, steer_commanded=False, steer_sensed=False, **changes)
        return self
