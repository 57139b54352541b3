"""The belief problem for a batch: planning/rollout.py and driving.py, with every cost.

It covers what the benchmark poses: a car with pedals that drives forward on one leg, on default settings.
All that it leaves out, such as the paths that our samples steer along, only makes it cheaper.
"""

import math
from typing import NamedTuple

import numpy as np
from ending_port import EndingPort
from ground_port import GroundPort, Place
from model_port import Beliefs, ModelPort
from port import Array, Library

from beliefdrive.kernel.packing import unpacking
from beliefdrive.planning import ackermann, driving, slide
from beliefdrive.planning.costs import progress
from beliefdrive.planning.rollout import Problem
from beliefdrive.systems.vehicle import GRAVITY


class Status(NamedTuple):
    action: Array
    slopes: Array
    forward_acceleration: Array
    tolerated_overlap: Array
    crashed: Array
    """0 or 1."""
    travelled: Array
    fade: Array
    slide_offset: Array
    slide_rate: Array


class DrivingPort:
    chunk = 512

    def __init__(self, xp: Library, packed: Problem) -> None:
        problem = unpacking(lambda shared, _: shared)(packed, None)
        self.xp, self._task, self._body = xp, problem.task, problem.task.body
        task, state = problem.task, problem.belief.mean
        self._model, self._ground = ModelPort(xp, problem), GroundPort(xp, task)
        self._ending, self.space = EndingPort(xp, task, self._ground), task.drivetrain.actions
        self._reach, self._tail = problem.sigma_scale * math.sqrt(6.5), 13 * problem.method.tail_fraction

        begun, here = task.begin(state, False, 0.0), task._situation(state, 0.0, 0.0)
        self._to_go, slopes = xp.array(begun.to_go), [here.forward_slope, here.left_slope]
        status = Status(task.last_action, slopes, 0, begun.tolerated_overlap, 0, 0, 1, *np.zeros((2, 2)))
        self.start = [np.asarray(part, np.float32) for part in (*self._model.start, *status)]
        fade = np.full(len(problem.committed), 1 - np.exp(-task.weights.fading * task.dt / task.horizon))
        per_metre = np.full(len(fade), task.weights.progress[0] / (task.limits.speed * task.horizon))
        self.rows = np.c_[problem.committed, problem.free_share, self._model.disturbances, fade, per_metre]

    def step(self, row: Array, wanted: Array, *carry: Array) -> tuple[Array, ...]:
        xp, task, body, ground, dt = self.xp, self._task, self._body, self._ground, self._task.dt
        (before, status), weights = _split(carry), ground.weights
        pedal, steer = self._limited(wanted, status, before.velocity[0])
        command = xp.maximum(pedal, 0), xp.maximum(-pedal, 0), steer
        acting = tuple(row[i] + row[3 + i] * part for i, part in enumerate(command))
        belief = self._model.advance(before, acting, status.slopes, row[6:10])

        (x, y, yaw), (vx, vy, yaw_rate) = belief.pose, belief.velocity
        cos, sin = xp.cos(yaw), xp.sin(yaw)
        forward = (vx - before.velocity[0]) * (1 / dt) - vy * yaw_rate
        sliding = (vy - before.velocity[1]) * (1 / dt)
        place, left = ground.place(x, y, cos, sin), sliding + vx * yaw_rate
        room = ground.room(place, vx)
        crashing = (room < status.tolerated_overlap) | (ground.load_transfer(place, left) > 1)
        moving = xp.minimum(xp.abs(vx) * (1 / (driving._STANDING * body.speed_scale)), 1)
        after = Status(
            xp.stack([pedal, steer]),
            xp.stack([place.forward_slope, place.left_slope]),
            forward,
            xp.minimum(
                xp.maximum(room - driving._OVERLAP_SLACK * body.size.width, status.tolerated_overlap), 0
            ),
            xp.where(crashing, 1.0, status.crashed),
            status.travelled + vx * dt,
            status.fade * (1 - row[10] * xp.where(room < 0, 1.0, moving)),
            *self._slid(status, place, vx, forward, left),
        )
        to_go, off_line = self._ending.field(x, y)
        moves = xp.square((after.action - status.action) * (body.time_scale / dt))
        cost = (
            (to_go - self._to_go) * row[11]
            + self._route(off_line)
            + self._arrival(x, y, vx)
            + weights.smoothness.pedal * moves[0]
            + weights.smoothness.steer * moves[1]
            + weights.speeding * ground.excess(xp.abs(vx) / task.limits.speed, driving._SPEEDING_FROM)
            + after.crashed * weights.crashed * (1 + xp.abs(vx) / body.speed_scale)
            + after.fade * self._risk(belief, after, place, cos, sin, sliding)
        )
        return dt * cost, *belief, *after

    def finish(self, *carry: Array) -> Array:
        (belief, status), ending, weights = _split(carry), self._ending, self._ground.weights
        x, y, yaw = belief.pose
        cos, sin = self.xp.cos(yaw), self.xp.sin(yaw)
        metres = weights.progress[1] * (ending.field(x, y)[0] - self._to_go) + ending.turning(x, y, cos, sin)
        return (
            metres / self._task.limits.speed
            + weights.lining_up * ending.misalignment(belief.pose, cos, sin, status.travelled)
            + weights.room_to_brake * ending.room_to_brake(belief.pose, belief.velocity)
            + weights.crash * status.crashed
        )

    def _limited(self, wanted: Array, status: Status, vx: Array) -> tuple[Array, Array]:
        xp, limits, dt, last = self.xp, self._task.limits, self._task.dt, status.action[1]
        coming = vx + (self._model.car.car.throttle_lag + dt) * status.forward_acceleration
        governed = (limits.speed - coming) / (ackermann._GOVERNOR_BAND * self._body.speed_scale)
        steer = xp.clip(wanted[1], last - limits.steer_rate * dt, last + limits.steer_rate * dt)
        return xp.clip(xp.minimum(wanted[0], governed), -1, 1), xp.clip(steer, -limits.steer, limits.steer)

    def _slid(self, status: Status, place: Place, vx: Array, forward: Array, left: Array) -> tuple:
        xp, body, dt, rate = self.xp, self._body, self._task.dt, status.slide_rate
        omega, slow = slide._RATE / body.time_scale, vx / (vx * vx + (slide._SLOW * body.speed_scale) ** 2)
        along = forward + GRAVITY * place.forward_slope
        along = xp.where(vx < 0, xp.maximum(along, 0), xp.minimum(along, 0))
        across = left * xp.square(1 + rate[0] * slow) + GRAVITY * place.left_slope
        correction = -2 * omega * rate - omega**2 * status.slide_offset
        wanted = xp.stack([along, across]) + correction
        used = xp.square(slide._BRAKE_BIAS * wanted[0]) + xp.square(wanted[1])
        given = xp.rsqrt(xp.sqrt(1 + xp.square(used / (self._task.least_grip * body.grip) ** 2)))
        rate = rate + dt * (correction - vx * slow * (1 - given) * wanted)
        return status.slide_offset + dt * rate, rate

    def _risk(
        self, belief: Beliefs, status: Status, place: Place, cos: Array, sin: Array, sliding: Array
    ) -> Array:
        """The CVaR of the hazards at 13 sigma points. Six of them share the mean's pose and look-ups."""
        xp, ground, (x, y, yaw) = self.xp, self._ground, belief.pose
        columns, slid = self._model.factor(belief.cov), status.slide_offset

        def hazard(where: Place, velocity: Array) -> Array:
            vx, vy, r = velocity
            slip = self._model.car.slip_speed(vy, r)
            return xp.kept(ground.hazard(where, vx, slip, status.forward_acceleration, sliding + vx * r))

        # Each as (states, points, samples)
        posed = xp.stack([side * self._reach * column for column in columns[:3] for side in (1, -1)], 1)
        unposed = [side * self._reach * column[3:] for column in columns[3:] for side in (1, -1)]
        unposed = xp.stack([0 * belief.velocity, *unposed], 1)
        left, none = xp.where(slid[1] > 0, 1.0, 0 * x), 0 * x
        shares = xp.stack([*(share + none for share in slide._ON_THE_WAY), left, 1 - left, none, none])
        ahead, aside = posed[0] + shares * slid[0], posed[1] + shares * slid[1]
        east, north = x + cos * ahead - sin * aside, y + sin * ahead + cos * aside
        places = ground.place(east, north, xp.cos(yaw + posed[2]), xp.sin(yaw + posed[2]))
        velocity = belief.velocity[:, None]
        sliding_on = xp.stack([posed[3] + shares * status.slide_rate[0], posed[4], posed[5]])
        worst: list[Array] = []
        costs = (*hazard(place, velocity + unposed), *hazard(places, velocity + sliding_on))
        for cost in costs:
            for rank, held in enumerate(worst):
                worst[rank], cost = xp.maximum(cost, held), xp.minimum(cost, held)
            worst = [*worst, cost][: math.ceil(self._tail)]
        tail = sum(cost * (min(self._tail - rank, 1) / self._tail) for rank, cost in enumerate(worst))
        return xp.maximum(tail, costs[0])

    def _route(self, off_line: Array) -> Array:
        keeping, size = self._task.surroundings.route_keeping, self._body.size
        aside = self.xp.abs(off_line) / size.wheelbase
        pull = aside * aside / ((aside + progress._PULL_SHARP_FROM) * (aside + progress._PULL_FLAT_FROM))
        room = max(keeping.half_width - progress._WALL_FROM * size.width, 0) / size.wheelbase
        return keeping.weight * pull + progress._WALL_WEIGHT * self._ground.excess(aside, room)

    def _arrival(self, x: Array, y: Array, vx: Array) -> Array:
        xp, goal, body = self.xp, self._task.surroundings.arrival, self._body
        distance = xp.sqrt(xp.square(x - goal.x) + xp.square(y - goal.y))
        allowed = xp.sqrt(2 * progress._APPROACH_BRAKING * float(self._task.grip) * body.braking * distance)
        too_fast = self._ground.excess(xp.abs(vx) - allowed, progress._CREEP * body.speed_scale)
        nearness = body.size.wheelbase / (distance + body.size.wheelbase)
        return progress._OVERSHOOT_WEIGHT / body.speed_scale**2 * too_fast - goal.weight * nearness


def _split(carry: tuple[Array, ...]) -> tuple[Beliefs, Status]:
    return Beliefs(*carry[: len(Beliefs._fields)]), Status(*carry[len(Beliefs._fields) :])
