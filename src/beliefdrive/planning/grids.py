"""Map layers as the kernel reads them. Their sizes are run-time values, so a new map compiles nothing."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32

from beliefdrive.kernel import Table


class Placement(NamedTuple):
    """Where a grid lies in the planner's frame, and in its table."""

    x: Array
    """Of the centre of cell [0, 0]."""
    y: Array
    per_metre: Array
    columns: Array
    rows: Array
    first_cell: Int32[Array, ""]


def interpolate(table: Table, channels: int, at: Placement, x: Array, y: Array) -> Float[Array, " channels"]:
    """Bilinear values of a grid with interleaved channels. Beyond its edge the outermost cells hold."""
    column = jnp.clip((x - at.x) * at.per_metre, 0, at.columns - 1)
    row = jnp.clip((y - at.y) * at.per_metre, 0, at.rows - 1)
    left, lower = jnp.minimum(jnp.floor(column), at.columns - 2), jnp.minimum(jnp.floor(row), at.rows - 2)
    width = at.columns.astype(jnp.int32)
    cell = at.first_cell + lower.astype(jnp.int32) * width + left.astype(jnp.int32)
    # Two neighbours in a row lie side by side in memory, so four corners take two reads.
    below, above = (
        table.read(cell * channels, 2 * channels),
        table.read((cell + width) * channels, 2 * channels),
    )
    pair = below + (row - lower) * (above - below)
    return pair[:channels] + (column - left) * (pair[channels:] - pair[:channels])


def interleave(layers: Sequence[np.ndarray]) -> np.ndarray:
    return np.stack(layers, axis=-1, dtype=np.float32).ravel()


class Grid(NamedTuple):
    table: Table
    placement: Placement

    @classmethod
    def of(cls, layers: Sequence[np.ndarray], origin: np.ndarray, resolution: float) -> Self:
        rows, columns = layers[0].shape
        geometry = np.array([*origin, 1 / resolution, columns, rows], np.float32)
        return cls(Table(interleave(layers)), Placement(*geometry, np.int32(0)))  # type: ignore[arg-type, call-arg]

    def at(self, x: Array, y: Array, channels: int) -> Float[Array, " channels"]:
        return interpolate(self.table, channels, self.placement, x, y)
