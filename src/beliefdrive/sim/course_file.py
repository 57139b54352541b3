"""A course on a real raster, from a TOML file."""

import math
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from beliefdrive.errors import InputError
from beliefdrive.files import read_toml
from beliefdrive.sim.course import Course
from beliefdrive.sim.ground import FIRM, Grid, Ground
from beliefdrive.sim.landscape import CELL, scatter_trees, soil
from beliefdrive.sim.scale import scale_of
from beliefdrive.systems.vehicle import Vehicle
from beliefdrive.terrain import Terrain, read_terrain
from beliefdrive.terrain.grid import MAX_CELLS

# In metres, for the RZR.
MARGIN = 100.0
"""How much of the raster is kept on each side of the route."""
CLEARING = 12.0
"""The radius of the firm, treeless ground at the start and at the goal."""
PATCH_WIDTH = 8.0


class CourseFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The keys of a course file."""

    terrain: str
    route: list[tuple[float, float]]
    trees_per_hectare: Annotated[float, msgspec.Meta(ge=0, le=2000)] = 15.0
    soft_ground: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.15


def read_course(path: Path, rng: np.random.Generator, vehicle: Vehicle) -> Course:
    """The file's raster around its route, with trees and soft ground drawn from `rng`."""
    settings = read_toml(path, CourseFile)
    if len(settings.route) < 2:
        raise InputError(f"{path}: the route needs at least two points, a start and a goal.")
    raster = read_terrain(path.parent / settings.terrain)
    _check_route(path, settings.route, raster)

    route, size = np.array(settings.route), scale_of(vehicle).length
    area = raster.crop(*(route.min(axis=0) - MARGIN * size), *(route.max(axis=0) + MARGIN * size))
    split = max(math.ceil(area.resolution / (CELL * size) - 1e-6), 1)
    resolution = area.resolution / split
    rows, columns = (side * split for side in area.elevation.shape)
    if min(rows, columns) < 2 or rows * columns > MAX_CELLS:
        raise InputError(
            f"{path}: the ground around the route has {rows:,} by {columns:,} cells of {resolution:.3g} m. "
            f"The simulator takes from 2 by 2 to {MAX_CELLS:,} cells."
        )
    elevation, unknown = _refine(area.elevation, split)
    origin = (area.bounds[0] + resolution / 2, area.bounds[1] + resolution / 2)

    friction = soil(rng, elevation.shape, PATCH_WIDTH * size / resolution, settings.soft_ground)
    trees = scatter_trees(rng, area.bounds, settings.trees_per_hectare)
    x, y = origin[0] + resolution * np.arange(columns), origin[1] + resolution * np.arange(rows)[:, None]
    for end_x, end_y in route[[0, -1]]:
        friction[np.hypot(x - end_x, y - end_y) < CLEARING * size] = FIRM
        trees = trees[np.hypot(trees[:, 0] - end_x, trees[:, 1] - end_y) - trees[:, 2] > CLEARING * size]
    return Course.on(Ground(elevation, friction, resolution, origin, trees), path.stem, route, unknown)


def _check_route(path: Path, route: list[tuple[float, float]], raster: Terrain) -> None:
    xmin, ymin, xmax, ymax = raster.bounds
    for index, (x, y) in enumerate(route):
        if not raster.contains(x, y):
            point = f"route point {index + 1}" if index else "the start"
            raise InputError(
                f"{path}: {point}, ({x:.1f}, {y:.1f}), is off the map, which covers x {xmin:.1f} to "
                f"{xmax:.1f} and y {ymin:.1f} to {ymax:.1f}. Give the route in the raster's coordinates."
            )
    x, y = route[0]
    if np.isnan(raster.height_at(x, y)):
        raise InputError(f"{path}: the start, ({x:.1f}, {y:.1f}), is on a no-data cell of the map. Move it.")
    if route[0] == route[1]:
        raise InputError(f"{path}: the first two route points are the same, so the start has no heading.")


def _refine(heights: Grid, split: int) -> tuple[Grid, NDArray[np.bool_]]:
    """Divide each cell into `split` by `split`. Returns heights with no gaps, and where the gaps were."""
    unknown = np.isnan(heights)
    if unknown.any():
        nearest = ndimage.distance_transform_edt(unknown, return_distances=False, return_indices=True)
        heights = heights[tuple(nearest)]
    # Cubic, since the creases between coarse linear cells would drum on the suspension.
    fine = ndimage.zoom(heights, split, output=np.float64, order=3, mode="nearest", grid_mode=True)
    return fine, unknown.repeat(split, axis=0).repeat(split, axis=1)
