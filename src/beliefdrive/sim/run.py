"""What came of one drive in the closed loop."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from beliefdrive.logs.log import Log
from beliefdrive.planning.messages import Plan
from beliefdrive.sim.conditions import ORDINARY, Conditions
from beliefdrive.sim.course import Course
from beliefdrive.systems.vehicle import RZR, Vehicle

Outcome = Literal["goal", "collision", "rollover", "stuck", "timeout"]


@dataclass(frozen=True, eq=False)
class Tube:
    """A plan's belief about x, y and yaw at the times `start + offset`."""

    start: float
    offset: NDArray[np.float64]
    """(H,)"""
    mean: NDArray[np.float64]
    """(H, 3). In float32 a northing would be rounded to half a metre."""
    cov: NDArray[np.float32]
    """(H, 3, 3)"""


class Explanation(NamedTuple):
    """What the plan that was made at `time` said of itself. The other fields are the Plan's."""

    time: float
    limit: str
    """What held the speed down, or the plan's status where it was not driving."""
    costs: Mapping[str, float]
    noise_scale: float
    corrections: Mapping[str, float]

    @classmethod
    def of(cls, plan: Plan, time: float) -> Self:
        return cls(time, plan.limit or plan.status, plan.costs, plan.noise_scale, plan.corrections)


@dataclass(frozen=True, eq=False)
class Run:
    """Distances are in metres and the duration in simulated seconds. Planning is timed by the wall clock."""

    course: Course
    outcome: Outcome
    distance: float
    """As driven, not as routed."""
    duration: float
    engine: str
    plan_ms_p50: float
    plan_ms_p99: float
    log: Log
    """The true states and the commands sent."""
    tubes: list[Tube]
    """One for each `tube_period` of `simulate`: by default, for each second."""
    explanations: Sequence[Explanation] = ()
    """One for each plan."""
    vehicle: Vehicle = RZR
    conditions: Conditions = ORDINARY

    @property
    def mean_speed(self) -> float:
        return self.distance / self.duration if self.duration > 0 else 0.0

    @property
    def limit_shares(self) -> dict[str, float]:
        """The share of the time under each limit, the largest first. A plan holds until the next."""
        spans = np.diff([*(plan.time for plan in self.explanations), self.duration])
        seconds: Counter[str] = Counter()
        for plan, span in zip(self.explanations, spans.tolist(), strict=True):
            seconds[plan.limit] += span
        return {limit: span / seconds.total() for limit, span in seconds.most_common() if span > 0}

    @property
    def main_limits(self) -> str:
        """One sentence on the three limits that held longest."""
        parts = ", ".join(f"{limit} {share:.0%}" for limit, share in list(self.limit_shares.items())[:3])
        return f"What held the speed down, by share of the time: {parts}." if parts else "No plan was made."

    def summary(self) -> dict[str, str | float]:
        """The figures of the run, ready for JSON."""
        return {
            "outcome": self.outcome,
            "distance": self.distance,
            "duration": self.duration,
            "mean_speed": self.mean_speed,
            "engine": self.engine,
            "plan_ms_p50": self.plan_ms_p50,
            "plan_ms_p99": self.plan_ms_p99,
        }
