import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator

from beliefdrive.errors import InputError
from beliefdrive.terrain import Terrain

X0, Y0 = 564_000.25, 5_146_000.75
HEIGHTS = np.random.default_rng(0).uniform(300, 310, (6, 8))
UTM = Terrain(HEIGHTS, 0.5, (X0, Y0), obstacles=HEIGHTS > 305, cost=(HEIGHTS - 300) / 10)


def test_layers_are_read_only_copies():
    heights, mask = np.zeros((2, 3), np.float32), np.zeros((2, 3), bool)
    terrain = Terrain(heights, 1, obstacles=mask)
    heights[:], mask[:] = 5, True
    for layer, dtype in [
        (terrain.elevation, np.float32),
        (terrain.obstacles, bool),
        (terrain.cost, np.float32),
    ]:
        assert (layer.dtype, layer.shape, layer.any(), layer.flags.writeable) == (dtype, (2, 3), False, False)


@pytest.mark.parametrize("height", [np.float64(300.123456789), np.int32(2**24 + 1), np.int16(-3)])
def test_elevation_loses_nothing(height):
    assert Terrain(np.full((1, 1), height), 1).elevation.item() == height.item()


def test_what_is_unknown_is_nan_or_an_obstacle():
    layer = np.ma.array([[0, 1, np.nan, -np.inf, 0]], mask=[[0, 0, 0, 0, 1]])
    terrain = Terrain(layer, 1, obstacles=layer, cost=layer)
    np.testing.assert_array_equal(terrain.elevation, [[0, 1, np.nan, np.nan, np.nan]])
    np.testing.assert_array_equal(terrain.cost, terrain.elevation)
    assert terrain.obstacles.tolist() == [[False, True, True, True, True]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"elevation": [1, 2]}, "2-D array"),
        ({"elevation": np.zeros((0, 3))}, "2-D array with cells"),
        ({"elevation": [[1, 2], [3]]}, "equal length"),
        ({"elevation": "tile.tif"}, "real numbers"),
        ({"elevation": np.broadcast_to(0.0, (100_000, 100_000))}, "limit is 25,000,000"),
        ({"resolution": 0}, "resolution"),
        ({"resolution": np.nan}, "resolution"),
        ({"resolution": (1, 2)}, "resolution"),
        ({"origin": (0, 0, 0)}, "origin"),
        ({"origin": (0, np.inf)}, "origin"),
        ({"obstacles": np.zeros((3, 2))}, r"obstacles has shape \(3, 2\), but its elevation has \(2, 3\)"),
        ({"cost": np.full((2, 3), 100)}, "cost runs from 100"),
        ({"cost": np.full((2, 3), -1)}, "cost runs from -1"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(InputError, match=message):
        Terrain(**{"elevation": np.zeros((2, 3)), "resolution": 1, **change})


def test_the_map_ends_at_the_outer_edges_of_its_cells():
    assert UTM.bounds == (564_000, 5_146_000.5, 564_004, 5_146_003.5)
    x = np.array([563_999.99, 564_000, 564_004, 564_004.01, np.nan, np.inf])
    assert UTM.contains(x, Y0).tolist() == [False, True, True, False, False, False]
    np.testing.assert_array_equal(UTM.height_at(x, Y0), [np.nan, *HEIGHTS[0, [0, -1]], *[np.nan] * 3])
    assert not UTM.contains(X0, 5_146_003.51)


def test_heights_agree_with_scipy():
    truth = RegularGridInterpolator((Y0 + np.arange(6) / 2, X0 + np.arange(8) / 2), HEIGHTS)
    random = np.random.default_rng(1)
    x, y = X0 + random.uniform(0, 3.5, 30), Y0 + random.uniform(0, 2.5, (20, 1))
    np.testing.assert_allclose(UTM.height_at(x, y), truth((y, x)), rtol=0, atol=1e-9)


def test_an_unknown_cell_spoils_only_the_heights_that_lean_on_it():
    terrain = Terrain([[1, 2, np.nan]], 1)
    np.testing.assert_array_equal(terrain.height_at([0.5, 1, 1.1], 0), [1.5, 2, np.nan])


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(-9, 39), st.integers(-9, 29), st.integers(10, 50), st.integers(10, 50))
def test_a_crop_keeps_exactly_the_overlapping_cells_in_place(left, bottom, width, height):
    xmin, xmax = 564_000 + np.array([left, left + width]) / 10
    ymin, ymax = 5_146_000.5 + np.array([bottom, bottom + height]) / 10
    part = UTM.crop(xmin, ymin, xmax, ymax)
    x, y = X0 + np.arange(8) / 2, Y0 + np.arange(6) / 2
    rows, columns = (y + 0.25 > ymin) & (y - 0.25 < ymax), (x + 0.25 > xmin) & (x - 0.25 < xmax)
    assert part.origin == (x[columns][0], y[rows][0])
    for layer in ("elevation", "obstacles", "cost"):
        np.testing.assert_array_equal(getattr(part, layer), getattr(UTM, layer)[np.ix_(rows, columns)])


def test_a_crop_beside_the_map_says_where_the_map_is():
    with pytest.raises(InputError, match=r"covers x 564000.0 to 564004.0"):
        UTM.crop(0, 0, 10, 10)
