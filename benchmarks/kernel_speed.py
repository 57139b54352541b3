"""Start-up time, and how the planning step scales and divides. Run it on a quiet machine.

python benchmarks/kernel_speed.py [cpu|cuda|xla]
"""

import itertools
import os
import resource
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
CYCLES = 100
"""As many at every size, since the ground along the way changes what a step costs."""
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


def measure(engine: str, samples: int, steps: int, screening: bool) -> None:
    model, (x, y) = bd.load("rzr"), np.meshgrid(*[np.arange(400) / 4] * 2)
    trees = np.random.default_rng(0).random(x.shape) < 3e-4
    terrain = bd.Terrain(0.4 * np.sin(x / 4) * np.cos(y / 5), 0.25, obstacles=trees)
    config = bd.PlannerConfig(samples=samples, horizon=steps * model.dt, engine=engine, screening=screening)
    with mock.patch.object(mppi, "averager", wraps=compiling.averager) as made:
        planner = bd.Planner(model, terrain, config)
    score, _, example, drawn, *_ = made.call_args.args
    planner.set_goal((90.0, 70.0))

    def step(index: int) -> None:
        planner.step(bd.Observation(time=index / 50, x=20 + index / 10, y=30, yaw=0, vx=5, vy=0, yaw_rate=0))

    def run_together(*job: Any) -> None:
        taken = seconds(pool.run_together, *job)
        if threading.current_thread() is threading.main_thread():
            in_kernels[-1] += taken

    step(0)
    times, in_kernels, scored = [], [], []
    with watching_rollouts() as calls, mock.patch.object(cpu, "run_together", run_together):
        for index in range(CYCLES):
            in_kernels.append(0.0)
            times.append(seconds(step, 1 + index))
            call = calls.pop()
            in_kernels[-1] += call.seconds * (engine != "cpu")
            scored.append(len(call.result.costs) if screening else samples)
    whole, flops = np.median(times), flops_a_step(score, example, drawn)
    each = 1e9 * whole / (samples * steps)
    work = f"{np.median(scored) / samples:.0%} of the tubes" if screening else f"{flops / each:.0f} GFLOP/s"
    print(
        f"{samples:6} × {steps:3}, {'screened' if screening else f'{flops} flops a sample and step'}: "
        f"step {1e3 * whole:.2f} ms, p99 {np.percentile(times, 99) / whole:.2f}×, "
        f"{1 - np.median(np.divide(in_kernels, times)):.0%} in Python, {each:.2f} ns a sample and step,",
        work,
    )


def main(engine: str = "cpu") -> None:
    start_up(engine)
    cores = sorted(os.sched_getaffinity(0))
    modes = (True, False) if engine == "cpu" else (False,)
    for (samples, steps), screening in itertools.product(SIZES, modes):
        measure(engine, samples, steps, screening)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    if engine != "cuda" and len(cores) > 1:
        print(f"Those ran on {len(cores)} cores. On one:")
        os.sched_setaffinity(0, cores[:1])
        measure(engine, *SIZES[0], modes[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
