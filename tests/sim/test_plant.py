import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace as altered
from scipy import signal
from sim.proving_ground import MODEL_CAR, TRUCK, G, ditch, flat, hold, park, real_course, slope

from beliefdrive.sim.courses import load_course
from beliefdrive.sim.ground import FIRM, LOOSE, MUD
from beliefdrive.sim.signals import Controls
from beliefdrive.systems.vehicle import RZR

every_size = pytest.mark.parametrize("vehicle", [RZR, MODEL_CAR, TRUCK], ids=["rzr", "model", "truck"])


@every_size
def test_mass_and_centre_of_gravity_are_the_vehicles(vehicle):
    plant = park(vehicle=vehicle)
    centre, rear_hub = plant.data.body("body").subtree_com, plant.data.body("wheel2").xpos
    assert plant.model.body("body").subtreemass[0] == pytest.approx(vehicle.mass)
    assert centre[2] == pytest.approx(vehicle.dimensions.cg_height, rel=1e-3)
    assert centre[0] - rear_hub[0] == pytest.approx(vehicle.cg_to_rear_axle or vehicle.wheelbase / 2)
    assert np.abs(plant.state()).max() < 1e-6


def test_sag_under_load_is_that_of_springs_and_tyres_in_series():
    plant = park()
    plant.data.qfrc_applied[2] = -3000.0
    hold(plant, 4)
    assert RZR.cg_height - plant.data.qpos[2] == pytest.approx(3000 / 4 * (1 / 14e3 + 1 / 160e3), rel=0.02)


@every_size
def test_acceleration_top_speed_and_braking(vehicle):
    froude = math.sqrt(vehicle.wheelbase / RZR.wheelbase)
    plant = park(vehicle=vehicle, start=(-400.0, 0.0, 0.0))
    run = hold(plant, 20 * froude, throttle=1)
    assert 3.8 < np.gradient(run.vx, run.time).max() < 4.15
    assert run.vx[-1] == pytest.approx(20 * froude, rel=0.03)
    stop = hold(plant, 6 * froude, brake=1)
    steady = (stop.vx > 2 * froude) & (stop.vx < 8 * froude)
    assert np.gradient(stop.vx, stop.time)[steady].mean() == pytest.approx(-6.4, rel=0.03)
    # The body rocks back on its springs, and no more.
    assert stop.x.max() - stop.x[-1] < 0.04 * vehicle.wheelbase
    assert abs(stop.vx[-1]) < 0.01


def test_pedals_act_late_and_gradually():
    plant = park()
    hold(plant, 6, speed=10)
    hold(plant, 2)
    stop = hold(plant, 1, brake=1)
    deceleration = -np.diff(stop.vx) / 0.01
    assert deceleration[2] == pytest.approx(deceleration[0], abs=0.01)
    assert 1.5 < deceleration[15] < 4 < 6 < deceleration[60]

    plant = park()
    hold(plant, 1)
    acceleration = np.diff(hold(plant, 1, throttle=1).vx) / 0.01
    assert acceleration[24] == pytest.approx(4.1 * (1 - math.exp(-1)), abs=0.4)


@pytest.mark.parametrize(("friction", "rolling"), [(FIRM, 0.03), (MUD, 0.09)])
def test_coasting_loses_speed_to_rolling_resistance_and_drag(friction, rolling):
    plant = park(flat(friction))
    hold(plant, 8, speed=10)
    hold(plant, 2)
    run = hold(plant, 1)
    force = rolling * RZR.mass * G + 1.1 * run.vx.mean() ** 2
    assert run.vx[0] - run.vx[-1] == pytest.approx(force / (RZR.mass + 80), rel=0.03)


def test_reverses_only_if_it_can():
    assert abs(hold(park(), 3, throttle=-1).x[-1]) < 1e-6
    run = hold(park(vehicle=altered(RZR, can_reverse=True)), 3, throttle=-1, steer=0.5)
    assert run.vx[-1] < -4
    assert run.yaw_rate[-1] < -0.2


def test_brake_holds_on_a_hill_and_without_it_the_vehicle_rolls_back():
    plant = park(slope(25), start=(0.0, 0.0, math.pi / 2))
    assert np.ptp(hold(plant, 10, brake=1).y) < 0.002
    hold(plant, 1)
    run = hold(plant, 1)
    downhill = G * (math.sin(math.radians(25)) - 0.03 * math.cos(math.radians(25)))
    assert run.vx[0] - run.vx[-1] == pytest.approx(downhill * RZR.mass / (RZR.mass + 80), rel=0.03)


@every_size
def test_turning_circle_is_the_bicycles(vehicle):
    plant = park(vehicle=altered(vehicle, base_to_rear_axle=0.0))
    run = hold(plant, 6, steer=1, speed=0.6 * math.sqrt(vehicle.wheelbase))
    radius = vehicle.wheelbase / math.tan(vehicle.max_steer)
    assert run.vx[-1] / run.yaw_rate[-1] == pytest.approx(radius, rel=0.04)
    assert abs(run.vy[-1]) < 0.02 * run.vx[-1]


def test_steering_is_a_delayed_second_order_system():
    run = hold(park(), 2, steer=0.8)
    _, response = signal.step(([5.5**2], [1, 2 * 0.79 * 5.5, 5.5**2]), T=run.time)
    assert not run.steer_measured[:4].any()
    np.testing.assert_allclose(run.steer_measured[3:], 0.8 * response[:-3], atol=0.012)


def test_steering_lag_of_the_vehicle_file_is_kept():
    run = hold(park(vehicle=altered(RZR, steer_lag=0.15)), 2, steer=0.5)
    assert np.trapezoid(1 - run.steer_measured / 0.5, run.time) == pytest.approx(0.15, abs=0.01)


@every_size
def test_cornering_leans_the_body_outward_and_slips_the_tyres(vehicle):
    plant = park(vehicle=altered(vehicle, base_to_rear_axle=0.0))
    speed = 7 * math.sqrt(vehicle.wheelbase)
    run = hold(plant, speed, steer=0.12 / vehicle.max_steer, speed=speed)
    lateral_g = run.vx[-1] * run.yaw_rate[-1] / G
    assert 0.35 < lateral_g < 0.65
    assert 5 < math.degrees(run.roll[-1]) / lateral_g < 7
    assert 2 < math.degrees(-run.vy[-1] / run.vx[-1]) < 6


@pytest.mark.parametrize("friction", [FIRM, LOOSE, MUD])
def test_grip_is_limited_by_friction(friction):
    plant = park(flat(friction))
    hold(plant, 10, speed=12)
    run = hold(plant, 3, throttle=0.2, steer=0.8)
    acceleration = np.hypot(np.diff(run.x, 2), np.diff(run.y, 2))[100:] / 0.01**2
    assert 0.85 * friction * G < acceleration.mean() < 1.03 * friction * G
    assert not plant.rolled_over


def test_full_throttle_in_a_muddy_turn_swings_the_tail_out():
    slips = []
    for friction in (FIRM, MUD):
        plant = park(flat(friction))
        hold(plant, 6, steer=0.4, speed=6)
        run = hold(plant, 2.5, throttle=0.8, steer=0.4)
        slips.append(np.degrees(np.arctan2(-run.vy, run.vx)).max())
    assert slips[0] < 4 < 8 < slips[1]


def test_each_wheel_feels_its_own_ground():
    ground = slope(0)
    ground.friction[101:, 280:] = MUD  # left of the x axis, from x = 40 on
    plant = park(ground, start=(-20.0, 0.25, 0.0))
    while plant.state().x < 45:
        hold(plant, 0.1, speed=10)
    assert hold(plant, 1, brake=1).yaw[-1] < -0.05


def test_attitude_follows_rep_103():
    uphill = park(slope(10), start=(0.0, 0.0, math.pi / 2)).state()
    left_side_high = park(slope(10)).state()
    assert -11.5 < math.degrees(uphill.pitch) < -10
    assert 10 < math.degrees(left_side_high.roll) < 11.5
    assert abs(uphill.roll) + abs(left_side_high.pitch) < 0.003


@settings(max_examples=8, deadline=None, derandomize=True)
@given(base=st.floats(-1, 4), yaw=st.floats(-3, 3), steer=st.floats(-1, 1))
def test_velocities_are_those_of_the_logged_point(base, yaw, steer):
    plant = park(vehicle=altered(RZR, base_to_rear_axle=base), start=(3.0, -2.0, yaw))
    assert plant.state()[1:4] == pytest.approx((3, -2, yaw), abs=1e-6)
    run = hold(plant, 8, steer=steer, speed=6)
    velocity = np.gradient(run.x + 1j * run.y, run.time) * np.exp(-1j * run.yaw)
    np.testing.assert_allclose(velocity[1:-1], (run.vx + 1j * run.vy)[1:-1], atol=0.03)
    np.testing.assert_allclose(np.gradient(run.yaw, run.time), run.yaw_rate, atol=0.01)


def test_side_slope_slides_at_the_friction_angle():
    assert np.ptp(hold(park(slope(34)), 2, brake=1).y) < 0.01
    assert np.ptp(hold(park(slope(41)), 2, brake=1).y) > 1


@pytest.mark.parametrize("cg_height", [0.65, 1.0])
def test_side_slope_tips_a_little_short_of_the_rigid_bodys_angle(cg_height):
    vehicle = altered(RZR, friction=1.6, cg_height=cg_height)
    rigid = math.degrees(math.atan(RZR.track / 2 / cg_height))
    assert not park(slope(0.72 * rigid), vehicle).rolled_over
    assert park(slope(rigid), vehicle).rolled_over


@pytest.mark.parametrize(("yaw", "speed", "rolls"), [(0.3, 8, True), (math.pi / 2, 3, False)])
def test_ditch_rolls_a_vehicle_that_takes_it_fast_and_askew(yaw, speed, rolls):
    plant = park(ditch(), start=(-20 * math.cos(yaw), -20 * math.sin(yaw), yaw))
    hold(plant, 10, speed=speed)
    assert plant.rolled_over == rolls
    assert not plant.collided


def test_overturned_body_rests_on_the_ground():
    ground = replace(slope(10), origin=(5e5, 4e6))
    plant = park(ground, start=(5e5 + 30, 4e6 + 80, 0.0))
    plant.data.qpos[2:7] = plant.data.qpos[2] + 1.0, 0, 1, 0, 0
    hold(plant, 3)
    state = plant.state()
    assert plant.rolled_over
    assert plant.data.qpos[2] - ground.surface(state.x, state.y)[0] == pytest.approx(1.04, abs=0.08)


def test_cell_edges_do_not_shake_the_vehicle():
    plant = park(slope(6), start=(-90.0, 40.0, -0.4))
    hold(plant, 8, speed=12)
    run = hold(plant, 3, speed=12)
    for channel in (run.vx, run.vy, run.roll, run.pitch):
        assert np.abs(np.diff(channel, 2)).max() < 1e-5


def test_lidar_fields_at_12_metres_a_second_give_no_kicks():
    course = load_course(real_course("short_run.toml"))
    plant = park(replace(course.ground, trees=np.empty((0, 3))), start=course.start)
    run = hold(plant, 17, speed=12)
    assert abs(run.vx[500:] - 12).max() < 0.5
    assert max(np.abs(np.diff(run.vx)).max(), np.abs(np.diff(run.vy)).max()) / 0.01 < G
    assert not plant.rolled_over


@pytest.mark.parametrize(("clearance", "hits"), [(0.03, False), (-0.03, True)])
def test_collides_with_the_one_tree_in_thousands_that_it_touches(clearance, hits):
    forest = np.random.default_rng(0).uniform((-50, -30, 0.1), (300, 30, 0.6), (5000, 3))
    trees = np.vstack([forest[np.abs(forest[:, 1]) > 1.5], [(150, RZR.width / 2 + 0.15 + clearance, 0.15)]])
    plant = park(flat(trees=trees))
    while not plant.collided and plant.state().x < 170:
        plant.advance(Controls(throttle=1))
    assert plant.collided == hits
    if hits:
        assert plant.state().x + RZR.length / 2 == pytest.approx(150, abs=0.4)


def test_utm_coordinates_change_nothing():
    near = slope(8)
    far = replace(near, origin=(near.origin[0] + 5e5, near.origin[1] + 5e6), elevation=near.elevation + 2000)
    here = hold(park(near), 6, throttle=0.6, steer=0.5)
    there = hold(park(far, start=(5e5, 5e6, 0.0)), 6, throttle=0.6, steer=0.5)
    np.testing.assert_allclose([there.x - 5e5, there.y - 5e6], [here.x, here.y], atol=1e-5)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.floats(0, 2), st.sampled_from([0, 0, 0.5]), st.floats(-2, 2)), min_size=5, max_size=8
    )
)
def test_mirrored_steering_gives_the_mirrored_drive(commands):
    left, right = park(flat(LOOSE)), park(flat(LOOSE))
    for throttle, brake, steer in commands:
        left.advance(Controls(throttle, brake, steer), 1.0)
        right.advance(Controls(throttle, brake, -steer), 1.0)
        assert abs(left.state().steer_measured) <= 1
    mirror = np.array([1, 1, -1, -1, 1, -1, -1, -1, 1, -1])
    np.testing.assert_allclose(mirror * right.state(), left.state(), atol=1e-5)


def test_a_nan_command_is_refused():
    with pytest.raises(ValueError, match="steer=nan"):
        park().advance(Controls(steer=math.nan))
