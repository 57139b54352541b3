import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import beliefdrive as bd
from beliefdrive.systems.skid_steer import SkidSteer
from beliefdrive.systems.vehicle import RZR, read_vehicle

ROVER = bd.Vehicle(kind="skid_steer", mass=50.0, wheelbase=0.5, track=0.6)
IDEAL = {"droop": 0.0, "rolling_resistance": 0.0, "slope_gain": 1.0}
REST, NO_FORCES = (0,) * 6, np.zeros(5, np.float32)


def drive(rover, state, effort, ground=(0, 0), dt=0.05):
    return np.array(_drive(rover, *map(np.float32, (state, effort, ground)), dt))


@jax.jit
def _drive(rover, state, effort, ground, dt):
    def step(state, _):
        return (rover.step(state, effort, ground, NO_FORCES, dt),) * 2

    return jax.lax.scan(step, state, length=100)[1]


@pytest.mark.parametrize("dt", [0.02, 0.2])
@pytest.mark.parametrize("speed", [1.5, -0.5, 0.0])
def test_it_settles_on_the_commanded_speed_without_overshoot(speed, dt):
    vx = drive(SkidSteer(ROVER, **IDEAL), (0, 0, 0, 0.7, 0, 0), (speed, 0), dt=dt)[:, 3]
    assert vx[-1] == pytest.approx(speed, abs=1e-3)
    assert (np.sign(speed - 0.7) * np.diff(vx) > -1e-6).all()


def test_no_wheel_speed_gives_more_than_the_friction_allows():
    vx = drive(SkidSteer(ROVER, **IDEAL, friction=0.3), REST, (5, 0), dt=0.01)[:, 3]
    assert 0.95 * 0.3 * 9.81 < vx[-1] < 0.3 * 9.81


@pytest.mark.parametrize("dt", [0.02, 0.2])
def test_on_the_spot_it_turns_as_fast_as_coulomb_friction_lets_it(dt):
    # Rims at ±w. The moments balance where 0.3 (w − 0.3 r) = 0.25² r, so w = 0.5083 gives r = 1.
    states = drive(SkidSteer(ROVER, **IDEAL), REST, (0, 1), dt=dt)
    assert states[-1, 5] == pytest.approx(1, abs=1e-3)
    assert np.abs(states[:, :2]).max() < 1e-4


def test_it_holds_on_a_slope_and_slides_down_one_that_is_too_steep():
    rover = SkidSteer(ROVER, **IDEAL, friction=0.5)
    assert np.abs(drive(rover, REST, (0, 0), (0.2, 0.2))[-1, 3:]).max() < 0.01
    vy = drive(rover, REST, (0, 0), (0.7, 0), dt=0.01)[:, 4]
    assert 2 * (vy[-1] - vy[-51]) == pytest.approx(-9.81 * (math.sin(0.7) - 0.5 * math.cos(0.7)), rel=0.05)


@pytest.mark.parametrize(("speed", "turn"), [(0, 0), (0, 2), (0.3, 0), (3, 0), (-1, 0)])
def test_under_its_gains_no_deviation_grows(speed, turn):
    rover, effort = SkidSteer(ROVER), jnp.array([speed, turn], jnp.float32)
    state = jnp.array(drive(rover, REST, effort)[-1]).at[:3].set(0)
    a, b = jax.jacfwd(rover.step, (0, 1))(state, effort, jnp.zeros(2), NO_FORCES, 0.05)
    radius = np.abs(np.linalg.eigvals(a - b @ rover.gains(state))).max()
    # A rover that is not travelling cannot undo an error to the side.
    assert radius < (1 if speed else 1.001)


def test_a_rover_file_needs_three_numbers_and_can_reverse(tmp_path):
    path, text = tmp_path / "rover.toml", 'kind = "skid_steer"\nmass = 50\nwheelbase = 0.5\n'
    path.write_text(text + "track = 0.6")
    assert (read_vehicle(path).can_reverse, RZR.can_reverse) == (True, False)
    path.write_text(text + "track = 0.6\ncan_reverse = false")
    assert read_vehicle(path).can_reverse is False
    for wrong, message in (
        (text, "needs its track"),
        (text + "track = 0.6\nmax_steer = 0.4", "no steering"),
        (text.replace("skid_steer", "tank"), "kind"),
    ):
        path.write_text(wrong)
        with pytest.raises(bd.InputError, match=message):
            read_vehicle(path)


def test_a_rover_cannot_be_restated_as_a_car():
    with pytest.raises(bd.InputError, match="model of its own"):
        SkidSteer(ROVER).restated(bd.Vehicle(mass=50.0, wheelbase=0.5, track=0.6, max_steer=0.4))
