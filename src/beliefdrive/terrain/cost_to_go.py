"""The least cost from every cell to a target: a solution of the eikonal equation |∇T| = c.

A search over a grid's edges would favour their few directions and pull a vehicle off a straight line. Here
a path may leave a cell at any angle.
"""

from collections.abc import Generator

import numpy as np
from jaxtyping import Float
from scipy import ndimage

Layer = Float[np.ndarray, "rows columns"]

_FAR = 1e12
_TOLERANCE = 0.05
"""In the cost of the cheapest cell."""
_ROWS_PER_SLICE = 96


def cost_to_go_in_slices(cell_cost: Layer, target: tuple[int, int]) -> Generator[None, None, Layer]:
    """The cost to the cell `target`, where crossing a cell costs `cell_cost` (infinite or NaN if blocked).

    A cell with no way to the target takes the value of the nearest that has one, plus the way there, so
    that the field is finite and leads out of obstacles.
    It is a generator that pauses often, so that a control loop can spread it over its cycles.
    """
    cost = np.pad(np.fmin(cell_cost, _FAR).astype(np.float64), 1, constant_values=_FAR)
    total = np.full(cost.shape, _FAR)
    total[target[0] + 1, target[1] + 1] = 0.0
    cheapest, across = cost.min(), np.ascontiguousarray(cost.T)
    # Each round settles every path with one more U-turn.
    while True:
        before = total
        total = yield from _sweep(total, cost)
        total = (yield from _sweep(total.T, across)).T
        if (before - total).max() <= _TOLERANCE * cheapest:
            break

    yield
    total = total[1:-1, 1:-1]
    distance, nearest = ndimage.distance_transform_edt(total >= _FAR / 2, return_indices=True)
    dearest = cell_cost[np.isfinite(cell_cost)].max(initial=0.0)
    return (total[tuple(nearest)] + dearest * distance).astype(np.float32)


def _sweep(total: Layer, cost: Layer) -> Generator[None, None, Layer]:
    """Relax each row from the row before it, upward and downward at once."""
    both = np.stack([total, total[::-1]], axis=1)
    cost = np.stack([cost, cost[::-1]], axis=1)[..., 1:-1]
    squared, steepest = cost * cost, cost * np.sqrt(0.5)
    for row in range(1, len(both) - 1):
        if row % _ROWS_PER_SLICE == 1:
            yield
        straight = both[row - 1, :, 1:-1]
        aslant = np.minimum(both[row - 1, :, :-2], both[row - 1, :, 2:])
        # min over s in [0, 1] of (1 − s) straight + s aslant + c √(1 + s²), in closed form.
        fall = np.minimum(np.maximum(straight - aslant, 0), steepest[row])
        reached = np.minimum(straight, aslant + fall) + np.sqrt(squared[row] - fall * fall)
        np.minimum(both[row, :, 1:-1], reached, out=both[row, :, 1:-1])
    return np.minimum(both[:, 0], both[::-1, 1])
