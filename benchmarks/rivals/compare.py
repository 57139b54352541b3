"""Our planning step beside the same problem in JAX and under pytorch-mppi. Run it on a quiet machine.

    pip install torch pytorch-mppi                    # beside beliefdrive, in an environment of its own
    python benchmarks/rivals/compare.py --prepare     # fills the compilers' caches, and times nothing
    python benchmarks/rivals/compare.py

Our engines run the whole `Planner.step` or `Controller.step`. The rivals are handed the start belief and the
prepared maps, and only sample, roll out, weight and average. They do not check the plan that they return.
They score every sample in full, as `cpu` does only when `unscreened`.
The contenders take turns, so that a busy spell on a shared host slows them all.
Before a rival is timed, it must give our costs for our samples' actions. PyTorch runs on the CPU.
"""

import argparse
import functools
import itertools
import math
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import platformdirs
import torch
from driving_port import DrivingPort
from plain import DT, PlainDrive, PlainPort
from with_jax import JaxRival
from with_torch import TorchRival

import beliefdrive as bd
from beliefdrive.kernel.pool import available_cores
from beliefdrive.planning.replanner import _COLD_ITERATIONS
from beliefdrive.studies.bench import engines_here
from beliefdrive.studies.bench_run import Circling, Rollouts, watching_rollouts

RIVALS: dict[str, Callable[..., Any]] = {
    "JAX": JaxRival,
    "PyTorch": functools.partial(TorchRival, compiled=False),
    "torch.compile": functools.partial(TorchRival, compiled=True),
}
RATIOS = {"best XLA": ("xla", "JAX"), "best PyTorch": ("PyTorch", "torch.compile")}
UNSCREENED = "unscreened"
ON_THE_CARD = "of that, on the card"
"""From sending the problem to having the averages back, which is what the rivals do in a step."""
TURNS = 5
LONGEST_CELL = 60.0
"""In seconds, for one contender at one size."""
TOLERANCE = 1e-3
ASTRAY_A_STEP = 2e-4
"""The share of samples that may miss it: over a long skid, rounding decides which tree is hit."""


class UnfitError(Exception):
    """A contender's time would mean nothing."""


class Case(NamedTuple):
    problem: str
    samples: int
    steps: int

    def __str__(self) -> str:
        return f"{self.problem} {self.samples:,} × {self.steps}"

    def ours(self, name: str, seed: int) -> Circling | PlainDrive:
        engine = {"engine": "cpu", "screening": False} if name == UNSCREENED else {"engine": name}
        config = functools.partial(bd.PlannerConfig, samples=self.samples, seed=seed, **engine)
        if self.problem == "plain":
            return PlainDrive(config(horizon=self.steps * DT, noise="none", self_check=False))
        model = bd.load("rzr")
        return Circling(model, config(horizon=self.steps * model.dt))

    def reference(self, seed: int) -> Rollouts:
        """The last rollouts of our first step."""
        with watching_rollouts() as rollouts:
            self.ours(UNSCREENED, seed).step()
        return rollouts[-1]

    def rival(self, name: str, reference: Rollouts, seed: int) -> Any:
        port, (_, costs, _, actions) = PlainPort if self.problem == "plain" else DrivingPort, reference.result
        rival = RIVALS[name](lambda xp: port(xp, reference.search.problem), self.samples, seed)
        agreeing = np.isclose(rival.costs(actions), costs, TOLERANCE, TOLERANCE).mean()
        if agreeing < 1 - ASTRAY_A_STEP * self.steps:
            raise UnfitError(f"it gives our cost for only {agreeing:.1%} of the samples. Mend the port.")
        note(f"{self}: {name} gives our cost for {agreeing:.2%} of the samples")
        return rival

    def contender(self, name: str, reference: Rollouts, seed: int) -> Any:
        """Past its first step."""
        if name in RIVALS:
            return self.rival(name, reference, seed)
        (ours := self.ours(name, seed)).step()
        return ours


CASES = [
    *(Case("belief", samples, 50) for samples in (256, 2048, 18_432)),
    *(Case("plain", samples, 100) for samples in (2048, 16_384)),
    *(Case("belief", samples, 250) for samples in (256, 2048, 18_432)),
]


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def cycle_times(contender: Any, seconds: float) -> tuple[list[float], list[float]]:
    """Of one turn: those of whole steps, and for our engines those of the rollouts in them."""
    times: list[float] = []
    rollouts: list[float] = []
    end = time.perf_counter() + seconds
    with watching_rollouts() as calls:
        while not times or time.perf_counter() < end:
            began, plan = time.perf_counter(), contender.step()
            times.append(time.perf_counter() - began)
            rollouts += [call.seconds for call in calls]
            calls.clear()
            if not (plan.status == "driving" if isinstance(plan, bd.Plan) else np.isfinite(plan).all()):
                raise UnfitError("it made no plan.")
    return times, rollouts


def measure(cases: list[Case], options: argparse.Namespace) -> dict[Case, dict[str, float]]:
    """Median seconds, or NaN for a failure. A cell that cannot fit, at the last size's pace, is left out."""
    end, paces, medians = time.monotonic() + 60 * options.minutes, {}, {}
    for case in cases:
        names, size = [], case.samples * case.steps
        for name in options.only:
            cycles = TURNS + (1 if name in RIVALS else _COLD_ITERATIONS)
            needed = cycles * paces.get((case.problem, name), 0) * size
            if needed < min(LONGEST_CELL, end - time.monotonic()):
                names.append(name)
            else:
                note(f"{case}: {name} is skipped, for want of time ({needed:.0f} s)")
        medians[case] = in_turns(case, names, options)
        paces |= {(case.problem, name): np.nan_to_num(medians[case][name]) / size for name in names}
    return medians


def in_turns(case: Case, names: list[str], options: argparse.Namespace) -> dict[str, float]:
    reference, contenders, failed = case.reference(options.seed), {}, {}
    cycles: dict[str, list[float]] = defaultdict(list)
    for _, name in itertools.product(range(TURNS), names):
        if name in failed:
            continue
        try:
            if name not in contenders:
                contenders[name] = case.contender(name, reference, options.seed)
            times, rollouts = cycle_times(contenders[name], options.seconds / TURNS)
        except UnfitError as error:
            note(f"{case}: {name} FAILED: {error}")
            failed[name] = math.nan
            continue
        cycles[name] += times
        if name == "cuda":
            cycles[ON_THE_CARD] += rollouts
    for name, times in cycles.items():
        least, median = 1e3 * np.percentile(times, [0, 50])
        note(f"{case}: {name} {median:.2f} ms, at best {least:.2f}, in {len(times)} cycles")
    return {name: float(np.median(times)) for name, times in cycles.items()} | failed


def prepare(cases: list[Case], options: argparse.Namespace) -> None:
    for case in cases:
        reference = case.reference(options.seed)
        for name in options.only:
            if name == "xla":  # its chunks have one size, whatever the number of samples
                case._replace(samples=256).ours(name, options.seed).step()
            elif name in ("JAX", "torch.compile"):
                case.rival(name, reference, options.seed)


def table(medians: dict[Case, dict[str, float]], names: list[str]) -> str:
    ratios = [
        (label, engine) for engine in ("cpu", UNSCREENED, "cuda") if engine in names for label in RATIOS
    ]
    names = [column for name in names for column in ([name, ON_THE_CARD] if name == "cuda" else [name])]
    rows = [["samples × steps", *names, *(f"{label} ÷ {engine}" for label, engine in ratios)]]
    rows.append(["---"] * len(rows[0]))
    for case, row in medians.items():
        cells = [f"{1e3 * row[name]:,.3f}" if name in row else "skipped" for name in names]
        for label, engine in ratios:
            theirs = [row[name] for name in RATIOS[label] if name in row]
            cells.append(f"{np.min(theirs) / row[engine]:.1f}" if theirs and engine in row else "-")
        rows.append([str(case), *(cell.replace("nan", "FAILED") for cell in cells)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    names, cores = [*engines_here(), UNSCREENED, *RIVALS], available_cores()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--prepare", action="store_true", help="Compile and check, and time nothing.")
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="The contenders.")
    parser.add_argument("--rows", nargs="+", type=int, choices=range(len(CASES)), help="Of the table.")
    parser.add_argument("--seconds", type=float, default=2.5, help="To time each cell for.")
    parser.add_argument("--minutes", type=float, default=15, help="After which no cell is begun.")
    parser.add_argument("--threads", type=int, default=cores, help="PyTorch's, to prepare for other cores.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    jax.config.update(
        "jax_compilation_cache_dir", str(platformdirs.user_cache_path("beliefdrive") / "rivals")
    )
    cases = [CASES[row] for row in options.rows or range(len(CASES))]
    if options.prepare:
        prepare(cases, options)
        return
    medians = measure(cases, options)
    print(
        f"Median ms a step on {cores} cores. JAX {jax.__version__} on the {jax.default_backend()}, ", end=""
    )
    print(f"PyTorch {torch.__version__} with {options.threads} threads.\n\n{table(medians, options.only)}")
    sys.exit(any(math.isnan(median) for row in medians.values() for median in row.values()))


if __name__ == "__main__":
    main()
