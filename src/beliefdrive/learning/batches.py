"""Running a function of one window over many, in chunks of one size so that it compiles once."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from beliefdrive.learning.examples import join, take

CHUNK = 256


def over_windows(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Turn `function(context, window)` into a function of a context and a batch, with NumPy results."""
    compiled = jax.jit(jax.vmap(function, in_axes=(None, 0)))

    def run(context: Any, batch: Any) -> Any:
        count = len(jax.tree.leaves(batch)[0])
        chunks = [np.minimum(np.arange(first, first + CHUNK), count - 1) for first in range(0, count, CHUNK)]
        return take(join([compiled(context, take(batch, rows)) for rows in chunks]), slice(count))

    return run
