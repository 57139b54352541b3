import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import beliefdrive as bd

STATES = ("x", "y", "yaw", "vx", "vy", "yaw_rate")


def changed(log, time=None, rows=slice(None), without=(), **channels):
    kept = {
        name: values[rows] for name, values in {**log.channels, **channels}.items() if name not in without
    }
    return bd.Log(log.name, (log.time if time is None else time)[rows], kept)


@pytest.fixture(scope="module")
def prediction(rzr_model, rzr_log):
    return bd.predict(rzr_model, rzr_log, horizon=5.0, every=0.5)


def test_the_file_has_the_stated_arrays(prediction, rzr_log, tmp_path):
    prediction.save(tmp_path / "p.npz")
    saved = np.load(tmp_path / "p.npz")
    starts = np.arange(rzr_log.time[0] + 1, rzr_log.time[-1] - 5 + 1e-6, 0.5)
    np.testing.assert_allclose(saved["start"], starts)
    assert saved["offset"][-1] == 5.0
    assert saved["mean"].shape == (len(starts), 50, 3)
    assert (np.linalg.eigvalsh(saved["cov"]) > 0).all()
    assert np.abs(np.diff(saved["mean"][..., 2])).max() < 0.5


@settings(max_examples=5, deadline=None, derandomize=True)
@given(
    turn=st.floats(-7, 7), east=st.floats(2e5, 8e5), north=st.floats(1e6, 9e6), epoch=st.floats(1.6e9, 1.9e9)
)
def test_turning_and_moving_the_log_turns_and_moves_the_prediction(
    rzr_model, rzr_log, prediction, turn, east, north, epoch
):
    rotation = np.array([[np.cos(turn), -np.sin(turn), 0], [np.sin(turn), np.cos(turn), 0], [0, 0, 1]])
    shift = np.array([east, north, turn])
    x, y, yaw = (np.stack([rzr_log.channels[name] for name in STATES[:3]], axis=1) @ rotation.T + shift).T
    moved_log = changed(rzr_log, rzr_log.time + epoch, x=x, y=y, yaw=np.angle(np.exp(1j * yaw)))
    moved = bd.predict(rzr_model, moved_log, horizon=5.0, every=0.5)
    np.testing.assert_allclose(moved.start - epoch, prediction.start, atol=1e-6)
    difference = moved.mean - (prediction.mean @ rotation.T + shift)
    np.testing.assert_allclose(difference[..., :2], 0, atol=1e-3)
    np.testing.assert_allclose(np.angle(np.exp(1j * difference[..., 2])), 0, atol=1e-4)
    np.testing.assert_allclose(moved.cov, rotation @ prediction.cov @ rotation.T, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("every", [0.5, 0.333])
@pytest.mark.parametrize("junk", [1e3, np.nan])
def test_nothing_measured_after_a_start_is_read(rzr_model, rzr_log, every, junk):
    clean = bd.predict(rzr_model, rzr_log, every=every)
    later = rzr_log.time > clean.start[41] + 1e-9
    spoiled = {name: np.where(later, junk, rzr_log.channels[name]) for name in (*STATES, "steer_measured")}
    altered = bd.predict(rzr_model, changed(rzr_log, **spoiled), every=every)
    np.testing.assert_array_equal(altered.mean[:42], clean.mean[:42])
    np.testing.assert_array_equal(altered.cov[:42], clean.cov[:42])


def test_commands_and_slopes_after_a_start_are_read(rzr_model, rzr_log, prediction):
    index = np.linalg.norm(prediction.mean[:, -1, :2] - prediction.mean[:, 0, :2], axis=1).argmax()
    later = rzr_log.time > prediction.start[index]
    for name in ("steer", "pitch"):
        altered = bd.predict(rzr_model, changed(rzr_log, **{name: rzr_log.channels[name] - 0.2 * later}))
        assert np.linalg.norm(altered.mean[index, -1, :2] - prediction.mean[index, -1, :2]) > 2


def test_a_horizon_between_steps_ends_between_them(rzr_model, rzr_log, prediction):
    short = bd.predict(rzr_model, rzr_log, horizon=4.93)
    assert short.offset[-2:] == pytest.approx([4.9, 4.93])
    expected = 0.7 * prediction.mean[:, 48] + 0.3 * prediction.mean[:, 49]
    np.testing.assert_allclose(short.mean[: len(expected), -1], expected, atol=1e-4)


def test_no_window_crosses_a_gap(rzr_model, rzr_log, prediction):
    begin, end = rzr_log.time[0] + 20.1, rzr_log.time[0] + 23.1
    gappy = bd.predict(rzr_model, changed(rzr_log, rows=(rzr_log.time < begin) | (rzr_log.time > end)))
    np.testing.assert_allclose(
        gappy.start, prediction.start[(prediction.start + 5 < begin) | (prediction.start > end)]
    )


def test_a_lost_row_or_a_lower_rate_changes_little(rzr_model, rzr_log):
    whole = bd.evaluate(rzr_model, rzr_log)
    lossy = changed(
        rzr_log, vx=np.where(np.arange(len(rzr_log.time)) % 37 == 5, np.nan, rzr_log.channels["vx"])
    )
    for log in (lossy, changed(rzr_log, rows=slice(None, None, 2))):
        scores = bd.evaluate(rzr_model, log)
        assert abs(scores.windows - whole.windows) <= 2
        assert scores.error == pytest.approx(whole.error, rel=0.1)


@pytest.mark.parametrize("column", ["steer", "steer_measured"])
def test_either_steering_column_is_enough(rzr_model, rzr_log, column):
    assert (
        bd.evaluate(rzr_model, changed(rzr_log, without=[column])).error
        < 1.25 * bd.evaluate(rzr_model, rzr_log).error
    )


@pytest.mark.parametrize(
    "options", [{"horizon": 0}, {"horizon": np.nan}, {"horizon": 1e9}, {"every": 0}, {"every": 1e-9}]
)
def test_impossible_settings_are_refused(rzr_model, rzr_log, options):
    with pytest.raises(bd.InputError):
        bd.predict(rzr_model, rzr_log, **options)
