"""Which samples get scored: all, or by branch and bound only those that may be among the best."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from beliefdrive.errors import InputError
from beliefdrive.kernel.cpu import CpuKernel
from beliefdrive.kernel.engines import Kernel

_WORTHWHILE = 0.6
"""Where a larger share of the samples must be scored all the same, the bounds cost more than they save."""
_PAUSE = 10
"""After such a call, so many score every sample at once."""


class Scored(NamedTuple):
    """Some of the samples. A NaN cost has become infinite."""

    numbers: np.ndarray
    costs: np.ndarray
    labels: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, scores: tuple[np.ndarray, ...], numbers: np.ndarray | None = None) -> Self:
        costs, labels, values = scores
        numbers = np.arange(len(costs)) if numbers is None else numbers
        return cls(numbers, np.fmin(costs, np.inf), labels, values)


@dataclass(frozen=True)
class Unscreened:
    score: Kernel
    samples: Any

    def __call__(self, shared: Any) -> Scored:
        return Scored.of(self.score(shared, self.samples))


class Screened:
    """Scores samples in the order of their bounds, until no other can be among the `best`.

    What it remembers of earlier calls changes only how long a call takes.
    """

    def __init__(self, score: Kernel, bound: Kernel, samples: Any, best: int) -> None:
        if not (isinstance(score, CpuKernel) and isinstance(bound, CpuKernel)):
            # A GPU takes as long over a few samples as over all, and XLA compiles for each number of them.
            raise InputError('Only engine="cpu" can use a bound.')
        if (score.signature.shared, score.signature.samples) != (
            bound.signature.shared,
            bound.signature.samples,
        ):
            raise InputError("The score and its bound must be built for the same arguments.")
        self._score, self._bound, self._samples, self._best = score, bound, samples, best
        self._needed, self._paused = 2 * best, 0

    def __call__(self, shared: Any) -> Scored:
        arguments = self._score.check(shared, self._samples)
        if self._paused:
            self._paused -= 1
            return Scored.of(self._score.run(arguments))
        self._bound.check_sizes(arguments)
        bounds = np.fmin(self._bound.run(arguments), np.inf)
        # A round has a fixed price, so the first takes as many as were needed last time.
        due = bounds <= nth_least(bounds, self._needed)
        waiting, rounds = ~due, []
        while due.any():
            numbers = np.flatnonzero(due)
            rounds.append(Scored.of(self._score.run(arguments.only(numbers)), numbers))
            costs = np.concatenate([scored.costs for scored in rounds])
            contending = bounds <= nth_least(costs, self._best)
            # Each round lowers the bar, so the next one at most doubles what has been scored.
            due = waiting & contending & (bounds <= nth_least(bounds, 2 * len(costs)))
            waiting &= ~due
        self._needed = max(int(contending.sum()), self._best)
        self._paused = _PAUSE if self._needed > _WORTHWHILE * len(bounds) else 0
        return rounds[0] if len(rounds) == 1 else Scored._make(map(np.concatenate, zip(*rounds, strict=True)))


def nth_least(values: np.ndarray, n: int) -> float:
    """The largest of all, where there are fewer than `n`."""
    index = min(n, len(values)) - 1
    return np.partition(values, index)[index]
