"""The task of driving a car along a route: its actions, its limits, and how its costs add up."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from beliefdrive.planning.body import Body
from beliefdrive.planning.costs.progress import Arrival, RouteKeeping, Smoothness
from beliefdrive.planning.costs.situation import Hazard, Situation, excess
from beliefdrive.planning.costs.stability import Acceleration, Rollover, Slip, SuspensionForce, load_transfer
from beliefdrive.planning.costs.terrain import Collision, TerrainSpeed, Traversability
from beliefdrive.planning.navigator import Maps
from beliefdrive.planning.rollout import Action
from beliefdrive.planning.sampling import ActionSpace
from beliefdrive.systems.car import Car
from beliefdrive.systems.system import Command, Ground, State
from beliefdrive.terrain.hazards import Surface

HAZARDS: tuple[Hazard, ...] = (
    Collision(),
    Traversability(),
    TerrainSpeed(),
    Rollover(),
    SuspensionForce(),
    Slip(),
    Acceleration(),
)

_CRASH = 200.0
"""The cost of a mean that collides or tips. It outweighs any progress."""
_BRAKING_PROBES = 8
_GOVERNOR_BAND = 0.06
"""The share of the speed limit over which the throttle closes."""

ACTIONS = ActionSpace(
    # The pedal is throttle when positive and brake when negative.
    low=np.array([-1.0, -1.0]),
    high=np.array([1.0, 1.0]),
    noise=np.array([0.8, 0.4]),
    stops=np.array([[-1.0, steer] for steer in (np.nan, 0.0, -0.15, 0.15, -0.4, 0.4, -1.0, 1.0)]),
)


class Limits(NamedTuple):
    speed: float
    reverse_speed: float
    steer: float
    steer_rate: float


class Status(NamedTuple):
    direction: Array
    """1 forward, −1 in reverse."""
    action: Action
    ground: Ground
    forward_acceleration: Array
    slide_acceleration: Array
    """The rate of change of vy."""
    tolerated_overlap: Array
    """The clearance at the start, where that is negative: a vehicle may leave a place that it is in already."""
    crashed: Bool[Array, ""]
    leg: Array
    to_go: Array
    gained: Array
    """The cost-to-go that has been worked off, in metres of easy ground."""


class Driving(eqx.Module):
    car: Car
    maps: Maps
    limits: Limits
    direction: float
    last_action: Action
    goal_leg: Array
    arrival: Arrival
    route_keeping: RouteKeeping
    body: Body = eqx.field(static=True)
    dt: float = eqx.field(static=True)
    horizon: float = eqx.field(static=True)
    hazards: tuple[Hazard, ...] = HAZARDS
    smoothness: Smoothness = Smoothness()

    def begin(self, state: State, reverses: Bool[Array, ""]) -> Status:
        zero, leg = jnp.zeros(()), jnp.zeros((), jnp.int32)
        situation = self._situation(state, zero, zero)
        return Status(
            direction=jnp.where(reverses, -self.direction, self.direction),
            action=self.last_action,
            ground=self.attitude(state),
            forward_acceleration=zero,
            slide_acceleration=zero,
            tolerated_overlap=jnp.minimum(situation.clearance - 0.01 * self.body.size.width, 0),
            crashed=jnp.zeros((), bool),
            leg=leg,
            to_go=self.maps.legs.at(leg, state[0], state[1]).to_go,
            gained=zero,
        )

    def inputs(self, status: Status, state: State, wanted: Action) -> tuple[Action, Command, Ground]:
        # A governor closes the throttle as the speed nears its limit, allowing for the pedals' lag.
        lag = self.car.throttle_lag + self.dt
        coming = status.direction * (state[3] + lag * status.forward_acceleration)
        headroom = (1 - coming / self._speed_limit(status)) * (1 / _GOVERNOR_BAND)
        pedal = jnp.clip(jnp.minimum(wanted[0], headroom), -1, 1)
        turn = self.limits.steer_rate * self.dt
        steer = jnp.clip(wanted[1], status.action[1] - turn, status.action[1] + turn)
        steer = jnp.clip(steer, -self.limits.steer, self.limits.steer)
        # A brake that the logs never used is kept for stops: the model cannot say what it does.
        brake = jnp.maximum(-pedal, 0) * self.car.has_brake
        command = jnp.stack([status.direction * jnp.maximum(pedal, 0), brake, steer])
        return jnp.stack([pedal, steer]), command, status.ground

    def advance(self, status: Status, action: Action, before: State, after: State) -> tuple[Status, Array]:
        x, y, _, vx, vy, yaw_rate = after
        forward_acceleration = (vx - before[3]) * (1 / self.dt) - vy * yaw_rate
        slide_acceleration = (vy - before[4]) * (1 / self.dt)
        situation = self._situation(after, forward_acceleration, slide_acceleration)
        crashing = (situation.clearance < status.tolerated_overlap) | (
            load_transfer(situation, self.body) > 1
        )

        guidance = self.maps.legs.at(status.leg, x, y)
        gained = status.gained + status.to_go - guidance.to_go
        leg = status.leg + guidance.passed
        # Progress counts at every step, so that sooner is better; `finish` counts as much again.
        cost = -gained / (self.limits.speed * self.horizon)
        cost += self.route_keeping(guidance.off_line, self.body)
        cost += jnp.where(leg == self.goal_leg, self.arrival(after, self.body), 0)
        cost += self.smoothness((action - status.action) * (1 / self.dt), self.body)
        cost += 400 * excess(jnp.abs(vx) / self._speed_limit(status), 0.99)
        # Of plans that all crash, the slowest and the latest is the least bad.
        cost += jnp.where(crashing | status.crashed, 10 + 10 * jnp.abs(vx) * (1 / self.body.speed_scale), 0)
        return status._replace(
            action=action,
            ground=self.car.attitude(after, situation.forward_slope, situation.left_slope),
            forward_acceleration=forward_acceleration,
            slide_acceleration=slide_acceleration,
            crashed=status.crashed | crashing,
            leg=leg,
            to_go=self.maps.legs.at(leg, x, y).to_go,
            gained=gained,
        ), cost

    def hazard(self, status: Status, point: State) -> Array:
        situation = self._situation(point, status.forward_acceleration, status.slide_acceleration)
        return sum((hazard(situation, self.body) for hazard in self.hazards), jnp.zeros(()))

    def finish(self, status: Status, state: State) -> tuple[Array, Bool[Array, ""]]:
        cost = (self._turning_to_go(status, state) - 0.5 * status.gained) / self.limits.speed
        cost += self._room_to_brake(state) + _CRASH * status.crashed
        # Changing direction must be clearly better, or the vehicle would dither.
        cost += 0.1 * (status.direction != self.direction)
        return cost, ~status.crashed

    def _speed_limit(self, status: Status) -> Array:
        return jnp.where(status.direction > 0, self.limits.speed, self.limits.reverse_speed)

    def _situation(self, state: State, forward_acceleration: Array, slide_acceleration: Array) -> Situation:
        x, y, yaw, vx, _, yaw_rate = state
        cos, sin = jnp.cos(yaw), jnp.sin(yaw)
        centre = float(np.mean(self.body.circles))
        ground = Surface(*self.maps.surface.at(x + centre * cos, y + centre * sin, len(Surface._fields)))
        return Situation(
            vx=vx,
            slip_speed=self.car.rear_slip_speed(state),
            forward_acceleration=forward_acceleration,
            left_acceleration=slide_acceleration + vx * yaw_rate,
            forward_slope=cos * ground.slope_x + sin * ground.slope_y,
            left_slope=cos * ground.slope_y - sin * ground.slope_x,
            forward_curvature=cos * cos * ground.curvature_xx
            + 2 * cos * sin * ground.curvature_xy
            + sin * sin * ground.curvature_yy,
            twist=cos * sin * (ground.curvature_yy - ground.curvature_xx)
            + (cos * cos - sin * sin) * ground.curvature_xy,
            clearance=self._clearance(x, y, cos, sin, vx),
            surface=ground,
        )

    def _clearance(self, x: Array, y: Array, cos: Array, sin: Array, vx: Array) -> Array:
        body = self.body
        distances = [self.maps.clearance.at(x + ahead * cos, y + ahead * sin, 1)[0] for ahead in body.circles]
        # A step longer than the body would jump a thin tree, so the circles grow to cover the difference.
        skipped = jnp.maximum(jnp.abs(vx) * self.dt - body.size.length, 0)
        return jnp.min(jnp.stack(distances)) - body.radius - 0.5 * skipped

    def attitude(self, state: State) -> Ground:
        """The roll and pitch that the map gives."""
        situation = self._situation(state, jnp.zeros(()), jnp.zeros(()))
        return self.car.attitude(state, situation.forward_slope, situation.left_slope)

    def _turning_to_go(self, status: Status, state: State) -> Array:
        """The extra way that it takes to turn toward the way ahead, which the field alone does not know."""
        x, y, probe = state[0], state[1], 0.25 * self.body.size.wheelbase
        probes = jnp.array([[probe, 0], [-probe, 0], [0, probe], [0, -probe]])
        east, west, north, south = jax.vmap(
            lambda by: self.maps.legs.at(status.leg, x + by[0], y + by[1]).to_go
        )(probes)
        uphill = (east - west) * jnp.cos(state[2]) + (north - south) * jnp.sin(state[2])
        askew = 1 + uphill * jax.lax.rsqrt((east - west) ** 2 + (north - south) ** 2 + 1e-6)
        away = jnp.minimum(status.to_go * (0.5 / self.body.size.wheelbase), 1)
        return 2.5 * self.body.turning_radius * askew * away

    def _room_to_brake(self, state: State) -> Array:
        """The cost of the speed that is left where a stop from the plan's end would meet something."""
        x, y, yaw, vx, _, yaw_rate = state
        duration = jnp.abs(vx) * (1 / self.body.braking)

        def impact(share: Array) -> Array:
            way, heading = 0.5 * vx * duration * share, yaw + 0.25 * yaw_rate * duration * share
            cos, sin = jnp.cos(heading), jnp.sin(heading)
            clearance = self._clearance(x + way * cos, y + way * sin, cos, sin, jnp.zeros(()))
            overlap = jnp.clip(-clearance * (4 / self.body.size.width), 0, 1)
            return overlap * (1.1 - share) * (vx * (1 / self.body.speed_scale)) ** 2

        return jnp.max(jax.vmap(impact)(jnp.arange(1, _BRAKING_PROBES + 1) / _BRAKING_PROBES))
