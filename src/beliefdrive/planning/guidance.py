"""The legs ahead, as the kernel reads them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32

from beliefdrive.kernel import Table
from beliefdrive.planning.grids import interpolate
from beliefdrive.planning.legs import Leg
from beliefdrive.planning.route import Point

_HEADER = 16
"""A leg's placement (5 values), its first cell (2), its end (2) and its pass radius, padded to one read."""
_SPLIT = 2**12
"""float32 holds whole numbers only up to 2²⁴, so the first cell comes in two parts."""


class Guidance(NamedTuple):
    """What a leg's field says at one place."""

    to_go: Array
    off_line: Array
    passed: Array
    """Whether the next leg begins here."""


class LegsAhead(NamedTuple):
    """The present leg, as number 0, and those after it that a rollout can reach."""

    headers: Table
    fields: Table

    @classmethod
    def of(cls, legs: Sequence[Leg], origin: Point) -> Self:
        headers, first_cell = np.zeros((len(legs), _HEADER), np.float32), 0
        for header, leg in zip(headers, legs, strict=True):
            rows, columns, _ = leg.fields.shape
            header[:5] = (*(leg.origin - origin), 1 / leg.resolution, columns, rows)
            header[5:10] = (*divmod(first_cell, _SPLIT), *(leg.end - origin), leg.pass_radius)
            first_cell += rows * columns
        headers[-1, 9] = -1
        return cls(Table(headers.ravel()), Table(np.concatenate([leg.fields.ravel() for leg in legs])))

    def at(self, leg: Int32[Array, ""], x: Array, y: Array) -> Guidance:
        header = self.headers.read(leg * _HEADER, _HEADER)
        first_cell = header[5].astype(jnp.int32) * _SPLIT + header[6].astype(jnp.int32)
        to_go, off_line = interpolate(self.fields, 2, header[:5], first_cell, x, y)
        return Guidance(to_go, off_line, jnp.sqrt((x - header[7]) ** 2 + (y - header[8]) ** 2) < header[9])
