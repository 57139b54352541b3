"""The planner that users call: an observation in, a plan out."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from beliefdrive import kernel
from beliefdrive.belief.model import Belief, BeliefModel, feature_names
from beliefdrive.belief.window import HISTORY, Past, steps_in
from beliefdrive.errors import InputError
from beliefdrive.planning.body import Body
from beliefdrive.planning.checks import fault_in
from beliefdrive.planning.config import PlannerConfig
from beliefdrive.planning.costs.progress import Arrival, RouteKeeping
from beliefdrive.planning.driving import ACTIONS, Driving, Limits
from beliefdrive.planning.history import History
from beliefdrive.planning.messages import Observation, Plan, Schedule
from beliefdrive.planning.mppi import Mppi
from beliefdrive.planning.navigator import Navigator
from beliefdrive.planning.rollout import Outcome, Problem
from beliefdrive.planning.route import Route
from beliefdrive.systems.car import Car
from beliefdrive.terrain import Terrain

_MAX_SAMPLE_STEPS = 50_000_000
_COLD_ITERATIONS = 4
"""Iterations in a cycle that has no useful plan to start from."""
_LIVE_SETTINGS = ("sigma_scale", "max_speed", "max_steer", "max_steer_rate")
_AT_REST = 0.06
"""In units of √(g L): 0.3 m/s for an RZR."""
_HEADING_TOLERANCE = 0.35


class Planner:
    """Drives a car along a route. It compiles when it is made, and never after."""

    def __init__(self, model: BeliefModel, terrain: Terrain, config: PlannerConfig | None = None) -> None:
        self._config = config = config or PlannerConfig()
        if not isinstance(model.system, Car):
            raise InputError(f"Planner drives cars, and this is a model of a {type(model.system).__name__}.")
        if config.engine == "cuda":
            raise InputError('This version has no GPU kernel. Use engine="cpu" or "xla".')
        self.engine = "cpu" if config.engine == "auto" else config.engine
        self._model = model.reading(model.system.controls)
        self._car: Car = self._model.system  # type: ignore[assignment]
        self._body = Body.of(self._car)
        self._steps = steps_in(config.horizon or model.horizon, model.dt)
        if self._steps * config.samples > _MAX_SAMPLE_STEPS:
            raise InputError(
                f"Samples times steps is more than {_MAX_SAMPLE_STEPS:,}. Use fewer, or a shorter horizon."
            )
        self._offset = model.dt * np.arange(1, self._steps + 1)
        self._offset.flags.writeable = False
        self._trained_speed = 0.9 * float(model.envelope.high[feature_names(self._car).index("vx")])

        self._begin: kernel.Kernel | None = None
        self._history: History | None = None
        self._schedule: Schedule | None = None
        self._seen: Observation | None = None
        self._now, self._direction, self._arrived, self._cold = -math.inf, 1.0, False, True

        # A scrap of flat ground has the same shapes as any other, which is all that compiling needs.
        self._navigator = Navigator(Terrain(np.zeros((2, 2)), self._body.size.wheelbase), self._body)
        at_rest = Observation(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        example = self._problem(at_rest, History(self._car, model.dt, at_rest), 0.0)
        self._mppi = Mppi(example, ACTIONS, config.samples, self.engine, config.seed)
        self.set_terrain(terrain)

    @property
    def config(self) -> PlannerConfig:
        return self._config

    def configure(self, **changes: Any) -> None:
        """Change `sigma_scale`, `max_speed`, `max_steer` or `max_steer_rate`, from the next step on."""
        if fixed := sorted(set(changes) - set(_LIVE_SETTINGS)):
            raise InputError(
                f"{fixed[0]} cannot change in a running planner. These can: {', '.join(_LIVE_SETTINGS)}."
            )
        self._config = dataclasses.replace(self._config, **changes)

    def set_terrain(self, terrain: Terrain) -> None:
        if not isinstance(terrain, Terrain):
            raise InputError(
                "The terrain must be a Terrain, such as from bd.Terrain(...) or bd.read_terrain(...)."
            )
        self._navigator.set_terrain(terrain)

    def set_goal(self, goal: ArrayLike, tolerance: float | None = None, heading: float | None = None) -> None:
        """Drive to (x, y) and stop within `tolerance`, by default a third of the wheelbase."""
        self.set_route([goal], tolerance=tolerance, heading=heading)  # type: ignore[arg-type]

    def set_route(
        self,
        route: ArrayLike,
        corridor: float | None = None,
        tolerance: float | None = None,
        heading: float | None = None,
    ) -> None:
        """Pass the points in order, within a `corridor` of that width if one is given, and stop at the last."""
        self._navigator.set_route(Route.checked(route, self._body, tolerance, heading, corridor))
        self._arrived, self._cold = False, True

    def step(self, observation: Observation, now: float | None = None) -> Plan:
        """Plan from `observation`. `now` is the present, where that is later than its measurement."""
        now = observation.time if now is None else now
        if reason := fault_in(observation, now):
            return self._halt("fault", reason, now)
        now = max(now, observation.time)
        history = self._remember(observation, now)
        if not self._navigator.terrain.contains(observation.x, observation.y):
            return self._halt("blocked", "The vehicle is off the map.", now)

        problem = self._problem(observation, history, now)
        at_rest = math.hypot(observation.vx, observation.vy) < _AT_REST * self._body.speed_scale
        self._arrived = self._has_arrived(observation, at_rest)
        if self._arrived or self._navigator.route is None:
            outcome = self._mppi.stop(problem)
        else:
            for _ in range(_COLD_ITERATIONS if self._cold else 1):
                outcome, reverses = self._mppi.improve(problem, at_rest and self._car.vehicle.can_reverse)
                if reverses:
                    self._direction = -self._direction
                    problem = self._problem(observation, history, now)
            self._cold = False
        if not np.isfinite(outcome.cost):
            return self._halt("fault", "No plan has a finite cost.", now)
        return self._plan(outcome, observation, history, now, at_rest)

    def _remember(self, seen: Observation, now: float) -> History:
        """Add `seen` to the history and move the last plan on, or start afresh where time or place jumped."""
        last = self._seen
        passed = math.inf if last is None else seen.time - last.time
        continuous = 0 <= passed <= HISTORY and self._now < now <= self._now + HISTORY
        moved = math.inf if last is None else math.hypot(seen.x - last.x, seen.y - last.y)
        allowance = self._body.size.wheelbase + 2 * math.hypot(seen.vx, seen.vy) * (
            passed if continuous else 0
        )
        if self._history is not None and continuous and moved < allowance:
            self._history.record_sent(self._schedule, now)
            self._history.observe(seen)
            self._mppi.shift(passed)
        else:
            if last is not None and now < self._now and moved > allowance:
                self._navigator.rejoin()
            self._history = History(self._car, self._model.dt, seen)
            self._history.record_sent(None, now)
            self._mppi.reset()
            self._cold = True
        if self._car.vehicle.can_reverse and abs(seen.vx) > 3 * _AT_REST * self._body.speed_scale:
            self._direction = math.copysign(1.0, seen.vx)
        self._seen, self._now = seen, now
        return self._history

    def _limits(self) -> Limits:
        config, body = self._config, self._body
        speed = config.max_speed or max(self._trained_speed, 0.2 * body.speed_scale)
        steer_rate = config.max_steer_rate or 2.2 * body.speed_scale / body.size.wheelbase
        return Limits(*map(float, (speed, min(speed, 0.4 * body.speed_scale), config.max_steer, steer_rate)))

    def _problem(self, seen: Observation, history: History, now: float) -> Problem:
        navigator, limits, position = self._navigator, self._limits(), np.array([seen.x, seen.y])
        horizon = self._steps * self._model.dt
        maps = navigator.update(position, 1.2 * horizon * max(limits.speed, abs(seen.vx)), limits.speed)
        route, arrival, keeping = navigator.route, Arrival(), RouteKeeping()
        if route is not None:
            x, y = (route.points[-1] - navigator.origin).tolist()
            arrival = Arrival(
                x, y, math.remainder(route.heading or 0.0, math.tau), 0.0 if route.heading is None else 6.0
            )
            keeping = RouteKeeping(min(route.corridor / 2, keeping.half_width))
        throttle, brake, steer = history.last_sent
        task = Driving(
            car=self._car,
            maps=maps,
            limits=limits,
            direction=self._direction,
            last_action=np.array([abs(throttle) - brake, steer], np.float32),  # type: ignore[arg-type]
            goal_leg=np.int32(navigator.legs_to_goal),  # type: ignore[arg-type]
            arrival=arrival,
            route_keeping=keeping,
            body=self._body,
            dt=self._model.dt,
            horizon=horizon,
        )
        past, committed, free_share = history.inputs(self._steps, now)
        estimator = np.zeros((6, 6), np.float32)
        if seen.covariance is not None:
            given = np.asarray(seen.covariance)
            estimator[: len(given), : len(given)] = given
        start = (past, np.array([*(position - navigator.origin), 0, 0, 0, 0], np.float32), estimator)
        batch = jax.tree.map(lambda leaf: leaf[None], start)
        if self._begin is None:
            self._begin = kernel.build(_begin, (self._model, task), batch, engine=self.engine)
        return Problem(
            model=self._model,
            task=task,
            belief=jax.tree.map(lambda leaf: leaf[0], self._begin((self._model, task), batch)),
            committed=committed,  # type: ignore[arg-type]
            free_share=free_share,  # type: ignore[arg-type]
            sigma_scale=np.float32(self._config.sigma_scale),  # type: ignore[arg-type]
            risk_measure=self._config.risk,
            tail_fraction=self._config.tail_fraction,
            closed_loop=self._config.closed_loop,
        )

    def _has_arrived(self, seen: Observation, at_rest: bool) -> bool:
        route = self._navigator.route
        if route is None or self._navigator.legs_to_goal > 0:
            return False
        distance = math.dist((seen.x, seen.y), route.points[-1])
        if self._arrived:
            return distance < route.tolerance + self._body.size.wheelbase
        aligned = (
            route.heading is None
            or abs(math.remainder(seen.yaw - route.heading, math.tau)) < _HEADING_TOLERANCE
        )
        return at_rest and aligned and distance < route.tolerance

    def _plan(self, outcome: Outcome, seen: Observation, history: History, now: float, at_rest: bool) -> Plan:
        mean = np.array(outcome.mean[:, :3], np.float64)
        mean[:, :2] += self._navigator.origin
        mean[:, 2] += math.tau * round((seen.yaw - mean[0, 2]) / math.tau)
        cov = self._config.sigma_scale**2 * np.array(outcome.cov[:, :3, :3], np.float64)

        limits, last_steer = self._limits(), float(history.last_sent[2])
        travel = np.hypot(mean[:, 0] - seen.x, mean[:, 1] - seen.y).max()
        status: Any = "blocked"
        commands, steer_rate = np.array(outcome.commands, np.float64), limits.steer_rate
        if self._arrived:
            status, reason, steer_rate = "arrived", "The vehicle is at the goal.", 0.0
        elif self._navigator.route is None:
            reason = "No goal has been set."
        elif not outcome.safe:
            reason = "Every plan collides or rolls over."
        elif at_rest and travel < 0.05 * self._body.size.wheelbase:
            reason, steer_rate = "No safe plan gets nearer to the goal.", 0.0
        else:
            status, reason = "driving", ""
        if status != "driving":
            commands[:, :2] = (0.0, 1.0)

        # A command is sent its delay ahead of the middle of the step on which it acts.
        knots = (seen.time - now) + self._offset[:, None] - self._model.dt / 2 - history.delays
        self._schedule = Schedule(
            now, seen.time + self._offset[-1], knots, commands, last_steer, steer_rate, limits.steer
        )
        return Plan(status, reason, seen.time, self._offset, mean, cov, self._schedule)

    def _halt(self, status: Any, reason: str, now: float) -> Plan:
        """Full brake with the steering where it is, and a tube that stands at the last good observation."""
        known = math.isfinite(now) and now >= self._now
        time = now if known else self._now if math.isfinite(self._now) else 0.0
        steer = 0.0 if self._schedule is None else float(self._schedule.at(np.array([time]))[0, 2])
        if self._history is not None and time <= self._now + HISTORY:
            self._history.record_sent(self._schedule, time)
        self._schedule, self._cold = Schedule.braking(time, steer, self._config.max_steer), True
        seen = self._seen
        mean = np.tile((0.0, 0.0, 0.0) if seen is None else (seen.x, seen.y, seen.yaw), (self._steps, 1))
        return Plan(status, reason, time, self._offset, mean, np.zeros((self._steps, 3, 3)), self._schedule)


def _begin(shared: tuple[BeliefModel, Driving], start: tuple[Past, jax.Array, jax.Array]) -> Belief:
    """The belief after a past that ends at the origin, moved to its place on the map."""
    (model, task), (past, shift, estimator) = shared, start
    mapped = jax.lax.map(task.attitude, past.states[:-1] + shift)
    belief = model.begin(past._replace(ground=jnp.where(jnp.isnan(past.ground), mapped, past.ground)))
    return belief._replace(mean=belief.mean + shift, cov=belief.cov + estimator)
