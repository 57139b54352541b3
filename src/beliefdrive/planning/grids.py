"""Map layers as the kernel reads them. Their sizes are run-time values, so a new map compiles nothing."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from beliefdrive.kernel import Table
from beliefdrive.kernel.buffers import aligned

Placement = Float[ArrayLike, "5"]
"""x and y of the centre of cell [0, 0], cells per metre, columns and rows."""
_JUST_UNDER = 1 - 2.0**-23
"""Keeps a point on the far edge inside the last pair of cells."""


def interpolate(
    table: Table, channels: int, placement: Placement, first_cell: Array | int, x: Array, y: Array
) -> Float[Array, " channels"]:
    """Bilinear values of a grid with interleaved channels."""
    cell, width, across, up = _locate(placement, x, y)
    corners = first_cell + cell + jnp.stack([0, 1, width, width + 1])
    weights = jnp.outer(jnp.stack([1 - up, up]), jnp.stack([1 - across, across]))
    return table.blend(corners, weights.ravel(), channels, channels)


@jax.jit  # so that it is traced once, like `Grid.at`: tracing is most of a warm start
def _locate(placement: Placement, x: Array, y: Array) -> tuple[Array, Array, Array, Array]:
    """The cell to the lower left, the cells in a row, and how far past that cell the point is along x and y.

    Beyond the grid's edge the outermost cells hold.
    """
    corner_x, corner_y, per_metre, columns, rows = jnp.asarray(placement)
    left, across = _split(jnp.clip(x * per_metre - corner_x * per_metre, 0, (columns - 1) * _JUST_UNDER))
    lower, up = _split(jnp.clip(y * per_metre - corner_y * per_metre, 0, (rows - 1) * _JUST_UNDER))
    width = columns.astype(jnp.int32)
    return lower * width + left, width, across, up


def _split(place: Array) -> tuple[Array, Array]:
    """The whole part and the rest. Adding 2²³ leaves the first in the low bits: `astype` is slower."""
    whole = jnp.floor(place)
    return (whole + 2.0**23).view(jnp.int32) & (2**23 - 1), place - whole


class Grid(NamedTuple):
    """Layers side by side. A lone layer is kept as patches, so that a look-up takes one read."""

    table: Table
    placement: Placement

    @classmethod
    def of(cls, layers: Sequence[np.ndarray], origin: np.ndarray, resolution: float) -> Self:
        rows, columns = layers[0].shape
        placement = np.array([*origin, 1 / resolution, columns, rows], np.float32)
        layers = patches_of(layers[0]) if len(layers) == 1 else layers
        values = aligned(rows * columns * len(layers)).view(np.float32)
        np.stack(layers, axis=-1, out=values.reshape(rows, columns, -1))
        return cls(Table(values), placement)

    @jax.jit(static_argnames="channels")
    def at(self, x: Array, y: Array, channels: int) -> Float[Array, " channels"]:
        """Bilinear values."""
        if channels > 1:
            return interpolate(self.table, channels, self.placement, 0, x, y)
        cell, _, across, up = _locate(self.placement, x, y)
        a, b, c, d = self.table.read(cell, 4, 4)
        return (a + across * b + up * (c + across * d))[None]


def patches_of(layer: np.ndarray) -> list[np.ndarray]:
    """For each cell, the coefficients of a + b x + c y + d x y up to its neighbours."""
    a = np.pad(layer, (0, 1), mode="edge")
    b, c = np.diff(a, axis=1), np.diff(a[:, :-1], axis=0)
    return [layer, b[:-1], c, np.diff(b, axis=0)]
