"""A planner in closed loop with the simulated vehicle, with every seam open to interference."""

import itertools
from types import SimpleNamespace

import numpy as np

import beliefdrive as bd
from beliefdrive.sim.course import Course
from beliefdrive.sim.ground import uniform_ground
from beliefdrive.sim.plant import TICK, Plant
from beliefdrive.sim.sensors import Sensors
from beliefdrive.sim.signals import PARKED, Controls, State
from beliefdrive.systems.vehicle import RZR

SAMPLES = 512
"""A quarter of the default, which keeps the tests short and only makes them harder to pass."""


def field(trees=(), size=(240, 120), resolution=0.5):
    """Level ground centred on (0, 0)."""
    columns, rows = (round(side / resolution) + 1 for side in size)
    return uniform_ground(np.zeros((rows, columns)), resolution, trees=trees)


def wall(start, end, radius=0.5):
    """A row of touching trunks."""
    count = int(np.hypot(*np.subtract(end, start)) / (1.6 * radius)) + 2
    return [(x, y, radius) for x, y in np.linspace(start, end, count)]


def map_of(ground, unknown=None):
    return Course.on(ground, "rig", [(0, 0), (1, 0)], unknown).terrain


def planner_for(model, terrain=None, goal=None, **settings):
    terrain = map_of(field()) if terrain is None else terrain
    planner = bd.Planner(model, terrain, bd.PlannerConfig(**{"samples": SAMPLES, **settings}))
    if goal is not None:
        planner.set_goal(goal)
    return planner


def seen(time=0.0, x=0.0, y=0.0, yaw=0.0, vx=0.0, vy=0.0, yaw_rate=0.0, **optional):
    return bd.Observation(time, x, y, yaw, vx, vy, yaw_rate, **optional)


class Rig:
    """By default the caller is a plain one: it holds one command a cycle, and reports no attitude."""

    def __init__(self, model, ground=None, start=(0, 0, 0), terrain=None, vehicle=RZR, **settings):
        ground = ground or field()
        self.plant = Plant(vehicle, ground, start)
        self.planner = planner_for(model, terrain or map_of(ground), **settings)
        self.sensors = Sensors(vehicle, TICK, np.random.default_rng(0))
        self.periods, self.delay, self.late = itertools.repeat(0.05), 0.0, False
        self.observe = lambda reading: bd.Observation(*reading[:7])
        self.sent, self.rows, self.statuses, self.plan = [], [], [], None
        self.reading = self.sensors.measure(self.plant.state())

    def cycle(self):
        plant = self.plant
        if self.late:
            self.reading = self.sensors.latest(plant.time) or self.reading
        self.plan = self.planner.step(self.observe(self.reading), now=plant.time)
        command = self.plan.command_at(plant.time)
        self.rows.append((*plant.state(), *command))
        self.statuses.append(self.plan.status)
        for _ in range(round(next(self.periods) / TICK)):
            self.sent.append(Controls(*command))
            waited = round(self.delay / TICK)
            plant.advance(self.sent[-1 - waited] if len(self.sent) > waited else PARKED)
            measured = self.sensors.measure(plant.state())
            self.reading = self.reading if self.late else measured

    def run(self, seconds, until=lambda rig: rig.plan.status == "arrived"):
        """Drive until the condition holds or the time is up. Returns the trace of the whole drive so far."""
        end = self.plant.time + seconds
        while self.plant.time < end:
            self.cycle()
            assert not self.plant.collided, f"collided at {self.plant.state()}"
            assert not self.plant.rolled_over
            if until and until(self):
                break
        names = (*State._fields, *Controls._fields)
        trace = dict(zip(names, np.array(self.rows).T, strict=True))
        return SimpleNamespace(**trace, status=self.plan.status, end=self.plant.state())


def parked_and_blocked(rig):
    return rig.statuses[-20:] == ["blocked"] * 20 and abs(rig.plant.state().vx) < 0.05


def miss(trace, point):
    """How near the drive came to `point`, and when."""
    distance = np.hypot(trace.x - point[0], trace.y - point[1])
    return distance.min(), trace.time[distance.argmin()]


def assert_arrived(trace, goal, within=1.0):
    assert trace.status == "arrived", trace.end
    assert np.hypot(trace.end.x - goal[0], trace.end.y - goal[1]) < within
