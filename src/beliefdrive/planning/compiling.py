"""Kernels for the planner: compiled once for each shape of problem, and cheap to call."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from beliefdrive import kernel
from beliefdrive.kernel.packing import unpacking

_KEPT_KERNELS = 40


def compiled(function: Callable[[Any, Any], Any], shared: Any, samples: Any, engine: str) -> kernel.Kernel:
    """`kernel.build` for a few samples, shared with earlier planners for the same vehicle and settings.

    Those run on the CPU beside a GPU, which would take as long over ten samples as over ten thousand.
    """
    return _build(function, _Example(shared, samples), "cpu" if engine == "cuda" else engine)


def averager(
    score: Callable[[Any, Any], Any],
    weigh: Callable[[Any, Any], Any],
    shared: Any,
    samples: Any,
    best: int,
    engine: str,
    bound: Callable[[Any, Any], Any] | None = None,
) -> Callable[[Any], kernel.Averages]:
    """`kernel.averager` of these functions, where the samples' labels are bools."""
    ranked = _Example((np.zeros(best, np.float32), np.zeros(best, bool)), np.arange(best))
    example = _Example(shared, samples)
    screen = None if bound is None else _build(bound, example, engine)
    return kernel.averager(
        _build(score, example, engine), _build(weigh, ranked, engine), samples, best, screen
    )


class _Example:
    """Arguments that are equal where the same code serves them."""

    def __init__(self, shared: Any, samples: Any) -> None:
        self.arguments = shared, samples
        one_sample = jax.tree.map(lambda leaf: leaf[0], samples)
        leaves, structure = jax.tree.flatten((shared, one_sample))
        self._key = structure, tuple((np.shape(leaf), np.asarray(leaf).dtype.kind) for leaf in leaves)

    def __hash__(self) -> int:
        return hash(self._key[1])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Example) and self._key == other._key


@functools.lru_cache(_KEPT_KERNELS)
def _build(function: Callable[[Any, Any], Any], example: _Example, engine: str) -> kernel.Kernel:
    return kernel.build(unpacking(function), *example.arguments, engine=engine)
