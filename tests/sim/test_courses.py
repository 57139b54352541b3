import math

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from sim.proving_ground import MODEL_CAR, hold, park, real_course

from beliefdrive.errors import InputError
from beliefdrive.sim.course import Course
from beliefdrive.sim.courses import load_course
from beliefdrive.sim.ground import uniform_ground
from beliefdrive.systems.vehicle import RZR, Vehicle

WEST, SOUTH = 500_000, 5_000_000


def plane(x, y):
    return 300 + 0.05 * (x - WEST) - 0.02 * (y - SOUTH)


@pytest.fixture
def course_file(tmp_path):
    """Writes a course on a 600 m by 400 m raster with a hole at (240, 200), counted from its corner."""
    heights = plane(WEST + 1 + 2 * np.arange(300), SOUTH + 399 - 2 * np.arange(200)[:, None])
    heights[95:105, 115:125] = -9999
    layout = {"width": 300, "height": 200, "count": 1, "dtype": "float64", "nodata": -9999}
    transform = rasterio.Affine(2, 0, WEST, 0, -2, SOUTH + 400)
    with rasterio.open(tmp_path / "map.tif", "w", crs="EPSG:32633", transform=transform, **layout) as raster:
        raster.write(heights, 1)

    def write(route=((200, 200), (300, 200)), extra="", terrain="map.tif"):
        points = [[WEST + x, SOUTH + y] for x, y in route]
        (tmp_path / "field.toml").write_text(f'terrain = "{terrain}"\nroute = {points}\n{extra}')
        return tmp_path / "field.toml"

    return write


def test_the_map_is_the_raster_around_the_route_on_finer_cells(course_file):
    course = load_course(course_file())
    assert (course.name, course.length, course.terrain.resolution) == ("field", 100, 0.5)
    assert course.terrain.bounds == (WEST + 100, SOUTH + 100, WEST + 400, SOUTH + 300)
    x, y = WEST + 321.3, SOUTH + 152.9
    assert course.terrain.height_at(x, y) == pytest.approx(plane(x, y), abs=1e-4)
    assert course.ground.surface(x, y)[:3] == pytest.approx((plane(x, y), 0.05, -0.02), abs=1e-4)
    assert not course.terrain.cost.any()


def test_the_vehicle_starts_at_rest_facing_the_second_point(course_file):
    course = load_course(course_file([(200, 200), (150, 250)]))
    state = park(course.ground, start=course.start).state()
    assert (state.x, state.y, state.yaw) == pytest.approx((WEST + 200, SOUTH + 200, 0.75 * math.pi), abs=0.02)
    assert max(map(abs, (state.vx, state.vy, state.yaw_rate))) < 1e-3


def test_no_data_is_unknown_to_the_planner_and_solid_under_the_wheels(course_file):
    course = load_course(course_file(extra="trees_per_hectare = 0"))
    assert np.isnan(course.terrain.elevation).sum() == 40 * 40
    assert np.isnan(course.terrain.height_at(WEST + 240, SOUTH + 200))
    plant = park(course.ground, start=course.start)
    assert hold(plant, 16, speed=4).x[-1] > WEST + 255
    assert not plant.rolled_over


@pytest.mark.parametrize(
    ("extra", "trees", "soft"), [("", 15, 0.15), ("trees_per_hectare = 400\nsoft_ground = 0.9", 400, 0.9)]
)
def test_trees_and_soft_ground_are_as_asked_but_spare_start_and_goal(course_file, extra, trees, soft):
    course = load_course(course_file(extra=extra))
    assert len(course.ground.trees) == pytest.approx(6 * trees, rel=0.05)
    assert (course.ground.friction < 0.65).mean() == pytest.approx(soft, abs=0.02)
    for point in course.route:
        assert np.linalg.norm(course.ground.trees[:, :2] - point, axis=1).min() > 12
        assert course.ground.surface(*point)[3] == 0.8


def test_the_seed_decides_the_course(course_file):
    for source in ("demo", course_file()):
        first, again, other = (load_course(source, seed).ground for seed in (1, 1, 2))
        for layer in ("trees", "friction"):
            assert np.array_equal(getattr(first, layer), getattr(again, layer))
            assert not np.array_equal(getattr(first, layer), getattr(other, layer))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"route": [(200, 200)]}, "at least two points"),
        ({"route": [(-5, 200), (300, 200)]}, r"the start, \(499995.0, 5000200.0\), is off the map"),
        ({"route": [(math.nan, 200), (300, 200)]}, "the start, .* is off the map"),
        ({"route": [(200, 200), (300, 200), (300, 401)]}, "route point 3, .* is off the map"),
        ({"route": [(240, 200), (300, 200)]}, "the start, .* is on a no-data cell"),
        ({"route": [(200, 200), (200, 200), (300, 200)]}, "no heading"),
        ({"terrain": "other.tif"}, r"Cannot read .*other\.tif"),
        ({"extra": "trees = 3"}, "unknown key 'trees'"),
        ({"extra": "soft_ground = 15"}, "soft_ground"),
    ],
)
def test_a_faulty_course_file_is_explained(course_file, changes, message):
    with pytest.raises(InputError, match=message):
        load_course(course_file(**changes))


def test_a_course_too_large_for_a_tiny_vehicle_is_explained(course_file):
    with pytest.raises(InputError, match="The simulator takes from 2 by 2 to 25,000,000 cells"):
        load_course(
            course_file([(10, 10), (590, 390)]), vehicle=Vehicle(mass=1, wheelbase=0.15, max_steer=0.4)
        )


def test_an_unknown_name_and_a_missing_file_are_explained(tmp_path):
    with pytest.raises(InputError, match=r"Unknown course 'dmeo'.* demo"):
        load_course("dmeo")
    with pytest.raises(InputError, match=r"Cannot read .*demo\.toml"):
        load_course(tmp_path / "demo.toml")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(x=st.floats(-5.5, 5.5), y=st.floats(-5.5, 5.5), radius=st.floats(0.01, 0.8))
def test_the_mask_covers_each_trunk_and_little_else(x, y, radius):
    ground = uniform_ground(np.zeros((21, 21)), 0.5, trees=[(x, y, radius)])
    mask = Course.on(ground, "tree", [(0, 0), (1, 0)]).terrain.obstacles
    bark = x + 1j * y + 0.999 * radius * np.exp(1j * np.linspace(0, math.tau, 60))
    bark = bark[np.maximum(abs(bark.real), abs(bark.imag)) < 5.25]
    assert mask[np.rint(2 * bark.imag + 10).astype(int), np.rint(2 * bark.real + 10).astype(int)].all()
    rows, columns = np.nonzero(mask)
    assert (np.hypot(columns / 2 - 5 - x, rows / 2 - 5 - y) <= radius + 0.354).all()


@pytest.mark.parametrize("seed", range(8))
def test_the_demo_blocks_the_straight_line_but_has_a_wide_way_through(seed):
    course = load_course("demo", seed)
    terrain = course.terrain
    steep = np.hypot(*np.gradient(terrain.elevation, terrain.resolution)) > math.tan(math.radians(15))
    room = ndimage.distance_transform_edt(~(steep | terrain.obstacles)) * terrain.resolution
    regions, _ = ndimage.label(room > RZR.width / 2 + 1.5)
    line = np.linspace(course.route[0], course.route[-1], 500)
    cells = tuple(np.rint((line - terrain.origin) / terrain.resolution).astype(int).T[::-1])
    assert regions[cells][0] == regions[cells][-1] != 0
    assert steep[cells].any()
    assert course.ground.friction[cells].min() < 0.35
    assert 240 < course.length < 260


def test_a_built_in_course_is_scaled_to_the_vehicle():
    full, small = load_course("demo"), load_course("demo", vehicle=MODEL_CAR)
    ratio = MODEL_CAR.wheelbase / RZR.wheelbase
    np.testing.assert_allclose(small.terrain.bounds, ratio * np.array(full.terrain.bounds))
    np.testing.assert_allclose(small.terrain.elevation, ratio * full.terrain.elevation)
    np.testing.assert_allclose(small.route, ratio * full.route)
    assert np.array_equal(small.terrain.obstacles, full.terrain.obstacles)


@pytest.mark.parametrize(("name", "length"), [("short_run.toml", 750), ("long_run.toml", 3300)])
def test_the_real_courses_load(name, length):
    course = load_course(real_course(name))
    assert course.length == pytest.approx(length, rel=0.02)
    assert course.terrain.resolution == 0.5
    assert np.isfinite(course.terrain.height_at(*course.route.T)).all()
