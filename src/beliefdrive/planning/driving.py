"""The task of driving a vehicle along a route: how its costs add up."""

import functools
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from beliefdrive.kernel.packing import STATIC
from beliefdrive.planning.body import Body
from beliefdrive.planning.costs.ending import misalignment, room_to_brake, turning_to_go
from beliefdrive.planning.costs.progress import Smoothness
from beliefdrive.planning.costs.situation import Hazard, Situation, clearance_at, excess
from beliefdrive.planning.costs.stability import Acceleration, Rollover, Slip, SuspensionForce, load_transfer
from beliefdrive.planning.costs.terrain import Collision, TerrainSpeed, Traversability
from beliefdrive.planning.drivetrain import Drivetrain, Limits, Travel
from beliefdrive.planning.navigator import Surroundings
from beliefdrive.planning.rollout import Action, Terms
from beliefdrive.planning.slide import Slide
from beliefdrive.planning.trail import Followed, Trails, which_path
from beliefdrive.systems.system import Command, Ground, State
from beliefdrive.terrain.hazards import Surface

_SPEEDING_FROM = 0.99
"""As a share of the limit."""
_OVERLAP_SLACK = 0.01
"""In body widths: how much deeper a vehicle that overlaps something may get while it leaves."""
_DEEPEST_OVERLAP = 1.0
"""In wheelbases, beyond the footprint's radius. Any deeper, and no way out is known to be drivable."""
_STANDING = 0.1
"""In units of √(g L)."""
_HAZARDS: dict[str, Hazard] = {
    "collision": Collision(),
    "traversability": Traversability(),
    "terrain_speed": TerrainSpeed(),
    "rollover": Rollover(),
    "suspension": SuspensionForce(),
    "slip": Slip(),
    "acceleration": Acceleration(),
}
_OTHER_TERMS = (
    "progress",
    "route",
    "arrival",
    "smoothness",
    "speeding",
    "crash",
    "turning",
    "lining_up",
    "room_to_brake",
)


class Weights(NamedTuple):
    hazards: tuple[Hazard, ...] = tuple(_HAZARDS.values())
    smoothness: Smoothness = Smoothness()
    speeding: float = 400.0
    crash: float = 200.0
    """Once, for a mean that collides or tips. It outweighs any progress."""
    crashed: float = 10.0
    """Per second after that, and as much again for each √(g L) of speed."""
    progress: tuple[float, float] = (0.7, 0.65)
    """On its mean over the horizon, so that sooner is better, and on what is reached in the end.

    At the speed limit the mean is half of that, so together they give the seconds that the way takes.
    """
    lining_up: float = 0.35
    room_to_brake: float = 0.35
    credit: float = 2.5
    """On the progress that only the scout sees."""
    fading: float = 2.0
    """Hazards at the horizon count exp(−this) times. Later cycles will still polish that part of a plan."""
    change_of_direction: float = 0.1
    """It must be clearly better, or the vehicle would dither."""


class Status(NamedTuple):
    elapsed: Array
    fade: Array
    """The factor on the hazards."""
    travelled: Array
    direction: Array
    """1 forward, −1 in reverse."""
    action: Action
    ground: Ground
    forward_acceleration: Array
    slide_acceleration: Array
    """The rate of change of vy."""
    tolerated_overlap: Array
    """The best clearance so far, while that is negative: a vehicle may leave a place that it is in."""
    crashed: Bool[Array, ""]
    leg: Array
    to_go: Array
    gained: Array
    """The cost-to-go that has been worked off, in metres of easy ground."""
    vx: Array
    lot: Array
    followed: Followed
    slide: Slide


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Driving:
    hazards: ClassVar = tuple(_HAZARDS)
    terms: ClassVar = (*_HAZARDS, *_OTHER_TERMS)

    drivetrain: Drivetrain
    weights: Weights
    surroundings: Surroundings
    limits: Limits
    direction: float
    last_action: np.ndarray
    grip: float
    """The share of the body's grip and braking that the ground gives today."""
    least_grip: float
    """The share that it might give."""
    trails: Trails
    margin: float
    """This and the next are PlannerConfig's."""
    margin_growth: float
    dt: float = field(metadata=STATIC)
    horizon: float = field(metadata=STATIC)

    @property
    def body(self) -> Body:
        return self.drivetrain.body

    def ground(self, state: State) -> Ground:
        situation = self._situation(state, jnp.zeros(()), jnp.zeros(()))
        return self.drivetrain.attitude(state, situation.forward_slope, situation.left_slope)

    def begin(self, state: State, reverses: Bool[Array, ""], lot: Array | float) -> Status:
        zero, leg = jnp.zeros(()), jnp.zeros((), jnp.int32)
        situation = self._situation(state, zero, zero)
        deepest = -self.body.radius - _DEEPEST_OVERLAP * self.body.size.wheelbase
        return Status(
            elapsed=zero,
            fade=jnp.ones(()),
            travelled=zero,
            direction=jnp.where(reverses, -self.direction, self.direction),
            action=jnp.asarray(self.last_action),
            ground=self.ground(state),
            forward_acceleration=zero,
            slide_acceleration=zero,
            tolerated_overlap=self._tolerated(situation, deepest),
            crashed=jnp.zeros((), bool),
            leg=leg,
            to_go=self.surroundings.legs.at(leg, state[0], state[1]).to_go,
            gained=zero,
            lot=jnp.asarray(lot),
            vx=state[3],
            followed=self.trails.start(jnp.asarray(lot), state, self.body),
            slide=Slide.none(),
        )

    def adapted(self, status: Status, planned: Action) -> Action:
        if not self.body.turning_radius:
            return planned
        keeping = functools.partial(self.drivetrain.keeping, travel=self._travel(status))
        adapted = self.trails.adapted(status.lot, status.followed, planned, keeping)
        return jnp.where(status.direction > 0, adapted, planned)

    def inputs(self, status: Status, state: State, wanted: Action) -> tuple[Action, Command, Ground]:
        return *self.drivetrain.act(wanted, status.action, self._travel(status), self.limits), status.ground

    def advance(self, status: Status, action: Action, before: State, after: State) -> tuple[Status, Terms]:
        x, y, _, vx, vy, yaw_rate = after
        forward_acceleration = (vx - before[3]) * (1 / self.dt) - vy * yaw_rate
        slide_acceleration = (vy - before[4]) * (1 / self.dt)
        situation = self._situation(after, forward_acceleration, slide_acceleration)
        crashing = (situation.clearance < status.tolerated_overlap) | (
            load_transfer(situation, self.body) > 1
        )

        guidance = self.surroundings.legs.at(status.leg, x, y)
        gained = status.gained + status.to_go - guidance.to_go
        leg = status.leg + guidance.passed
        around, weights = self.surroundings, self.weights
        # Of plans that all crash, the slowest and the latest is the least bad.
        impact = weights.crashed * (1 + jnp.abs(vx) * (1 / self.body.speed_scale))
        costs = {
            "progress": -weights.progress[0] / (self.limits.speed * self.horizon) * gained,
            "route": around.route_keeping(guidance.off_line, self.body),
            "arrival": jnp.where(leg == around.goal_leg, around.arrival(after, self.body, self.grip), 0),
            "smoothness": weights.smoothness((action - status.action) * (1 / self.dt), self.body),
            "speeding": weights.speeding * excess(jnp.abs(vx) / self._speed_limit(status), _SPEEDING_FROM),
            "crash": jnp.where(crashing | status.crashed, impact, 0),
        }
        return status._replace(
            elapsed=status.elapsed + self.dt,
            fade=status.fade * self._fading(situation),
            travelled=status.travelled + vx * self.dt,
            action=action,
            ground=self.drivetrain.attitude(after, situation.forward_slope, situation.left_slope),
            forward_acceleration=forward_acceleration,
            slide_acceleration=slide_acceleration,
            tolerated_overlap=self._tolerated(situation, status.tolerated_overlap),
            crashed=status.crashed | crashing,
            leg=leg,
            to_go=self.surroundings.legs.at(leg, x, y).to_go,
            gained=gained,
            vx=vx,
            followed=self.trails.follow(
                which_path(status.lot), status.followed.way + vx * self.dt, after, self.body
            ),
            slide=status.slide.after(situation, self.least_grip * self.body.grip, self.body, self.dt),
        ), costs

    def unforeseen(self, status: Status) -> tuple[State, Float[Array, " points"]]:
        return status.slide.deviation()

    def hazard(self, status: Status, point: State, haste: float = 1.0) -> Float[Array, " hazards"]:
        pulls = (haste**2 * pull for pull in (status.forward_acceleration, status.slide_acceleration))
        situation = self._situation(point.at[3:].multiply(haste), *pulls)
        growth = self.margin_growth * status.elapsed * jnp.abs(situation.vx)
        margin = self.margin * self.body.size.width + growth
        situation = situation._replace(clearance=situation.clearance - margin)
        return jnp.stack([hazard(situation, self.body) for hazard in self.weights.hazards])

    def discount(self, status: Status) -> Array:
        return status.fade

    def finish(self, status: Status, state: State) -> tuple[Terms, Bool[Array, ""]]:
        around, body = self.surroundings, self.body
        turning = turning_to_go(around.legs, around.clearance, status.leg, state, body) / self.limits.speed
        scouted = self.trails.scouted_at(status.travelled, state, body)
        off = misalignment(scouted, body)
        gained = self.weights.progress[1] * status.gained + self.weights.credit * scouted.credit * (1 - off)
        costs = {
            "progress": -gained / self.limits.speed,
            "turning": turning + self.weights.change_of_direction * (status.direction != self.direction),
            # A plan that ends before a gap has not paid for it, and would not care how it arrives.
            "lining_up": self.weights.lining_up * scouted.stake * off,
            "room_to_brake": self.weights.room_to_brake
            * room_to_brake(around.clearance, state, body, self.grip),
            "crash": self.weights.crash * status.crashed,
        }
        return costs, ~status.crashed

    def _fading(self, situation: Situation) -> Array:
        """Over one step. Hazards do not fade while a plan stands, or putting a hard passage off would pay."""
        moving = jnp.minimum(jnp.abs(situation.vx) * (1 / (_STANDING * self.body.speed_scale)), 1)
        # Within an obstacle, moving must not pay for its own sake.
        share = jnp.where(situation.clearance < 0, 1, moving)
        return 1 - share * (1 - jnp.exp(-self.weights.fading * (self.dt / self.horizon)))

    def _tolerated(self, situation: Situation, so_far: Array | float) -> Array:
        """It only ever shrinks, or a start beside one tree would excuse hitting the next."""
        return jnp.clip(situation.clearance - _OVERLAP_SLACK * self.body.size.width, so_far, 0)

    def _travel(self, status: Status) -> Travel:
        return Travel(status.direction, self._speed_limit(status), status.vx, status.forward_acceleration)

    def _speed_limit(self, status: Status) -> Array:
        return jnp.where(status.direction > 0, self.limits.speed, self.limits.reverse_speed)

    def _situation(self, state: State, forward_acceleration: Array, slide_acceleration: Array) -> Situation:
        x, y, yaw, vx, _, yaw_rate = state
        cos, sin = jnp.cos(yaw), jnp.sin(yaw)
        centre = self.body.centre
        # A step longer than the body would jump a thin tree, so the footprint grows by the difference.
        skipped = jnp.maximum(jnp.abs(vx) * self.dt - self.body.size.length, 0)
        ground = Surface(
            *self.surroundings.surface.at(x + centre * cos, y + centre * sin, len(Surface._fields))
        )
        return Situation(
            vx=vx,
            slip_speed=self.drivetrain.slip_speed(state),
            forward_acceleration=forward_acceleration,
            left_acceleration=slide_acceleration + vx * yaw_rate,
            forward_slope=cos * ground.slope_x + sin * ground.slope_y,
            left_slope=cos * ground.slope_y - sin * ground.slope_x,
            forward_curvature=cos * cos * ground.curvature_xx
            + 2 * cos * sin * ground.curvature_xy
            + sin * sin * ground.curvature_yy,
            twist=cos * sin * (ground.curvature_yy - ground.curvature_xx)
            + (cos * cos - sin * sin) * ground.curvature_xy,
            clearance=clearance_at(self.surroundings.clearance, x, y, cos, sin, self.body) - 0.5 * skipped,
            surface=ground,
            grip=self.grip * self.body.grip,
        )
