"""Start-up time, and how the planning step scales and divides. Run it on a quiet machine.

python benchmarks/kernel_speed.py [cpu|cuda|xla]
"""

import itertools
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np

import beliefdrive as bd
from beliefdrive.kernel import cpu, disk, pool
from beliefdrive.kernel.lowering import lower
from beliefdrive.kernel.packing import unpacking
from beliefdrive.kernel.schedule import Schedule
from beliefdrive.kernel.signature import Signature
from beliefdrive.kernel.target import host
from beliefdrive.kernel.tracing import trace
from beliefdrive.planning import compiling, mppi
from beliefdrive.studies.bench_run import watching_rollouts

SIZES = [(2048, 50), (18_432, 50), (2048, 250), (18_432, 250)]
TURNS, CYCLES = 10, 10
"""The sizes take turns, so that a busy spell on a shared host slows them all. They drive the same way."""
FLOPS = {"add": 1, "sub": 1, "mul": 1, "div": 1, "sqrt": 1, "min": 1, "max": 1, "fma": 2}
FIRST_PLAN = """
import numpy as np, beliefdrive as bd
terrain = bd.Terrain(np.zeros((400, 400)), 0.25)
planner = bd.Planner(bd.load("rzr"), terrain, bd.PlannerConfig(engine="{engine}"))
planner.set_goal((80.0, 20.0))
planner.step(bd.Observation(time=0, x=10, y=10, yaw=0, vx=3, vy=0, yaw_rate=0))
"""


def seconds(work: Callable[..., Any], *args: Any, **kwargs: Any) -> float:
    start = time.perf_counter()
    work(*args, **kwargs)
    return time.perf_counter() - start


def start_up(engine: str) -> None:
    command = [sys.executable, "-c", FIRST_PLAN.format(engine=engine)]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {disk.VARIABLE: folder, "CUDA_CACHE_PATH": folder}
        cold, warm = (seconds(subprocess.run, command, env=environment, check=True) for _ in range(2))
    print(f"Process start to first plan: {cold:.1f} s cold, {warm:.1f} s warm")


def flops_a_step(score: Any, shared: Any, samples: Any) -> int:
    """Of the largest loop, which is the one over the horizon."""
    written_out = host()._replace(accumulators=0)
    schedule = Schedule(lower(trace(unpacking(score), Signature(shared, samples)), written_out).output)
    body = max((nodes for scope, nodes in schedule.scopes.items() if scope > 1), key=len)
    counts = Counter(node.op for node in body if node.kind == "f32" and node.varying)
    return sum(counts[op] * flops for op, flops in FLOPS.items())


class Drive:
    """One planner that is timed along a straight line among trees."""

    def __init__(self, engine: str, samples: int, steps: int, screening: bool, cores: set[int]) -> None:
        model, (x, y) = bd.load("rzr"), np.meshgrid(*[np.arange(400) / 4] * 2)
        trees = np.random.default_rng(0).random(x.shape) < 3e-4
        terrain = bd.Terrain(0.4 * np.sin(x / 4) * np.cos(y / 5), 0.25, obstacles=trees)
        self._steps, self._cores, self._cycle = steps, cores, 0
        self._config = bd.PlannerConfig(
            samples=samples, horizon=steps * model.dt, engine=engine, screening=screening
        )
        with mock.patch.object(mppi, "averager", wraps=compiling.averager) as made:
            self._planner = bd.Planner(model, terrain, self._config)
        score, _, example, drawn, *_ = made.call_args.args
        self._flops = None if screening else flops_a_step(score, example, drawn)
        self._planner.set_goal((90.0, 70.0))
        self._times: list[float] = []
        self._in_kernels: list[float] = []
        self._tubes: list[int] = []

    def take_turn(self) -> None:
        os.sched_setaffinity(0, self._cores)
        self._step()  # It fetches the maps, which the other planners have pushed out of the caches.
        with watching_rollouts() as calls, mock.patch.object(cpu, "run_together", self._run_together):
            for _ in range(CYCLES):
                self._in_kernels.append(0.0)
                self._times.append(seconds(self._step))
                call = calls.pop()
                if self._config.engine != "cpu":
                    self._in_kernels[-1] += call.seconds
                if self._config.screening:
                    self._tubes.append(len(call.result.costs))

    def __str__(self) -> str:
        samples, whole = self._config.samples, np.median(self._times)
        each, in_python = 1e9 * whole / (samples * self._steps), 1 - np.divide(self._in_kernels, self._times)
        work = (
            f"{self._flops} flops each, {self._flops / each:.0f} GFLOP/s"
            if self._flops
            else f"screened to {np.median(self._tubes) / samples:.0%} of the tubes"
        )
        return (
            f"{samples:6} × {self._steps:3}, cores {len(self._cores)}: step {1e3 * whole:.2f} ms, "
            f"p99 {np.percentile(self._times, 99) / whole:.2f}×, {np.median(in_python):.0%} in Python, "
            f"{each:.1f} ns a sample and step, {work}"
        )

    def _step(self) -> None:
        now, self._cycle = self._cycle / 50, self._cycle + 1
        self._planner.step(bd.Observation(time=now, x=20 + 5 * now, y=30, yaw=0, vx=5, vy=0, yaw_rate=0))

    def _run_together(self, *job: Any) -> None:
        taken = seconds(pool.run_together, *job)
        if threading.current_thread() is threading.main_thread():
            self._in_kernels[-1] += taken


def main(engine: str = "cpu") -> None:
    start_up(engine)
    cores, modes = os.sched_getaffinity(0), (True, False) if engine == "cpu" else (False,)
    drives = [Drive(engine, *size, screening, cores) for size, screening in itertools.product(SIZES, modes)]
    if engine == "cpu":
        drives.append(Drive(engine, *SIZES[0], True, {min(cores)}))
    for _, drive in itertools.product(range(TURNS), drives):
        drive.take_turn()
    print(*drives, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
