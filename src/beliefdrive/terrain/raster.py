"""Reading elevation from GeoTIFF and the other raster formats of GDAL."""

from __future__ import annotations

import math
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from beliefdrive.errors import InputError
from beliefdrive.files import PathLike
from beliefdrive.terrain.grid import Terrain, bilinear, check_size

if TYPE_CHECKING:
    from rasterio import Affine, DatasetReader

_METRES = {"", "m", "metre", "metres", "meter", "meters"}
_REPROJECT = "Reproject it to its UTM zone, for example with gdalwarp -t_srs EPSG:326NN."
# No place on Earth is this high or deep, so such a value is a no-data mark such as -9999.
_IMPOSSIBLE_HEIGHT = 9000.0


def read_terrain(path: PathLike) -> Terrain:
    """Read the first band of a local raster as elevation. Positions stay in the raster's coordinates."""
    import rasterio
    from rasterio.errors import NotGeoreferencedWarning, RasterioError

    file = Path(path).absolute()
    if not file.is_file():
        raise InputError(f"Cannot read {path}: {'it is a folder' if file.is_dir() else 'no such file'}.")
    try:
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.open(file) as raster,
        ):
            check_size(str(path), raster.height, raster.width)
            _check_plane(path, raster)
            heights, transform = _read_heights(path, raster), raster.transform
    except RasterioError as error:
        raise InputError(f"Cannot read {path} as a raster: {error.__cause__ or error}") from error
    return _on_square_cells(path, heights, transform)


def _check_plane(path: PathLike, raster: DatasetReader) -> None:
    """Refuse a raster whose x and y are not metres on the ground."""
    crs, transform = raster.crs, raster.transform
    if transform.is_identity or transform.is_degenerate:
        raise InputError(
            f"{path} has no georeferencing, so the size of its cells is unknown. Give it some, for example "
            "with gdal_translate -a_ullr, or pass its values to Terrain(elevation, resolution)."
        )
    if not crs:
        # A site's own frame has no coordinate system and is taken as metres, unless it looks like degrees.
        if math.hypot(transform.a, transform.d) < 0.01 and max(map(abs, raster.bounds)) <= 360:
            raise InputError(f"{path} names no coordinate system and seems to be in degrees. {_REPROJECT}")
        return
    if crs.is_geographic:
        raise InputError(f"{path} is in degrees of longitude and latitude, not metres. {_REPROJECT}")
    unit, metres = crs.units_factor
    if metres != 1:
        raise InputError(
            f"{path} is in units of {unit}, not metres (feet and other units are not converted). "
            f"{_REPROJECT} Convert its heights too."
        )
    if crs.is_projected and (stretch := _stretch(raster)) > 0.01:
        raise InputError(f"The projection of {path} distorts distances by {stretch:.0%} here. {_REPROJECT}")


def _stretch(raster: DatasetReader) -> float:
    """How far a metre on the map is from a metre on the ground: Web Mercator doubles it at 60° north."""
    from rasterio.warp import transform

    x, y = raster.xy(raster.height // 2, raster.width // 2)
    earth_centred = np.array(transform(raster.crs, "EPSG:4978", [x, x + 1, x], [y, y, y + 1], [0, 0, 0]))
    ground = np.linalg.norm(earth_centred[:, 1:] - earth_centred[:, :1], axis=0)
    return float(np.abs(1 / ground - 1).max())


def _read_heights(path: PathLike, raster: DatasetReader) -> NDArray[np.floating]:
    """The first band in metres, with NaN where it has no data."""
    if raster.colorinterp[0].name in ("red", "palette"):
        raise InputError(f"{path} is a colour picture. Give a raster of heights in metres.")
    for unit in (raster.units[0], raster.crs and raster.crs.to_dict().get("vunits")):
        if unit and unit.strip().lower() not in _METRES:
            raise InputError(f"{path} gives its heights in '{unit}'. Convert them to metres.")

    band = raster.read(1, masked=True)
    scale, offset = raster.scales[0], raster.offsets[0]
    plain = (scale, offset) == (1, 0) and np.can_cast(band.dtype, np.float32)
    heights = band.astype(np.float32 if plain else np.float64).filled(np.nan) * scale + offset
    heights[np.isinf(heights)] = np.nan
    if np.isnan(heights).all():
        raise InputError(f"{path} holds no heights: every cell is no-data.")
    extreme = heights.flat[np.nanargmax(np.abs(heights))]
    if abs(extreme) > _IMPOSSIBLE_HEIGHT:
        raise InputError(
            f"{path} holds a height of {extreme:g} m. If that marks missing data, declare it, for example "
            "with gdal_translate -a_nodata; otherwise convert the heights to metres."
        )
    return heights


def _on_square_cells(path: PathLike, heights: NDArray[np.floating], transform: Affine) -> Terrain:
    """Lay out the raster as Terrain wants it. `transform` takes (column, row) of cell *corners* to (x, y)."""
    a, b, c, d, e, f = transform[:6]
    rows, columns = heights.shape
    xs = c + np.array([0, a * columns, b * rows, a * columns + b * rows])
    ys = f + np.array([0, d * columns, e * rows, d * columns + e * rows])
    side = min(math.hypot(a, d), math.hypot(b, e))
    origin = (xs.min() + side / 2, ys.min() + side / 2)
    if b == d == 0 and math.isclose(abs(a), abs(e), rel_tol=1e-7):
        return Terrain(heights[:: 1 if e > 0 else -1, :: 1 if a > 0 else -1], side, origin)

    shape = (round(np.ptp(ys) / side), round(np.ptp(xs) / side))
    check_size(f"{path}, resampled to square cells of {side:g} m,", *shape)
    resampled = np.empty(shape, heights.dtype)
    inverse = ~transform
    x = origin[0] + side * np.arange(shape[1])
    for index in range(shape[0]):  # by rows, to keep the temporaries small
        y = origin[1] + side * index
        column, row = inverse.a * x + inverse.b * y + inverse.c, inverse.d * x + inverse.e * y + inverse.f
        inside = (column >= 0) & (column <= columns) & (row >= 0) & (row <= rows)
        resampled[index] = np.where(inside, bilinear(heights, row - 0.5, column - 0.5), np.nan)
    return Terrain(resampled, side, origin)
