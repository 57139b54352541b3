import numpy as np
import pytest
from scipy.stats import chi2

from beliefdrive.report.map_layers import SOILS, soil_index
from beliefdrive.report.track import ellipse, end_to_end, narrowest_passage, spaced_ellipses
from beliefdrive.sim.ground import FIRM, LOOSE, MUD
from beliefdrive.sim.run import Tube

OFFSET = np.arange(1, 101) / 20
EASTWARD = np.column_stack([np.arange(0, 100, 0.25), np.zeros(400)])


def straight_tube(start=0.0, sigma=0.5):
    mean = np.column_stack([10 * OFFSET, 0 * OFFSET, 0 * OFFSET])
    return Tube(start, OFFSET, mean, np.tile(sigma**2 * np.eye(3), (100, 1, 1)))


def test_the_ellipse_is_the_95_percent_contour_of_the_position():
    mean, cov = np.array([564_000.0, 146_000, 1]), np.array([[4, -1.5, 0.2], [-1.5, 1, 0.1], [0.2, 0.1, 9]])
    away = ellipse(mean, cov) - mean[:2]
    squared = np.sum(away * np.linalg.solve(cov[:2, :2], away.T).T, axis=1)
    np.testing.assert_allclose(squared, chi2.ppf(0.95, 2), rtol=1e-8)


@pytest.mark.parametrize(("sigma", "spacing", "expected"), [(0.5, 0.1, 2.5), (2, 0.1, 8.5), (0, 3.9, 4)])
def test_ellipses_are_thinned_from_the_last_by_their_size(sigma, spacing, expected):
    x = np.array([outline[:, 0].mean() for outline in spaced_ellipses(straight_tube(sigma=sigma), spacing)])
    np.testing.assert_allclose(x, np.arange(50, 0.4, -expected))


def test_the_map_takes_plans_end_to_end():
    assert [tube.start for tube in end_to_end([straight_tube(start) for start in range(12)])] == [0, 5, 10]


def test_the_narrowest_passage_is_one_that_was_driven_through():
    wide, narrow = [(20, 4, 0.5), (20, -4, 0.5)], [(60, 2, 0.25), (60, -3, 0.75)]
    beside, beyond = [(40, 5, 0.2), (41, 5, 0.2)], [(103, 1, 0.2), (103, -1, 0.2)]
    passage = narrowest_passage(EASTWARD, np.array(wide + narrow + beside + beyond), widest=15)
    assert passage.width == pytest.approx(4)
    assert EASTWARD[passage.row, 0] == pytest.approx(60, abs=0.25)
    np.testing.assert_allclose(passage.ends, [(60, 1.75), (60, -2.25)])

    assert narrowest_passage(EASTWARD, np.array(beside + beyond), widest=15) is None
    assert narrowest_passage(EASTWARD, np.empty((0, 3)), widest=15) is None


def test_soils_are_named_as_the_simulator_makes_them():
    for friction, name in [(MUD, "mud"), (LOOSE, "loose ground"), (FIRM, "firm ground")]:
        assert [list(SOILS)[index] for index in soil_index(friction * np.array([0.9, 1.1]))] == [name, name]
