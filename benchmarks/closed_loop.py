"""Drive one course with several seeds: closed_loop.py COURSE MODEL [SEEDS]."""

import sys

import beliefdrive as bd
from beliefdrive.tables import Table

course, model, seeds = sys.argv[1], bd.load(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 10
runs = [bd.simulate(course, model, seed=seed) for seed in range(seeds)]
rows = [
    [
        str(seed),
        run.outcome,
        f"{run.distance:.0f}",
        f"{run.mean_speed:.1f}",
        f"{run.plan_ms_p50:.1f}",
        f"{run.plan_ms_p99:.1f}",
    ]
    for seed, run in enumerate(runs)
]
print(
    Table(course, ["seed", "outcome", "distance (m)", "mean speed (m/s)", "plan p50 (ms)", "p99 (ms)"], rows)
)
goals, speed = sum(run.outcome == "goal" for run in runs), sum(run.mean_speed for run in runs) / seeds
print(f"{goals} of {seeds} reached the goal, at a mean of {speed:.1f} m/s on {runs[0].engine}.")
