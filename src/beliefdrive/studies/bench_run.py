"""One planner that is timed on a drive among trees, and what its process can say of itself."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from beliefdrive.belief.model import BeliefModel
from beliefdrive.kernel.gpu_averaging import GpuAverager
from beliefdrive.kernel.screening import Screened, Unscreened
from beliefdrive.planning import Observation, Plan, Planner, PlannerConfig
from beliefdrive.planning.rollout import Search
from beliefdrive.systems.vehicle import GRAVITY
from beliefdrive.terrain import Terrain

_PERIOD = 0.05
_CELLS = 600


class Circling:
    """A vehicle that circles among trees on hills, whatever is planned: every engine sees the same."""

    def __init__(self, model: BeliefModel, config: PlannerConfig) -> None:
        self._wheelbase = size = model.system.vehicle.wheelbase  # type: ignore[attr-defined]
        self._planner = Planner(model, _woodland(size, np.random.default_rng(config.seed)), config)
        self._planner.set_goal((40 * size, 30 * size))
        self._cycle = 0

    def step(self) -> Plan:
        now, self._cycle = self._cycle * _PERIOD, self._cycle + 1
        speed, radius = 1.5 * np.sqrt(GRAVITY * self._wheelbase), 10 * self._wheelbase
        angle = speed * now / radius
        place = radius * np.sin(angle), -radius * np.cos(angle)
        return self._planner.step(Observation(now, *place, angle, speed, 0.0, speed / radius))


class Rollouts(NamedTuple):
    """One call that draws the samples' noise and rolls them out. On a GPU it also averages them."""

    seconds: float
    search: Search
    result: Any


@contextlib.contextmanager
def watching_rollouts() -> Iterator[list[Rollouts]]:
    """The calls that planners make meanwhile."""
    calls: list[Rollouts] = []

    def watched(run: Any) -> Any:
        def call(scorer: Any, search: Search) -> Any:
            began, result = time.perf_counter(), run(scorer, search)
            calls.append(Rollouts(time.perf_counter() - began, search, result))
            return result

        return call

    with contextlib.ExitStack() as patches:
        for scorer in (Screened, Unscreened, GpuAverager):
            patches.enter_context(mock.patch.object(scorer, "__call__", watched(scorer.__call__)))
        yield calls


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """Linux only. Every thread is held there, since XLA has its own."""

    def hold(cores: set[int]) -> None:
        for thread in Path("/proc/self/task").iterdir():
            with contextlib.suppress(ProcessLookupError):  # it has ended meanwhile
                os.sched_setaffinity(int(thread.name), cores)

    allowed = os.sched_getaffinity(0)
    hold({min(allowed)})
    try:
        yield
    finally:
        hold(allowed)


def peak_megabytes() -> float:
    """Linux only. `getrusage` would count the memory of the process that started this one."""
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def _woodland(wheelbase: float, rng: np.random.Generator) -> Terrain:
    """A hundred wheelbases square, with a ring kept clear for the vehicle."""
    cell = 100 * wheelbase / _CELLS
    y, x = cell * (np.indices((_CELLS, _CELLS)) - _CELLS / 2)
    hills = 0.5 * wheelbase * np.sin(x / (6 * wheelbase)) * np.cos(y / (8 * wheelbase))
    trees = (rng.random(x.shape) < 0.001) & (np.abs(np.hypot(x, y) - 10 * wheelbase) > 1.5 * wheelbase)
    return Terrain(hills, cell, (x[0, 0], y[0, 0]), obstacles=trees)
