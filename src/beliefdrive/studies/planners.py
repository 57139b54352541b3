"""The planners that `study` compares by default, each from its boldest setting to its most careful."""

from collections.abc import Mapping, Sequence
from typing import Any

Planners = Mapping[str, Sequence[Mapping[str, Any]]]
"""For each planner's name, its settings: each a set of PlannerConfig fields. The first planner is judged."""


def default_planners(top_speed: float) -> Planners:
    """`top_speed` is the model's default speed limit, so that the caps suit any vehicle.

    All share the sampler, the scout, the costs with their thin margin, and the self-check's corrections to
    the mean. In `benchmarks/planner_choices.py baselines`, a wider fixed margin or `max` helped none of them.
    """
    mean_alone = {"noise": "none"}
    return {
        "belief": [{"sigma_scale": scale} for scale in (0.1, 0.25, 0.5, 1.0, 1.5)],
        "deterministic": [mean_alone | {"max_speed": share * top_speed} for share in (1.0, 0.74, 0.55, 0.4)],
        "heuristic": [mean_alone | {"margin_growth": growth} for growth in (0.01, 0.03, 0.06, 0.12)],
        # The slide is noise that depends on the state, so a constant Q has none.
        "constant": [{"noise": "constant", "grip_spread": 0.0, "sigma_scale": c} for c in (1.0, 3.0, 5.0)],
    }
