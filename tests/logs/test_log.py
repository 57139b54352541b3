import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefdrive.errors import InputError
from beliefdrive.logs import Log, read_log, write_log


def test_arrays_are_copied_as_float64_with_nan_for_what_is_unknown():
    speed = np.array([1.0, np.inf, 3.0])
    log = Log("drive", [10, 11, 13], {"vx": speed, "gear": np.ma.array([1, 2, 3], mask=[0, 0, 1])})
    speed[0] = 99
    np.testing.assert_array_equal(log.channels["vx"], [1, np.nan, 3])
    np.testing.assert_array_equal(log.channels["gear"], [1, 2, np.nan])
    assert log.time.dtype == np.float64
    assert log.duration == 3


@pytest.mark.parametrize(
    ("time", "channels", "message"),
    [
        ([], {}, "no rows"),
        ([0, np.nan], {}, r"time\[1\] is not a finite"),
        ([0, 1, 1], {}, r"time\[2\] is 1.0, after 1.0"),
        ([0, 1], {"x": [1]}, "'x' has 1 values for 2 times"),
        ([0, 1], {"x": ["a", "b"]}, "'x' must hold one number a row"),
        ([0, 1], {"x": [[1], [2]]}, "'x' must hold one number a row"),
        ([0, 1], {"x": [[1], [2, 3]]}, "'x' must hold one number a row"),
        ([0, 1], {"x": [1, 2], "X": [1, 2]}, "'X' is used twice"),
        ([0, 1], {"time": [1, 2]}, "'time' is used twice"),
    ],
)
def test_bad_arrays_are_refused(time, channels, message):
    with pytest.raises(InputError, match=f"drive.*{message}"):
        Log("drive", time, channels)


def test_require_names_the_file_what_it_lacks_and_what_it_has():
    log = Log("drive.csv", [0, 1], {"Fx": [1, 2], "brake": [np.nan, np.nan]})
    log.require("time", "fx", "Fx")
    with pytest.raises(InputError, match=r"drive.csv lacks the columns 'y', 'yaw'. It has: time, Fx, brake"):
        log.require("Fx", "y", "yaw")
    with pytest.raises(InputError, match="'brake' is empty"):
        log.require("brake")


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(values=st.lists(st.floats(allow_infinity=False), min_size=1, max_size=20))
def test_a_written_log_reads_back_bit_for_bit(tmp_path_factory, values):
    steps = np.arange(len(values))
    log = Log(
        "drive", 1_692_117_187.463807 + steps / 300, {"y": 5_146_069.123456789 + steps / 7, "v": values}
    )
    path = tmp_path_factory.mktemp("written") / "log.csv"
    write_log(log, path)

    independent = np.genfromtxt(path, delimiter=",", names=True, ndmin=1)
    again = read_log(path)
    for name, expected in {"time": log.time, **log.channels}.items():
        np.testing.assert_array_equal(independent[name], expected)
        np.testing.assert_array_equal({"time": again.time, **again.channels}[name], expected)
