"""Intervals for means over overlapping windows, whose errors are far from independent."""

import numpy as np
from jaxtyping import Float

_DRAWS = 2000
_MOST_BLOCKS = 500
"""Longer logs get longer blocks, which bounds the work and loses nothing."""


def interval(values: Float[np.ndarray, "runs windows"], block: int) -> tuple[float, float]:
    """The mean's 95% interval, by resampling runs, and circular blocks of `block` consecutive windows."""
    runs, windows = values.shape
    block = max(min(block, windows // 4), windows // _MOST_BLOCKS, 1)
    totals = np.cumsum(np.concatenate([np.zeros((runs, 1)), values, values[:, :block]], axis=1), axis=1)
    block_means = (totals[:, block : block + windows] - totals[:, :windows]) / block
    rng = np.random.default_rng(0)
    which_runs = rng.integers(runs, size=(_DRAWS, runs, 1))
    which_blocks = rng.integers(windows, size=(_DRAWS, 1, max(windows // block, 1)))
    low, high = np.quantile(block_means[which_runs, which_blocks].mean(axis=(1, 2)), [0.025, 0.975])
    return float(low), float(high)
