import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import beliefdrive as bd
from beliefdrive.systems.car import Car
from beliefdrive.systems.parameters import free_vector, with_free_vector
from beliefdrive.systems.vehicle import GRAVITY, RZR, read_vehicle

TINY = bd.Vehicle(mass=1.6, wheelbase=0.18, max_steer=0.4)
LOSSLESS = {
    "rolling_resistance": 0.0,
    "drag": (0.0, 0.0),
    "scrub": 0.0,
    "slope_gain": 1.0,
    "base_position": 0.0,
}


def drive(car, state, effort, ground=(0, 0), steps=50, dt=0.1):
    return np.array(_drive(car, *map(np.float32, (state, effort, ground)), steps, dt))


@jax.jit(static_argnames=("steps", "dt"))
def _drive(car, state, effort, ground, steps, dt):
    def step(state, _):
        following = car.step(state, effort, ground, jnp.zeros(4), dt)
        return following, following

    return jax.lax.scan(step, state, length=steps)[1]


@pytest.mark.parametrize("vehicle", [RZR, TINY])
@pytest.mark.parametrize("direction", [1, -1])
def test_slowly_it_is_the_kinematic_bicycle(vehicle, direction):
    car = Car(vehicle, **LOSSLESS)
    *_, vx, vy, yaw_rate = drive(
        car, [0, 0, 0, direction * 0.1 * car.speed_scale, 0, 0], [0, 0, 0.3], steps=10, dt=car.default_dt
    )[-1]
    assert yaw_rate / vx == pytest.approx(np.tan(0.3) / vehicle.wheelbase, rel=0.01)
    assert abs(vy) < 0.002 * abs(vx)


def test_at_speed_it_understeers_as_the_linear_theory_says():
    car = Car(RZR, **LOSSLESS, peak_slip=(0.12, 0.06), rear_grip_ratio=1.0, friction=0.8)
    *_, vx, _, yaw_rate = drive(car, [0, 0, 0, 15, 0, 0], [0, 0, 0.005])[-1]
    gradient = (0.12 - 0.06) / (0.8 * GRAVITY)
    assert yaw_rate == pytest.approx(vx * 0.005 / (RZR.wheelbase + gradient * vx**2), rel=0.01)


def test_cornering_never_passes_the_friction():
    states = np.array(
        drive(Car(RZR, **LOSSLESS, friction=0.3, rear_grip_ratio=1.0), [0, 0, 0, 14, 0, 0], [0, 0, 0.37])
    )
    acceleration = np.linalg.norm(np.diff(states[:, :2], 2, axis=0), axis=1) / 0.1**2
    assert 0.6 * 0.3 * GRAVITY < acceleration.max() < 1.15 * 0.3 * GRAVITY


def test_it_rolls_down_a_slope_when_the_nose_is_down():
    states = drive(Car(RZR, **LOSSLESS), np.zeros(6), [0, 0, 0], [0, 0.2], steps=20)
    assert states[-1, 3] == pytest.approx(2 * GRAVITY * np.sin(0.2), rel=1e-4)
    assert states[-1, 0] == pytest.approx(2 * GRAVITY * np.sin(0.2) * np.cos(0.2), rel=1e-4)


def test_it_drifts_toward_its_lower_side():
    assert drive(Car(RZR, **LOSSLESS), [0, 0, 0, 8, 0, 0], [0, 0, 0], [0.2, 0], steps=5)[-1, 4] < -0.05


@pytest.mark.parametrize("speed", [9.0, 0.05, -3.0])
@pytest.mark.parametrize("ground", [(0, 0), (0.15, 0.25), (-0.15, -0.25)])
def test_brakes_stop_it_hold_it_and_never_reverse_it(speed, ground):
    states = np.array(drive(Car(RZR), [0, 0, 0, speed, 0, 0], [0, 1, 0.2], ground, steps=80))
    assert (np.sign(speed) * states[:, 3] >= 0).all()
    assert states[-1, 3] == 0
    assert np.linalg.norm(states[-1, :2] - states[-20, :2]) < 0.02


@settings(max_examples=30, deadline=None, derandomize=True)
@given(vx=st.floats(-5, 25), vy=st.floats(-4, 4), yaw_rate=st.floats(-1.5, 1.5), steer=st.floats(-0.37, 0.37))
def test_coasting_never_gains_energy_and_mirrors(vx, vy, yaw_rate, steer):
    car, mirror = Car(RZR, base_position=0.5), np.array([1, -1, -1, 1, -1, -1])
    start = np.array([0, 0, 0, vx, vy, yaw_rate])
    states = np.vstack([start, drive(car, start, [0.0, 0.0, steer])])
    energy = states[:, 3:] ** 2 @ [1, 1, (0.48 * RZR.wheelbase) ** 2]
    assert energy.max() <= 1.02 * energy[0] + 1e-6
    np.testing.assert_allclose(drive(car, start * mirror, [0.0, 0.0, -steer]), states[1:] * mirror, atol=1e-3)


@pytest.mark.parametrize("vx", [0.0, 1e-4, -0.3, 0.3])
def test_its_linearisation_is_finite_and_stable_near_rest(vx):
    for car in (Car(RZR), Car(TINY)):
        jacobian = jax.jacfwd(car.step)(
            jnp.array([0, 0, 0, vx, 0, 0.0]),
            jnp.array([0.2, 0, 0.2]),
            jnp.zeros(2),
            jnp.zeros(4),
            car.default_dt,
        )
        assert np.abs(np.linalg.eigvals(jacobian[3:, 3:])).max() <= 1.001


def test_a_lateral_force_at_the_front_turns_with_the_steering():
    def push(steer):
        state, effort = jnp.array([0, 0, 0, 20, 0, 0.0]), jnp.array([0, 0, steer])
        step = Car(RZR, base_position=0.5).step
        return np.array(jax.jacfwd(step, 3)(state, effort, jnp.zeros(2), jnp.zeros(4), 0.01))[3:5, 1]

    assert push(0.0)[0] == pytest.approx(0, abs=1e-4)
    assert push(0.3)[0] / push(0.3)[1] == pytest.approx(-np.tan(0.3), rel=0.05)


def test_any_free_vector_gives_parameters_within_bounds_and_stated_ones_stay():
    car = Car.for_logs(RZR, [{"steer": np.zeros(2), "brake": np.ones(2)}])
    vector = free_vector(car, car.fixed)
    assert with_free_vector(car, jnp.array(vector), car.fixed).drive == pytest.approx(car.drive, rel=1e-5)
    for extreme, friction in ((-50.0, 0.15), (50.0, 3.0)):
        changed = with_free_vector(car, jnp.full(len(vector), extreme), car.fixed)
        assert changed.friction == pytest.approx(friction, rel=1e-5)
        assert changed.cg_position == pytest.approx(RZR.cg_to_rear_axle / RZR.wheelbase)


def test_measured_steering_takes_commands_only_with_a_stated_lag():
    logs = [{"steer_measured": np.zeros(2)}]
    with pytest.raises(bd.InputError, match="steer_lag"):
        Car.for_logs(TINY, logs).reading(["steer"])
    measured = Car.for_logs(bd.Vehicle(mass=1.6, wheelbase=0.18, max_steer=0.4, steer_lag=0.3), logs)
    commanded = measured.reading(["steer"])
    assert (measured.columns[2], commanded.columns[2]) == ("steer_measured", "steer")
    added = commanded.steer_lag + commanded.steer_delay - measured.steer_lag - measured.steer_delay
    assert added == pytest.approx(0.3, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mass = 1\nwheelbase = 1\nmax_steer = 0.4\nweelbase = 2", "unknown key 'weelbase'"),
        ("mass = 1\nwheelbase = 1", "max_steer"),
        ("mass = 1\nwheelbase = 1\nmax_steer = 30", "radians"),
        ("mass = 1\nwheelbase = 2981\nmax_steer = 0.4", "wheelbase"),
        ("mass = nan\nwheelbase = 1\nmax_steer = 0.4", "mass"),
    ],
)
def test_a_wrong_vehicle_file_names_the_cause(tmp_path, text, message):
    (tmp_path / "car.toml").write_text(text)
    with pytest.raises(bd.InputError, match=message):
        read_vehicle(tmp_path / "car.toml")
