"""Colored MPPI: sample around the last plan, weight by exp(−cost / λ), average, and check the result."""

import numpy as np
from jaxtyping import Float

from beliefdrive.planning.compiling import averager, compiled
from beliefdrive.planning.config import PlannerConfig
from beliefdrive.planning.rollout import Candidate, Outcome, Problem, Search, trace_candidate
from beliefdrive.planning.sampling import ActionSpace, draw_samples
from beliefdrive.planning.weighting import ELITE, TEMPERATURES, Weighting, bound, score

_LONE_SAMPLE_HANDICAP = 0.02
"""An average is smoother than any one sample, so it wins a close call."""
_SCREENED_FROM = 4 * ELITE
"""With fewer samples, so large a share is averaged that screening saves nothing."""


class Mppi:
    """The optimiser for problems of one shape. It compiles when it is made, and never again."""

    def __init__(
        self, example: Problem, dt: float, space: ActionSpace, config: PlannerConfig, engine: str
    ) -> None:
        self._space, self._rng = space, np.random.default_rng(config.seed)
        self._steps, self._dt, count = len(example.committed), dt, config.samples
        self._samples = draw_samples(count, self._steps, space, self._rng)
        self.reset()
        search, weigh = self._search(example, False), Weighting(space.cost_unit)
        screens = config.screening and engine == "cpu" and count >= _SCREENED_FROM
        screen = bound if screens and config.form == "fast" and config.noise != "none" else None
        self._average = averager(score, weigh, search, self._samples, min(count, ELITE), engine, screen)
        self._trace = compiled(trace_candidate, example, self._candidates([], False), engine)

    def reset(self) -> None:
        """Forget the last plan."""
        self.plan: Float[np.ndarray, "steps actions"] = np.zeros(
            (self._steps, len(self._space.low)), np.float32
        )

    def shift(self, seconds: float) -> None:
        """Move the last plan on by the time that really passed."""
        steps = np.arange(self._steps)
        shifted = [np.interp(steps + seconds / self._dt, steps, action) for action in self.plan.T]
        self.plan = np.stack(shifted, axis=1, dtype=np.float32)

    def improve(self, problem: Problem, may_reverse: bool) -> tuple[Outcome, bool]:
        """One iteration. Returns the best safe plan, or else the best stop, and whether it reverses."""
        proposals, best = self._average(self._search(problem, may_reverse))
        return self._choose(
            problem, list(proposals) if np.isfinite(best.cost) else [], bool(best.reverses), best.unit
        )

    def stop(self, problem: Problem) -> Outcome:
        """The best of the hardest stops."""
        return self._choose(problem, [], False, 0.0)[0]

    def _choose(
        self, problem: Problem, proposals: list[np.ndarray], reverses: bool, unit: float
    ) -> tuple[Outcome, bool]:
        """Roll the proposals out: the average of two safe plans, left and right of a tree, is not safe."""
        candidates = self._candidates(proposals, reverses)
        outcomes: Outcome = self._trace(problem, candidates)
        order = np.arange(len(outcomes.cost))
        costs = outcomes.cost + unit * _LONE_SAMPLE_HANDICAP * (order == 0)
        eligible = np.flatnonzero(outcomes.safe if outcomes.safe.any() else order >= len(proposals))
        chosen = eligible[np.argmin(costs[eligible])]
        outcome = Outcome._make(part[chosen] for part in outcomes)
        if np.isfinite(outcome.cost):
            self.plan = np.array(outcome.actions)
        return outcome, bool(candidates.reverses[chosen])

    def _candidates(self, proposals: list[np.ndarray], reverses: bool) -> Candidate:
        """The proposals, then the stops, repeated to fill a batch that always has the same size."""
        count = 1 + len(TEMPERATURES) + len(self._space.stops)
        stops = self._space.stops[np.arange(count) % len(self._space.stops), None].astype(np.float32)
        actions = np.where(np.isnan(stops), self.plan, stops)
        if proposals:
            actions[: len(proposals)] = proposals
        return Candidate(actions, reverses & (np.arange(count) < len(proposals)))

    def _search(self, problem: Problem, may_reverse: bool) -> Search:
        key = self._rng.integers(2**32, dtype=np.uint32)
        return Search(problem, self.plan, key, may_reverse)
