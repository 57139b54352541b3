"""Error against minutes of driving, from scratch and adapted, after a simulated RZR has changed.

It gets worn tyres, a load high over the rear axle and slower steering. Training is told none of this.
"""

import msgspec

import beliefdrive as bd
from beliefdrive.systems.vehicle import RZR
from beliefdrive.tables import Table

SEEDS = (1, 2, 3)

changed = msgspec.structs.replace(RZR, friction=0.55, cg_height=0.75, cg_to_rear_axle=1.2, steer_lag=0.55)
earlier, test = bd.load("rzr"), bd.collect(10, seed=100, vehicle=changed)


def cells(models: list[bd.BeliefModel]) -> list[str]:
    scores = [bd.evaluate(model, test) for model in models]
    return [
        f"{sum(getattr(s, measure) for s in scores) / len(scores):.2f}" for measure in ("error", "coverage")
    ]


rows = [["0", "", "", *cells([earlier])]]
for minutes in (0.5, 1, 2.5, 5, 10):
    drives = [bd.collect(minutes, seed, changed) for seed in SEEDS]
    fresh = [bd.train(logs, "rzr") for logs in drives]
    adapted = [bd.train(logs, start_from=earlier) for logs in drives]
    rows.append([f"{minutes:g}", *cells(fresh), *cells(adapted)])
headings = ["minutes", "from scratch: error (m)", "coverage", "adapted: error (m)", "coverage"]
print(Table(f"Means over {len(SEEDS)} recordings, 5 s ahead", headings, rows))
