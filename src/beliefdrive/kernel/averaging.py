"""Weighted averages over the samples that cost least, made where the samples were scored.

Two kernels hold all that is particular to a problem, and are the same on every engine:

    score(shared, sample) -> cost, label, values
        A float, a scalar of any kind, and an array of floats. A NaN cost counts as infinite.
    weigh((costs, labels), rank) -> weights, notes
        The first argument describes the best samples, cheapest first, and equals in the samples' order.
        The sample of this rank gets a weight in each of the averages. `notes` is any pytree.

Ranking and summing are all that an engine adds. On engine `cpu` a third kernel can spare most of the scoring:

    bound(shared, sample) -> cost
        Quicker than `score`, and never higher.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from beliefdrive.errors import InputError
from beliefdrive.kernel.engines import Kernel
from beliefdrive.kernel.gpu import GpuKernel
from beliefdrive.kernel.gpu_averaging import GpuAverager
from beliefdrive.kernel.screening import Scored, Screened, Unscreened, nth_least


class Averages(NamedTuple):
    values: np.ndarray
    """One for each weight, or NaN where all of it is 0. A sample with no weight in any may hold NaN."""
    notes: Any
    """Those of the best sample."""


def averager(
    score: Kernel, weigh: Kernel, samples: Any, best: int, bound: Kernel | None = None
) -> Callable[[Any], Averages]:
    """A function from `shared` to the averages over the `best` of these samples, which must not change."""
    if not 1 <= best <= (count := len(jax.tree.leaves(samples)[0])):
        raise InputError(f"Of {count} samples, the best {best} cannot be averaged.")
    if isinstance(score, GpuKernel) and isinstance(weigh, GpuKernel):
        average: Callable[[Any], tuple[np.ndarray, Any]] = GpuAverager(score, weigh, samples, best)
    elif bound is None:
        average = _HostAverager(Unscreened(score, samples), weigh, best)
    else:
        average = _HostAverager(Screened(score, bound, samples, best), weigh, best)

    def averages(shared: Any) -> Averages:
        values, notes = average(shared)
        return Averages(values, jax.tree.map(lambda leaf: leaf[0], notes))

    return averages


class _HostAverager:
    def __init__(self, contenders: Callable[[Any], Scored], weigh: Kernel, best: int) -> None:
        self._contenders, self._weigh, self._ranks = contenders, weigh, np.arange(best, dtype=np.int32)

    def __call__(self, shared: Any) -> tuple[np.ndarray, Any]:
        (numbers, costs, labels, values), best = self._contenders(shared), len(self._ranks)
        chosen = np.flatnonzero(costs <= nth_least(costs, best))
        chosen = chosen[np.lexsort((numbers[chosen], costs[chosen]))[:best]]
        weights, notes = self._weigh((costs[chosen], labels[chosen]), self._ranks)
        used = weights.any(axis=1)
        rows = values.reshape(len(costs), -1).T[:, chosen[used]]
        # Not `@`: BLAS would start threads of its own, which then spin on the cores that the rollouts need.
        sums = np.einsum("an,wn->aw", np.ascontiguousarray(weights[used].T), rows)
        with np.errstate(invalid="ignore"):
            return (sums / weights.sum(axis=0)[:, None]).reshape(len(sums), *values.shape[1:]), notes
