"""The cycle that every planner shares: remember, roll out from the present belief, and schedule commands."""

import dataclasses
import math
from typing import Any

import numpy as np
from jaxtyping import Float

from beliefdrive.belief.model import BeliefModel
from beliefdrive.belief.window import HISTORY, steps_in
from beliefdrive.errors import InputError
from beliefdrive.kernel.packing import packed
from beliefdrive.planning.compiling import compiled
from beliefdrive.planning.config import PlannerConfig
from beliefdrive.planning.hindsight import Hindsight
from beliefdrive.planning.history import History, Reading
from beliefdrive.planning.messages import Plan, PlanStatus
from beliefdrive.planning.mppi import Mppi
from beliefdrive.planning.propagation import Method
from beliefdrive.planning.rollout import (
    Candidate,
    Outcome,
    Problem,
    Search,
    Task,
    score_sample,
    trace_candidate,
)
from beliefdrive.planning.sampling import ActionSpace, draw_samples
from beliefdrive.planning.schedule import Channels, CommandRules, Schedule
from beliefdrive.planning.self_check import SelfCheck

_MAX_SAMPLE_STEPS = 50_000_000
_COLD_ITERATIONS = 4
"""Iterations in a cycle that has no useful plan to start from."""


class Replanner:
    """Knows of no particular system. It compiles when it is made, for tasks shaped like `example`."""

    def __init__(
        self, model: BeliefModel, config: PlannerConfig, horizon: float, space: ActionSpace, example: Task
    ) -> None:
        self.engine = "cpu" if config.engine == "auto" else config.engine
        self.config, self._system, self._dt, self._space = config, model.system, model.dt, space
        steps = steps_in(horizon, model.dt)
        if steps * config.samples > _MAX_SAMPLE_STEPS:
            raise InputError(
                f"Samples times steps is more than {_MAX_SAMPLE_STEPS:,}. Use fewer, or a shorter horizon."
            )
        self._offset = model.dt * np.arange(1, steps + 1)
        self._offset.flags.writeable = False
        self._model, self._outputs = packed(model), np.array(model.system.indices(model.system.outputs))
        # A reading that trailed its effect in the logs is no delay.
        self._known_delays = np.maximum(np.array(model.system.delays(), np.float64), 0) + config.delay
        self._method = Method(
            config.form, config.noise, config.closed_loop, config.risk, config.tail_fraction
        )
        self.self_check, self._terms = SelfCheck(model), example.terms

        system = model.system
        states, ground, sensors, controls = (
            np.zeros(len(group)) for group in (system.states, system.ground, system.sensors, system.controls)
        )
        self._history = self._new_history(Reading(0.0, states, ground, sensors), controls, 0.0)
        self._schedule: Schedule | None = None
        self._now, self._cold = -math.inf, True
        self._hindsight = Hindsight(model, example, self._history, self.self_check, self.engine)
        self._mppi = Mppi(self.problem(example, states), model.dt, space, config, self.engine)

    @property
    def newest(self) -> Reading | None:
        return self._history.newest if math.isfinite(self._now) else None

    @property
    def last_sent(self) -> Channels:
        return self._history.last_sent

    def runs_on(self, time: float, now: float) -> bool:
        """Whether both clocks have moved on from the last step, and by no more than a model remembers."""
        return abs(time - self._history.newest.time) <= HISTORY and self._now < now <= self._now + HISTORY

    def observe(self, reading: Reading, now: float) -> None:
        """Add `reading` to the history, and move the last plan on by the time that has passed."""
        assert self._schedule is not None
        self._mppi.shift(max(reading.time - self._history.newest.time, 0))
        self._history.followed(self._schedule, now)
        self._history.observe(reading, self._schedule.rules.high - self._schedule.rules.low)
        self._now = now

    def restart(self, reading: Reading, now: float, guess: Channels) -> None:
        """Forget the history and the last plan. `guess` is the command being sent, if nothing else tells."""
        # After a jump in position alone, the vehicle and the ground are still the same.
        if not self.runs_on(reading.time, now):
            self.self_check.reset()
        if reading.applied is not None:
            guess = reading.applied
        elif self._schedule is not None and now >= self._now:
            guess = self._schedule.channels_at(now)
        self._history = self._new_history(reading, guess, now)
        self._mppi.reset()
        self._now, self._cold = now, True

    def search_harder(self) -> None:
        """Have the next search take several iterations, since the last plan is of little use."""
        self._cold = True

    def check_itself(self, task: Task, origin: np.ndarray) -> None:
        """Have the self-check replay the last seconds, where that is due and they have anything to tell."""
        history, check = self._history, self.self_check
        time = history.newest.time
        if not (self.config.self_check and check.is_due(time) and history.duration > check.steps * self._dt):
            return
        if self._system.underway(history.newest.state[None])[0]:
            check.check(
                time, lambda trials: self._hindsight.misses(history, task, origin, self._known_delays, trials)
            )

    def problem(self, task: Task, origin: np.ndarray) -> Problem:
        """The rollouts from the newest reading, with `origin` subtracted from its state."""
        config, correction = self.config, self.self_check.correction
        past, committed, free_share = self._history.inputs(len(self._offset), self._delays)
        belief = self._hindsight.belief(past, task, self._history.place - origin, correction)
        if (estimator := self._history.newest.covariance) is not None:
            belief = belief._replace(cov=belief.cov + estimator.astype(np.float32))
        settings = float(config.sigma_scale), correction, max(config.delay + self.self_check.delay, 0.0)
        problem = Problem(self._model, task, belief, committed, free_share, *settings, self._method)
        self._latest = problem, origin
        return problem

    def sampled(self, count: int) -> Float[np.ndarray, "count steps states"]:
        """The means of `count` samples around the last plan, in the caller's frame."""
        if not 1 <= count <= self.config.samples:
            raise InputError(f"count is {count}, but must be from 1 to {self.config.samples}.")
        problem, origin = self._latest
        samples = draw_samples(count, len(self._offset), self._space, np.random.default_rng(0))
        search = Search(problem, self._mppi.plan, np.uint32(0), False)
        *_, actions = compiled(score_sample, search, samples, self.engine)(search, samples)
        candidates = Candidate(actions, np.zeros(count, bool))
        return compiled(trace_candidate, problem, candidates, self.engine)(problem, candidates).mean + origin

    def search(self, problem: Problem, may_reverse: bool = False) -> tuple[Outcome, bool]:
        """The best safe plan, or else the best stop, and whether it changes the direction of travel."""
        for _ in range(_COLD_ITERATIONS if self._cold else 1):
            outcome, reverses = self._mppi.improve(problem, may_reverse)
            if reverses:
                break
        self._cold = reverses
        return outcome, reverses

    def stop(self, problem: Problem) -> Outcome:
        return self._mppi.stop(problem)

    def plan(
        self,
        status: PlanStatus,
        reason: str,
        outcome: Outcome,
        origin: np.ndarray,
        rules: CommandRules,
        limit: str = "",
    ) -> Plan:
        """`outcome` on the caller's clock and in the caller's frame. Unless it is driving, it brakes."""
        seen, outputs = self._history.newest, self._outputs
        mean = np.asarray(outcome.mean) + origin
        for angle in (self._system.states.index(name) for name in self._system.angles):
            mean[:, angle] += math.tau * round((seen.state[angle] - mean[0, angle]) / math.tau)
        cov = self.config.sigma_scale**2 * np.asarray(outcome.cov, np.float64)[:, outputs[:, None], outputs]

        commands = np.array(outcome.commands, np.float64)
        if status != "driving":
            commands = rules.resting(commands)
        # A command is sent its delay ahead of the middle of the step on which it acts.
        knots = (seen.time - self._now - self._dt / 2 - self._delays) + self._offset[:, None]
        end = seen.time + self._offset[-1]
        self._schedule = Schedule(self._now, end, knots, commands, self.last_sent.copy(), rules)
        costs = dict(zip(self._terms, np.asarray(outcome.terms).tolist(), strict=True))
        tube, check = (seen.time, self._offset, mean[:, outputs], cov), self.self_check
        return Plan(status, reason, *tube, self._schedule, costs, limit, check.noise_scale, check.summary)

    def halt(self, status: PlanStatus, reason: str, now: float, rules: CommandRules) -> Plan:
        """The resting command, and a tube that stands at the last good reading."""
        # A clock that is not a number, or has run backward, tells nothing.
        time = now if math.isfinite(now) and now >= self._now else self._now if self.newest else 0.0
        last = self.last_sent if self._schedule is None else self._schedule.channels_at(time)
        if self._schedule is not None and time <= self._now + HISTORY:
            self._history.followed(self._schedule, time)
        self._schedule, self._cold = Schedule.resting(time, last, rules), True
        mean = np.tile(self._history.newest.state[self._outputs], (len(self._offset), 1))
        cov = np.zeros((*mean.shape, mean.shape[1]))
        return Plan(status, reason, time, self._offset, mean, cov, self._schedule)

    def configure(self, changes: dict[str, Any], live: tuple[str, ...]) -> None:
        if fixed := sorted(set(changes) - set(live)):
            raise InputError(f"{fixed[0]} cannot change in a running planner. These can: {', '.join(live)}.")
        self.config = dataclasses.replace(self.config, **changes)

    @property
    def _delays(self) -> Channels:
        return np.maximum(self._known_delays + self.self_check.delay, 0)

    def _new_history(self, first: Reading, command: Channels, now: float) -> History:
        return History(self._system, self._dt, first, command, now, self.self_check.steps)
