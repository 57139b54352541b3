import os
from pathlib import Path

import numpy as np
import pytest

from beliefdrive.errors import InputError
from beliefdrive.logs import read_log


@pytest.fixture
def read(tmp_path):
    def read(channels, log=tmp_path / "log.csv"):
        (tmp_path / "log.csv").write_text("Stamp (ms),x,steer,gear\n2000,1,90,D\n2500,2,-45,R\n")
        (tmp_path / "map.toml").write_text("[channels]\n" + channels)
        return read_log(log, tmp_path / "map.toml")

    return read


TIME = 'time = { column = "stamp (MS)", scale = 0.001, offset = -2 }\n'


def test_mapped_columns_are_scaled_and_the_others_keep_their_names(read):
    log = read(TIME + 'steer_measured = { column = "steer", scale = -0.01 }')
    np.testing.assert_allclose(log.time, [0, 0.5])
    # The source must not also pass for a command, unscaled, under its old name.
    assert {name: list(values) for name, values in log.channels.items()} == {
        "steer_measured": [-0.9, 0.45],
        "x": [1, 2],
    }


def test_two_columns_can_swap_names(read):
    log = read(TIME + 'x = "steer"\nsteer = "x"')
    assert (list(log.channels["x"]), list(log.channels["steer"])) == ([90, -45], [1, 2])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('y = "north"', r"log.csv lacks the column 'north'. It has: stamp \(ms\), x, steer"),
        ('y = "gear"', "log.csv, line 2: 'gear' holds 'D'"),
        ('y = { column = "x", scal = 2 }', "map.toml, channel 'y'.*`scal`.*column, scale, offset"),
        ("y = { scale = 2 }", "map.toml, channel 'y'.*`column`"),
        ('y = { column = "x", scale = 0 }', "scale not 0"),
        ('y = { column = "x", offset = nan }', "must be finite"),
        ('Time = "x"', "'Time' twice"),
        ("[topics]", "unknown key 'topics'"),
    ],
)
def test_mistakes_are_named(read, line, message):
    with pytest.raises(InputError, match=message):
        read(TIME + line)


@pytest.mark.skipif(
    "BELIEFDRIVE_DATA" not in os.environ, reason="BELIEFDRIVE_DATA does not name the real data"
)
def test_a_real_export_agrees_with_its_converted_counterpart(read):
    data = Path(os.environ["BELIEFDRIVE_DATA"])
    channels = """
        time = "time(s)"
        x = "x(m)"
        vx = "vx(m/s)"
        yaw_rate = "omega(rad/s)"
        throttle = { column = "throttle_ped_cmd(%)", scale = 0.01 }
        brake = { column = "brake_ped_cmd(kPa)", scale = 0.000362595 }
    """
    log = read(channels, data / "raw/indy.csv")
    truth = np.genfromtxt(data / "logs/indy/train.csv", delimiter=",", names=True)[: log.time.size]
    assert log.duration == pytest.approx(120, abs=0.1)
    for name in ("x", "vx", "yaw_rate", "throttle", "brake"):
        np.testing.assert_allclose(log.channels[name], truth[name], atol=1e-3)
