"""Timing the whole planning step, from observation to plan, on each engine."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from beliefdrive.belief.model import BeliefModel
from beliefdrive.errors import InputError
from beliefdrive.kernel import ENGINES
from beliefdrive.kernel.pool import available_cores
from beliefdrive.planning import Observation, Planner, PlannerConfig
from beliefdrive.progress import Progress, silent
from beliefdrive.systems.vehicle import GRAVITY
from beliefdrive.terrain import Terrain

_WARM_UP = 5
_ROUNDS = 5
"""The engines take turns, so that a busy spell on the machine falls on all of them."""
_PERIOD = 0.05
_CELLS = 600


class Timing(NamedTuple):
    p50_ms: float
    p99_ms: float


@dataclass(frozen=True)
class Bench:
    samples: int
    steps: int
    cores: int
    engines: dict[str, Timing]

    @property
    def speedup(self) -> float:
        return self.engines["xla"].p50_ms / self.engines["cpu"].p50_ms

    def summary(self) -> dict[str, Any]:
        engines = {name: timing._asdict() for name, timing in self.engines.items()}
        return {
            "samples": self.samples,
            "steps": self.steps,
            "cores": self.cores,
            "engines": engines,
            "speedup": self.speedup,
        }


def run_bench(
    model: BeliefModel, samples: int = 2048, cycles: int = 100, seed: int = 0, progress: Progress = silent
) -> Bench:
    """Give every engine the same observations of a vehicle that circles among trees on hills."""
    if cycles < _ROUNDS:
        raise InputError(f"cycles is {cycles}, but must be at least {_ROUNDS}.")
    size = model.system.vehicle.wheelbase  # type: ignore[attr-defined]
    terrain, speed = _woodland(size, np.random.default_rng(seed)), 1.5 * np.sqrt(GRAVITY * size)
    planners = {}
    for engine in ENGINES:
        progress(f"Compiling for {engine}", 0.0)
        planners[engine] = Planner(model, terrain, PlannerConfig(samples=samples, engine=engine, seed=seed))
        planners[engine].set_goal((40 * size, 30 * size))
        for cycle in range(_WARM_UP):
            plan = planners[engine].step(_circling(cycle, speed, 10 * size))
        progress(f"Compiling for {engine}", 1.0)

    seconds: dict[str, list[float]] = {engine: [] for engine in ENGINES}
    for done, turn in enumerate(np.array_split(_WARM_UP + np.arange(cycles), _ROUNDS)):
        progress("Timing", done / _ROUNDS)
        for engine, planner in planners.items():
            for cycle in turn:
                observation = _circling(cycle, speed, 10 * size)
                began = time.perf_counter()
                planner.step(observation)
                seconds[engine].append(time.perf_counter() - began)
    progress("Timing", 1.0)
    timings = {
        engine: Timing(*(1e3 * np.percentile(times, [50, 99])).tolist()) for engine, times in seconds.items()
    }
    return Bench(samples, len(plan.offset), available_cores(), timings)


def _woodland(wheelbase: float, rng: np.random.Generator) -> Terrain:
    """A hundred wheelbases square, with a ring kept clear for the vehicle."""
    cell = 100 * wheelbase / _CELLS
    y, x = cell * (np.indices((_CELLS, _CELLS)) - _CELLS / 2)
    hills = 0.5 * wheelbase * np.sin(x / (6 * wheelbase)) * np.cos(y / (8 * wheelbase))
    trees = (rng.random(x.shape) < 0.001) & (np.abs(np.hypot(x, y) - 10 * wheelbase) > 1.5 * wheelbase)
    return Terrain(hills, cell, (x[0, 0], y[0, 0]), obstacles=trees)


def _circling(cycle: int, speed: float, radius: float) -> Observation:
    now = cycle * _PERIOD
    angle = speed * now / radius
    return Observation(
        now, radius * np.sin(angle), -radius * np.cos(angle), angle, speed, 0.0, speed / radius
    )
