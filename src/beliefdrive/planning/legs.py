"""The cost-to-go along one leg of a route, and the legs ahead as the kernel reads them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32
from scipy import ndimage

from beliefdrive.kernel import Table
from beliefdrive.planning.body import Body
from beliefdrive.planning.grids import Placement, interleave, interpolate
from beliefdrive.planning.route import Point, Route, offsets
from beliefdrive.terrain.cost_to_go import cost_to_go
from beliefdrive.terrain.hazards import Hazards

_SKIP_WITHIN = 8.0
"""In wheelbases. A waypoint that cannot be reached is passed at the nearest place that can, if that is so near."""
_UNKNOWN_COST = 6.0
_HEADER = 8


@dataclass(frozen=True)
class Leg:
    origin: Point
    resolution: float
    to_go: np.ndarray
    """In metres of easy ground."""
    off_line: np.ndarray
    """The distance from the route's line, positive on its left."""
    end: Point
    """The leg's waypoint, or the nearest place to it that can be reached."""
    pass_radius: float
    """Negative where nothing follows: at the goal, and where the way is blocked or leaves the map."""

    def covers(self, point: Point) -> bool:
        cell = (point - self.origin)[::-1] / self.resolution
        return bool(np.all((cell >= 0) & (cell <= np.array(self.to_go.shape) - 1)))


def margin_for(length: float, body: Body) -> float:
    """How far beside a leg of this length a detour is looked for at first."""
    return max(0.25 * length, 12 * body.size.wheelbase)


def solve_leg(route: Route, index: int, start: Point, hazards: Hazards, body: Body, speed: float) -> Leg:
    """The field for leg `index`, which is entered at `start`, for a vehicle that would like to go at `speed`."""
    shape = np.array(hazards.clearance.shape)
    origin, resolution = np.array(hazards.origin), hazards.resolution
    waypoint = route.points[index + 1]
    aim = _last_inside(route.points[index], waypoint, origin, origin + (shape[::-1] - 1) * resolution)
    stride = max(int(body.size.width / 3 / resolution), 1)
    cell = stride * resolution

    margin = margin_for(math.dist(start, aim), body)
    while True:
        corners = np.stack([np.minimum(start, aim) - margin, np.maximum(start, aim) + margin])
        low, high = ((corners - origin)[:, ::-1] / resolution).astype(int)
        low, high = np.clip(low, 0, np.maximum(shape - 2 * stride, 0)), np.clip(high + 2, 2 * stride, shape)
        box = (slice(low[0], high[0], stride), slice(low[1], high[1], stride))
        corner = origin + low[::-1] * resolution
        centres = corner + cell * np.moveaxis(np.indices(hazards.clearance[box].shape)[::-1], 0, -1)
        off_line = _off_line(route, index, centres, body)
        cost = _cell_cost(hazards, box, off_line, route.corridor, body, speed)
        target, cut_off = _nearest_reachable(np.isfinite(cost), centres, start, aim)
        if not cut_off or ((low == 0).all() and (high == shape).all()):
            break
        margin *= 3

    end = centres[target]
    passable = index + 1 < route.legs and math.dist(end, waypoint) < _SKIP_WITHIN * body.size.wheelbase
    radius = max(route.pass_radius(index, body), cell) if passable else -1.0
    return Leg(corner, cell, cost_to_go(cell * cost, target), off_line, end, radius)


def _last_inside(start: Point, end: Point, low: Point, high: Point) -> Point:
    """`end`, or the place where the line to it leaves the box."""
    along = end - start
    moving = along != 0
    leaves = (np.where(along > 0, high, low) - start)[moving] / along[moving]
    return np.clip(start + np.clip(leaves.min(initial=1.0), 0, 1) * along, low, high)


def _off_line(route: Route, index: int, centres: np.ndarray, body: Body) -> np.ndarray:
    """Against this leg and those that lead into it, since a leg begins before its first point is reached."""
    first, covered = index, 0.0
    while first > 0 and covered < 5 * body.size.wheelbase:
        first -= 1
        covered += math.dist(route.points[first], route.points[first + 1])
    each = offsets(
        centres.reshape(-1, 2), route.points[first : index + 1], route.points[first + 1 : index + 2]
    )
    return np.take_along_axis(each, np.abs(each).argmin(axis=1)[:, None], axis=1).reshape(centres.shape[:2])


def _cell_cost(
    hazards: Hazards,
    box: tuple[slice, slice],
    off_line: np.ndarray,
    corridor: float,
    body: Body,
    speed: float,
) -> np.ndarray:
    """How many metres of easy ground a metre of each cell is worth: roughly, how much slower it is."""
    room = hazards.known_clearance[box] - body.radius
    tight = np.clip(1 - room / (1.5 * body.size.width), 0, 1)
    # A little dearer away from the line, so that a detour returns to it.
    aside = off_line**2 / (off_line**2 + (3 * body.size.wheelbase) ** 2)
    cost = np.maximum(1, speed * hazards.surface.pace[box]) + 5 * tight**4 + 0.15 * aside
    cost += 8 * hazards.surface.cost[box] + _UNKNOWN_COST * hazards.unknown[box]
    cost += 10 * (np.abs(off_line) > corridor / 2)
    return np.where(room > -hazards.resolution / 4, cost, np.inf)


def _nearest_reachable(
    free: np.ndarray, centres: np.ndarray, start: Point, aim: Point
) -> tuple[tuple[int, int], bool]:
    """The cell nearest `aim` that can be reached from `start`, and whether a nearer free one is cut off."""

    def nearest(allowed: np.ndarray, point: Point) -> tuple[int, int]:
        squares = (centres[:, :1, 1] - point[1]) ** 2 + (centres[:1, :, 0] - point[0]) ** 2
        row, column = np.unravel_index(np.where(allowed, squares, np.inf).argmin(), free.shape)
        return int(row), int(column)

    regions, _ = ndimage.label(free, np.ones((3, 3)))
    target = nearest(regions == regions[nearest(free, start)], aim)
    return target, target != nearest(free, aim)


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
        first_cells = np.cumsum([0, *(leg.to_go.size for leg in legs)], dtype=np.int32)
        headers = np.zeros((len(legs), 2 * _HEADER), np.float32)
        for header, leg, first_cell in zip(headers, legs, first_cells, strict=False):
            header[:5] = (*(leg.origin - origin), 1 / leg.resolution, *leg.to_go.shape[::-1])
            # float32 holds whole numbers only up to 2²⁴, so the offset comes in two parts.
            header[5:10] = (*divmod(first_cell, 2**12), *(leg.end - origin), leg.pass_radius)
        headers[-1, 9] = -1
        fields = np.concatenate([interleave([leg.to_go, leg.off_line]) for leg in legs])
        return cls(Table(headers.ravel()), Table(fields))

    def at(self, leg: Int32[Array, ""], x: Array, y: Array) -> Guidance:
        header = self.headers.read(leg * (2 * _HEADER), 2 * _HEADER)
        first_cell = header[5].astype(jnp.int32) * 2**12 + header[6].astype(jnp.int32)
        to_go, off_line = interpolate(self.fields, 2, Placement(*header[:5], first_cell), x, y)  # type: ignore[call-arg]
        return Guidance(to_go, off_line, jnp.sqrt((x - header[7]) ** 2 + (y - header[8]) ** 2) < header[9])
