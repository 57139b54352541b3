"""All that the planner knows of a car with pedals and a steering wheel."""

import math
from typing import ClassVar, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from beliefdrive.planning import messages
from beliefdrive.planning.body import Body
from beliefdrive.planning.config import PlannerConfig
from beliefdrive.planning.drivetrain import Limits, Travel
from beliefdrive.planning.rollout import Action
from beliefdrive.planning.sampling import ActionSpace
from beliefdrive.planning.schedule import Channels, CommandRules, Rows
from beliefdrive.systems.car import Car
from beliefdrive.systems.system import Command, Ground, State
from beliefdrive.systems.vehicle import GRAVITY

_BRAKING_SHARE = 0.5
"""Of the deceleration that the logs showed, this much is counted on."""
_UNDERSTEER = 1.15
"""How much wider than its geometry a car turns."""
_STEER_RATE = 2.2
"""Full locks in the vehicle's time scale √(L / g)."""

# Speeds, in units of √(g L)
_REVERSE_SPEED = 0.4
_GOVERNOR_BAND = 0.13
"""The throttle closes over this much speed. A narrower band would hunt."""
_CURVATURE_FADES = 0.2
"""Below this the yaw rate says little about the steering."""


class Ackermann(eqx.Module):
    """A Drivetrain. The actions are the pedal, which is throttle or else brake, and the steering."""

    actions: ClassVar = ActionSpace(
        low=np.array([-1.0, -1.0]),
        high=np.array([1.0, 1.0]),
        noise=np.array([0.8, 0.4]),
        stops=np.array([[-1.0, steer] for steer in (np.nan, 0.0, -0.15, 0.15, -0.4, 0.4, -1.0, 1.0)]),
    )

    car: Car
    body: Body = eqx.field(static=True)
    dt: float = eqx.field(static=True)

    @classmethod
    def of(cls, car: Car, dt: float) -> Self:
        size = car.vehicle.dimensions
        body = Body(
            size=size,
            centre=(0.5 - float(car.base_position + car.pose_lever)) * size.wheelbase,
            turning_radius=size.wheelbase / math.tan(car.vehicle.max_steer),
            braking=_BRAKING_SHARE * GRAVITY * float(min(car.braking, car.friction) + car.rolling_resistance),
            grip=GRAVITY * float(car.friction),
            can_reverse=bool(car.vehicle.can_reverse),
        )
        return cls(car, body, dt)

    def limits(self, config: PlannerConfig, speed: float) -> Limits:
        body = self.body
        reverse_speed = min(speed, _REVERSE_SPEED * body.speed_scale)
        steer_rate = config.max_steer_rate or _STEER_RATE / body.time_scale
        radius = _UNDERSTEER * body.size.wheelbase / math.tan(config.max_steer * self.car.vehicle.max_steer)
        return Limits(*map(float, (speed, reverse_speed, config.max_steer, steer_rate, radius)))

    def rules(self, limits: Limits) -> CommandRules:
        return CommandRules(
            low=np.array([-1.0 if self.body.can_reverse else 0.0, 0.0, -limits.steer]),
            high=np.array([1.0, 1.0, limits.steer]),
            rate=np.array([math.inf, math.inf, limits.steer_rate]),
            rest=np.array([0.0, 1.0, math.nan]),
            named=messages.Command,
            reconciled=_one_pedal,
        )

    def action_of(self, command: Channels, limits: Limits) -> np.ndarray:
        throttle, brake, steer = command
        return np.array([abs(throttle) - brake, steer], np.float32)

    def likely_command(self, seen: messages.Observation) -> Channels:
        steer, vehicle = seen.steer_measured, self.car.vehicle
        if steer is None:
            fade = _CURVATURE_FADES * self.body.speed_scale
            curvature = seen.yaw_rate * seen.vx / (seen.vx**2 + fade**2)
            steer = math.atan(curvature * vehicle.wheelbase) / vehicle.max_steer
        return np.array([0.0, 0.0, np.clip(steer, -1, 1)])

    def act(self, wanted: Action, last: Action, travel: Travel, limits: Limits) -> tuple[Action, Command]:
        # A governor closes the throttle as the speed nears its limit, allowing for the pedals' lag.
        lag = self.car.throttle_lag + self.dt
        coming = travel.direction * (travel.vx + lag * travel.forward_acceleration)
        headroom = (travel.speed_limit - coming) * (1 / (_GOVERNOR_BAND * self.body.speed_scale))
        pedal = jnp.clip(jnp.minimum(wanted[0], headroom), -1, 1)
        turn = limits.steer_rate * self.dt
        steer = jnp.clip(jnp.clip(wanted[1], last[1] - turn, last[1] + turn), -limits.steer, limits.steer)
        # A brake that the logs never used is kept for stops: the model cannot say what it does.
        brake = jnp.maximum(-pedal, 0) * self.car.has_brake
        return jnp.stack([pedal, steer]), jnp.stack([travel.direction * jnp.maximum(pedal, 0), brake, steer])

    def attitude(self, state: State, forward_slope: Array, left_slope: Array) -> Ground:
        return self.car.attitude(state, forward_slope, left_slope)

    def slip_speed(self, state: State) -> Array:
        return self.car.rear_slip_speed(state)


def _one_pedal(rows: Rows) -> Rows:
    """Between a throttle knot and a brake knot both would be on. Only their difference is sent."""
    overlap = np.minimum(np.abs(rows[:, 0]), rows[:, 1])
    rows[:, 0] -= np.sign(rows[:, 0]) * overlap
    rows[:, 1] -= overlap
    return rows
