"""Simple grounds, vehicles and drives for the simulator's tests."""

import math
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from beliefdrive.sim.ground import FIRM, uniform_ground
from beliefdrive.sim.plant import Plant
from beliefdrive.sim.signals import Controls, State
from beliefdrive.systems.vehicle import RZR, Vehicle, read_vehicle

G = 9.81
MODEL_CAR = Vehicle(mass=3.5, wheelbase=0.3, max_steer=0.4)
TRUCK = Vehicle(mass=9000.0, wheelbase=4.2, max_steer=0.6, cg_to_rear_axle=1.6)
ROVER = read_vehicle(Path(__file__).parents[2] / "examples" / "rover.toml")


def flat(friction=FIRM, trees=()):
    return uniform_ground(np.zeros((101, 101)), 10.0, friction, trees)


def profile(height_along_y, friction=FIRM):
    """200 m by 100 m of ground whose height depends on y alone."""
    y = np.linspace(-50, 50, 201)
    return uniform_ground(np.tile(height_along_y(y)[:, None], 401), 0.5, friction)


def slope(degrees, friction=FIRM):
    """A plane that rises with y."""
    return profile(lambda y: y * math.tan(math.radians(degrees)), friction)


def ditch():
    """1.5 m deep and 5 m wide, along the x axis."""
    return profile(lambda y: -1.5 * np.cos(np.pi * (y / 5).clip(-0.5, 0.5)) ** 2)


def park(ground=None, vehicle=RZR, start=(0.0, 0.0, 0.0)):
    return Plant(vehicle, ground or flat(), start)


def hold(plant, seconds, throttle=0.0, brake=0.0, steer=0.0, speed=None):
    """Hold the controls, or the speed and the steering. Returns each channel's trace at 100 Hz."""
    states = [plant.state()]
    for _ in range(round(100 * seconds)):
        if speed is not None:
            throttle = 0.2 + speed - states[-1].vx
        plant.advance(Controls(throttle, brake, steer))
        states.append(plant.state())
    return SimpleNamespace(**dict(zip(State._fields, np.array(states).T, strict=True)))


def real_course(name):
    if "BELIEFDRIVE_DATA" not in os.environ:
        pytest.skip("BELIEFDRIVE_DATA does not name the real data")
    return Path(os.environ["BELIEFDRIVE_DATA"]) / "terrain" / name
