import os
from pathlib import Path

import numpy as np
import pytest
import rasterio
from rasterio import Affine

from beliefdrive.errors import InputError
from beliefdrive.terrain import read_terrain

X0, Y0 = 500_000, 5_100_000
CORNER = Affine.translation(X0, Y0)
NORTH_UP = CORNER @ Affine.scale(2, -2)


def slope(x, y):
    return 300 + 0.1 * (x - X0) - 0.03 * (y - Y0)


@pytest.fixture
def save(tmp_path):
    def save(values=None, transform=NORTH_UP, crs="EPSG:32633", **attributes):
        values = np.ones((1, 3, 4), np.uint8) if values is None else np.array(values, ndmin=3)
        count, height, width = values.shape
        path = tmp_path / "tile.tif"
        with rasterio.open(path, "w", "GTiff", width, height, count, crs, transform, values.dtype) as raster:
            raster.write(values)
            for name, value in attributes.items():
                setattr(raster, name, value)
        return path

    return save


@pytest.mark.parametrize(
    "cells",
    [
        Affine.scale(2, -2),
        Affine.scale(2, 2),
        Affine.scale(-2, -2),
        Affine.scale(2, -5),
        Affine.rotation(30) @ Affine.scale(2, -2),
        Affine.rotation(90) @ Affine.scale(3, -2),
    ],
    ids=["north-up", "south-up", "mirrored", "not square", "rotated", "on its side"],
)
def test_a_slope_lies_where_it_did_in_any_layout(save, cells):
    column, row = np.meshgrid(np.arange(30) + 0.5, np.arange(20) + 0.5)
    x, y = CORNER @ cells @ (column, row)
    terrain = read_terrain(save(slope(x, y), CORNER @ cells))

    assert terrain.resolution == pytest.approx(2)
    x, y = x[2:-2, 2:-2], y[2:-2, 2:-2]
    np.testing.assert_allclose(terrain.height_at(x, y), slope(x, y), rtol=0, atol=1e-6)
    # No ground is invented in the corners that a rotated raster leaves bare.
    assert np.isfinite(terrain.elevation).sum() * 4 == pytest.approx(600 * abs(cells.determinant), rel=0.02)


def test_no_data_scale_and_offset(save):
    values = np.array([[100, -32768], [300, 401]], np.int16)
    terrain = read_terrain(save(values, nodata=-32768, scales=[0.01], offsets=[250]))
    np.testing.assert_allclose(terrain.elevation, [[253, 254.01], [251, np.nan]], rtol=1e-12)
    assert terrain.bounds == (X0, Y0 - 4, X0 + 4, Y0)


@pytest.mark.parametrize(("anchor", "origin"), [("corner", (11, 21)), ("center", (10, 20))])
def test_an_ascii_grid_in_a_local_frame_is_anchored_as_it_says(tmp_path, anchor, origin):
    path = tmp_path / "site.asc"
    path.write_text(f"ncols 2\nnrows 2\nxll{anchor} 10\nyll{anchor} 20\ncellsize 2\n1 2\n3 4\n")
    terrain = read_terrain(path)
    assert terrain.origin == origin
    assert terrain.elevation.tolist() == [[3, 4], [1, 2]]


DEGREES = Affine(1e-4, 0, 15, 0, -1e-4, 46)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    ("raster", "message"),
    [
        ({"crs": "EPSG:4326", "transform": DEGREES}, "is in degrees"),
        ({"crs": None, "transform": DEGREES}, "seems to be in degrees"),
        ({"crs": "EPSG:2263"}, "US survey foot, not metres"),
        ({"crs": "EPSG:26913+6360"}, "heights in 'US survey foot'"),
        ({"units": ["ft"]}, "heights in 'ft'"),
        ({"crs": "EPSG:3857"}, "distorts distances by 34%"),
        ({"crs": None, "transform": None}, "no georeferencing"),
        ({"values": np.ones((3, 2, 2), np.uint8)}, "colour picture"),
        ({"nodata": 1}, "every cell is no-data"),
        ({"values": [[300.0, -9999.0]]}, "height of -9999 m"),
        ({"transform": CORNER @ Affine.scale(0.001, -10_000)}, "resampled to square cells.*limit"),
    ],
)
def test_what_would_be_misread_is_refused(save, raster, message):
    with pytest.raises(InputError, match=f"tile.tif.*{message}"):
        read_terrain(save(**raster))


def test_a_huge_raster_is_refused_from_its_header(tmp_path):
    path = tmp_path / "country.tif"
    side = 200_000
    rasterio.open(path, "w", "GTiff", side, side, 1, None, NORTH_UP, "float32", sparse_ok=True).close()
    with pytest.raises(InputError, match="200,000 by 200,000 cells"):
        read_terrain(path)


def test_files_that_hold_no_raster_are_refused(save, tmp_path):
    cut = save(np.ones((200, 200)))
    cut.write_bytes(cut.read_bytes()[:5000])
    (tmp_path / "notes.tif").write_text("not a raster")
    for name, message in [("tile.tif", "as a raster"), ("notes.tif", "as a raster"), ("x", "no such file")]:
        with pytest.raises(InputError, match=message):
            read_terrain(tmp_path / name)
    with pytest.raises(InputError, match="folder"):
        read_terrain(tmp_path)


@pytest.mark.skipif(
    "BELIEFDRIVE_DATA" not in os.environ, reason="BELIEFDRIVE_DATA does not name the real data"
)
def test_real_lidar_agrees_with_sampling_by_rasterio():
    path = Path(os.environ["BELIEFDRIVE_DATA"]) / "terrain/slovenia.tif"
    points = np.random.default_rng(0).integers(0, 1000, (50, 2)) + np.array([564_000, 146_000])
    with rasterio.open(path) as raster:
        truth = np.ravel(list(raster.sample(points)))
    np.testing.assert_array_equal(read_terrain(path).height_at(*points.T), truth)
