"""The planner that users call: an observation in, a plan out."""

import copy
import dataclasses
import math
from typing import Any, Self

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from beliefdrive.belief.model import BeliefModel
from beliefdrive.belief.window import steps_in
from beliefdrive.errors import InputError
from beliefdrive.kernel.packing import packed
from beliefdrive.kernel.pool import alongside
from beliefdrive.planning.checks import fault_in
from beliefdrive.planning.config import PlannerConfig
from beliefdrive.planning.drivetrain import Limits
from beliefdrive.planning.driving import Driving, Weights
from beliefdrive.planning.explanation import speed_limit_of
from beliefdrive.planning.guide import Guide
from beliefdrive.planning.history import Reading
from beliefdrive.planning.kinds import drivetrain_of, trained_top
from beliefdrive.planning.messages import Observation, Plan, PlanStatus
from beliefdrive.planning.navigator import Navigator
from beliefdrive.planning.replanner import Replanner
from beliefdrive.planning.rollout import Outcome
from beliefdrive.planning.route import Route
from beliefdrive.planning.slide import least_grip, wariness
from beliefdrive.planning.trail import Trails
from beliefdrive.terrain import Terrain

LIVE_SETTINGS = ("sigma_scale", "max_speed", "max_steer", "max_steer_rate")
_SHORTEST_HORIZON = 9.0
"""By default, in units of √(L / g): 5 s for an RZR. With less it could not see a turn through."""
_REACH_MARGIN = 1.2
_STANDSTILL = 0.05
"""In wheelbases. A plan that goes no further goes nowhere."""
_SOON = 2.0
"""In seconds, or half the horizon if that is longer. A move that is planned for later is put off for ever."""

# Speeds, in units of √(g L), which is 5.4 m/s for an RZR
_AT_REST = 0.06
_UNDER_WAY = 0.18
_LOWEST_DEFAULT_LIMIT = 0.2
_ANY_SPEED = 10.0


class Planner:
    """Drives a vehicle along a route. It compiles when it is made, and never after."""

    def __init__(self, model: BeliefModel, terrain: Terrain, config: PlannerConfig | None = None) -> None:
        config, model = config or PlannerConfig(), model.reading(model.system.controls)
        self._system, self._drivetrain = model.system, drivetrain_of(model)
        self._body = body = self._drivetrain.body
        # Equinox takes a tenth of a millisecond to bind a method.
        self._action_of = self._drivetrain.action_of
        self.default_speed = max(trained_top(model, "vx"), _LOWEST_DEFAULT_LIMIT * body.speed_scale)
        """The speed limit where `max_speed` is not set."""
        self._apply_limits(config)
        # Whoever else is driving need not keep to the planner's limits.
        unlimited = self._drivetrain.limits(PlannerConfig(), _ANY_SPEED * body.speed_scale)
        self._full_range = self._drivetrain.rules(unlimited._replace(reverse_speed=unlimited.speed))
        self._direction = 1.0
        self._route: Route | None = None

        horizon = config.horizon or max(model.horizon, _SHORTEST_HORIZON * body.time_scale)
        # A scrap of flat ground has the same shapes as any other, which is all that compiling needs.
        self._navigator = Navigator(Terrain(np.zeros((2, 2)), body.size.wheelbase), body)
        self._task = Driving(
            drivetrain=packed(self._drivetrain),
            weights=packed(Weights()),
            surroundings=self._navigator.update(np.zeros(2), 0.0, self._limits),
            limits=self._limits,
            direction=self._direction,
            last_action=np.zeros(2, np.float32),
            grip=1.0,
            least_grip=1.0,
            trails=Trails.none(body),
            margin=float(config.margin),
            margin_growth=float(config.margin_growth),
            dt=model.dt,
            horizon=model.dt * steps_in(horizon, model.dt),
        )
        # Surveying is NumPy's work, and tracing Python's, so they go on side by side.
        with alongside(lambda: self.set_terrain(terrain)):
            self._replanner = Replanner(model, config, horizon, self._drivetrain.actions, self._task)
        self.engine = self._replanner.engine
        self._guide = Guide(self._task, body, self.engine)

    @property
    def config(self) -> PlannerConfig:
        return self._replanner.config

    def configure(self, **changes: Any) -> None:
        """Change `sigma_scale`, `max_speed`, `max_steer` or `max_steer_rate`, from the next step on."""
        self._replanner.configure(changes, LIVE_SETTINGS)
        self._apply_limits(self.config)

    def set_terrain(self, terrain: Terrain) -> None:
        if not isinstance(terrain, Terrain):
            raise InputError(
                "The terrain must be a Terrain, such as from bd.Terrain(...) or bd.read_terrain(...)."
            )
        self._navigator.set_terrain(terrain)

    def set_goal(self, goal: ArrayLike, tolerance: float | None = None, heading: float | None = None) -> None:
        """Drive to (x, y) and stop within `tolerance`, by default a third of the wheelbase."""
        route: Any = [goal]
        self.set_route(route, tolerance=tolerance, heading=heading)

    def set_route(
        self,
        route: ArrayLike,
        corridor: float | None = None,
        tolerance: float | None = None,
        heading: float | None = None,
    ) -> None:
        """Pass the points in order, within a `corridor` of that width if given, and stop at the last.

        Sending the present route again changes nothing, except that a finished loop starts a new lap.
        """
        self._navigator.set_route(Route.checked(route, self._body, tolerance, heading, corridor))

    def cancel_route(self) -> None:
        """Stop, and be `blocked` until there is a new goal or route."""
        self._navigator.cancel_route()

    def draft(self) -> Self:
        """A copy to set maps and routes on while this planner steps, and never to step itself.

        `set_terrain` may run beside `step` too, but then timing decides from which step's position it works
        and at which step it takes effect. A draft is taken between two steps and adopted between two others,
        so a replay can repeat both. It shares all that is large.
        """
        draft = copy.copy(self)
        draft._navigator = copy.copy(self._navigator)
        return draft

    def adopt(self, draft: Self) -> None:
        """Use the draft's map and route from the next step on."""
        self._navigator.adopt(draft._navigator)

    def step(self, observation: Observation, now: float | None = None) -> Plan:
        """Plan from `observation`. `now` is the present, where that is later than its measurement."""
        navigator, replanner = self._navigator, self._replanner
        now = observation.time if now is None else now
        if reason := fault_in(observation, now, len(self._system.controls)):
            return replanner.halt("fault", reason, now, self._rules)
        now = max(now, observation.time)
        state = self._remember(self._reading(observation), observation, now)
        if navigator.map_is_blank:
            return replanner.halt("fault", "The map is unknown everywhere.", now, self._rules)
        if not navigator.on_map(state[:2]):
            return replanner.halt("blocked", "The vehicle is off the map.", now, self._rules)

        at_rest = math.hypot(state[3], state[4]) < _AT_REST * self._body.speed_scale
        task, origin = self._task_at(state, now)
        problem = replanner.problem(task, origin)
        if navigator.judge_arrival(state[:2], state[2], at_rest) or navigator.route is None:
            outcome = replanner.stop(problem)
        else:
            with alongside(self._guide.errand):
                outcome, reverses = replanner.search(problem, at_rest and self._body.can_reverse)
            self._direction *= -1 if reverses else 1
        if not math.isfinite(outcome.cost):
            return replanner.halt("fault", "No plan has a finite cost.", now, self._rules)

        self._guide.planned(
            np.vstack([problem.belief.mean, outcome.mean]) + origin, np.asarray(outcome.actions)[:, 1]
        )
        status, reason = self._status(outcome, state - origin, at_rest)
        rules = self._rules
        if at_rest and status != "driving":
            # Limited channels, such as the steering, keep still while the vehicle is parked.
            rules = dataclasses.replace(rules, rate=np.where(np.isinf(rules.rate), math.inf, 0.0))
        limit = ""
        if status == "driving" and navigator.route is not None:
            to_goal = math.dist(state[:2], navigator.route.points[-1])
            limit = speed_limit_of(outcome, task, self._body, abs(state[3]), to_goal)
            if limit == "speed limit" and task.limits.speed < self._limits.speed:
                limit = "goal"
        return replanner.plan(status, reason, outcome, origin, rules, limit)

    def sampled_paths(self, count: int = 24) -> Float[np.ndarray, "count steps 2"]:
        """Paths like those that the last step tried, for showing. Asking for them changes no plan."""
        return self._replanner.sampled(count)[..., :2]

    def _apply_limits(self, config: PlannerConfig) -> None:
        self._limits = self._drivetrain.limits(config, config.max_speed or self.default_speed)
        self._rules = self._drivetrain.rules(self._limits)

    def _reading(self, seen: Observation) -> Reading:
        system, covariance = self._system, None
        state, ground, measured = (
            np.array([getattr(seen, name) for name in names], np.float64)  # None becomes NaN
            for names in (system.states, system.ground, [sensor.column for sensor in system.sensors])
        )
        if seen.covariance is not None:
            given = np.asarray(seen.covariance, np.float64)
            covariance = np.zeros((len(state), len(state)))
            covariance[: len(given), : len(given)] = (given + given.T) / 2
        applied = (
            None
            if seen.applied is None
            else np.clip(seen.applied, self._full_range.low, self._full_range.high)
        )
        return Reading(seen.time, state, ground, measured, applied, covariance)

    def _remember(self, reading: Reading, seen: Observation, now: float) -> np.ndarray:
        """Add `reading` to the history, or start afresh after a jump. Returns the newest state."""
        replanner, last, body = self._replanner, self._replanner.newest, self._body
        runs_on, moved_elsewhere = replanner.runs_on(reading.time, now), False
        if last is not None:
            passed = abs(reading.time - last.time) if runs_on else max(reading.time - last.time, 0)
            speed = max(math.hypot(seen.vx, seen.vy), math.hypot(*last.state[3:5]))
            moved_elsewhere = math.dist(reading.state[:2], last.state[:2]) > body.size.wheelbase + (
                2 * speed * passed
            )
        # A jump in position alone is a correction by the estimator, and the vehicle is on the same leg.
        if moved_elsewhere and not runs_on:
            self._navigator.rejoin()
        if runs_on and not moved_elsewhere:
            replanner.observe(reading, now)
        else:
            replanner.restart(reading, now, self._drivetrain.likely_command(seen))
            self._direction = 1.0
            self._guide.forget()
        if body.can_reverse and abs(seen.vx) > _UNDER_WAY * body.speed_scale:
            self._direction = math.copysign(1.0, seen.vx)
        return (replanner.newest or reading).state

    def _task_at(self, state: np.ndarray, now: float) -> tuple[Driving, np.ndarray]:
        """This cycle's task, and the origin of its frame as a state."""
        navigator, replanner, config = self._navigator, self._replanner, self.config
        reach = _REACH_MARGIN * self._task.horizon * max(self._limits.speed, abs(state[3]))
        surroundings, limits = navigator.update(state[:2], reach, self._limits), self._approaching(state)
        task = dataclasses.replace(
            self._task,
            surroundings=surroundings,
            limits=limits,
            direction=self._direction,
            last_action=self._action_of(replanner.last_sent, limits),
        )
        if navigator.route is not self._route:
            self._route = navigator.route
            replanner.search_harder()
            self._guide.forget()
        origin = np.array([*navigator.origin, 0, 0, 0, 0])
        replanner.check_itself(task, origin)
        grip = float(replanner.self_check.correction.grip)
        return dataclasses.replace(
            task,
            grip=grip,
            least_grip=least_grip(grip, wariness(config.sigma_scale) * config.grip_spread),
            trails=self._guide.trails(task, state, navigator.origin, now),
        ), origin

    def _approaching(self, state: np.ndarray) -> Limits:
        """The limits, lowered toward the goal for a vehicle whose stop takes longer than a plan looks ahead.

        A car that can only coast would otherwise see its goal too late, and circle it.
        """
        limits, body = self._limits, self._body
        if limits.speed <= body.braking * self._task.horizon:
            return limits
        stoppable = math.sqrt(2 * body.braking * self._navigator.way_left(state[:2]))
        slowest = _LOWEST_DEFAULT_LIMIT * body.speed_scale
        return limits._replace(speed=min(limits.speed, max(slowest, stoppable)))

    def _status(self, outcome: Outcome, start: np.ndarray, at_rest: bool) -> tuple[PlanStatus, str]:
        if self._navigator.arrived:
            return "arrived", "The vehicle is at the goal."
        if self._navigator.route is None:
            return "blocked", "No goal has been set."
        if not outcome.safe:
            return "blocked", "Every plan collides or rolls over."
        if at_rest:
            soon = steps_in(max(_SOON, self._task.horizon / 2), self._task.dt)
            x, y, yaw = np.asarray(outcome.mean[:soon, :3]).T
            way = np.hypot(x - start[0], y - start[1]).max() / self._body.size.wheelbase
            # A turn of one radian counts as a wheelbase of travel, for vehicles that turn on the spot.
            if max(way, np.ptp(yaw)) < _STANDSTILL:
                return "blocked", "No safe plan gets nearer to the goal."
        return "driving", ""
