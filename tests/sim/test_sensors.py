import numpy as np
import pytest

from beliefdrive.sim.sensors import Sensors
from beliefdrive.sim.signals import State
from beliefdrive.systems.vehicle import RZR


def truth(tick):
    return State(tick / 100, 564_000 + tick / 10, *range(8))


def test_readings_are_unbiased_with_the_errors_of_a_good_gnss_ins():
    sensors = Sensors(RZR, 0.01, np.random.default_rng(0))
    errors = State(*np.array([np.subtract(sensors.measure(truth(i)), truth(i)) for i in range(20_000)]).T)
    assert not errors.time.any()
    for channel, size in {"x": 0.02, "y": 0.02, "yaw": 0.002, "vx": 0.022, "yaw_rate": 0.005}.items():
        assert getattr(errors, channel).std() == pytest.approx(size, rel=0.25)
        assert abs(getattr(errors, channel).mean()) < 0.4 * size
    assert np.corrcoef(errors.x[50:], errors.x[:-50])[0, 1] > 0.5


def test_readings_arrive_late_and_keep_their_time_of_measurement():
    sensors = Sensors(RZR, 0.01, np.random.default_rng(0))
    ages = set()
    for tick in range(2000):
        sensors.measure(truth(tick))
        if tick % 5 == 0 and (reading := sensors.latest(tick / 100)):
            ages.add(round(10 * tick - 1000 * reading.time))
            assert reading.x == pytest.approx(564_000 + 10 * reading.time, abs=0.1)
    assert ages == {40, 50, 60}
