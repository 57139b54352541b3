"""The commands that measure the product itself."""

import beliefdrive as bd
from beliefdrive.cli.terminal import Json, Seed, show, showing_progress


def bench(*, model: str = "rzr", samples: int = 2048, cycles: int = 100, seed: Seed = 0, json: Json = False) -> None:
    """Time a whole planning step on each engine, side by side.

    Parameters
    ----------
    model
        A model file. By default the simulated RZR's.
    samples
        Control sequences tried in each step.
    cycles
        Steps timed on each engine.
    """
    from beliefdrive.studies.bench import run_bench

    with showing_progress() as progress:
        result = run_bench(bd.load(model), samples, cycles, seed, progress)
    lines = [f"A whole Planner.step, {result.samples} samples of {result.steps} steps, on {result.cores} cores:"]
    lines += [f"  {name}  median {times.p50_ms:7.2f} ms   p99 {times.p99_ms:7.2f} ms" for name, times in result.engines.items()]
    show(json, result.summary(), *lines, f"cpu is {result.speedup:.1f} times as fast as xla.")
