"""Studies of the planner's own choices: planner_choices.py STUDY FOLDER [SEEDS [FIRST SEED]]. See STUDIES."""

import sys

import beliefdrive as bd
from beliefdrive.planning.kinds import trained_top

TUNING_SEED = 1000
"""Settings are chosen on seeds from here on. The final figures use lower ones."""

model = bd.load("rzr")
top = trained_top(model, "vx")
MEAN_ALONE = {"noise": "none"}
STUDIES = {
    "default": {"planners": {"belief": [{}]}, "samples": bd.PlannerConfig().samples},
    "late": {"planners": {"belief": [{}]}, "conditions": "late"},
    # About where the deterministic planner begins to fail 15% of runs.
    "duel": {
        "planners": {
            "belief": [{"sigma_scale": scale} for scale in (0.15, 0.2, 0.3)],
            "deterministic": [MEAN_ALONE | {"max_speed": 0.74 * top}],
        }
    },
    "forms": {
        "planners": {
            "default": [{}],
            "literal": [{"form": "literal", "samples": 208}],
            "risk": [{"risk": "max"}, {"risk": "mean"}],
            "no gains": [{"closed_loop": False}],
            "no slide": [{"grip_spread": 0.0, "sigma_scale": scale} for scale in (1.0, 2.5)],
            "constant Q with slide": [{"noise": "constant"}],
        }
    },
    "samples": {"planners": {"belief": [{"samples": count} for count in (32, 256, 1024)]}},
    "mud": {"planners": {"belief": [{}], "deterministic": [MEAN_ALONE]}, "courses": ["mud", "mud_trees"]},
    "baselines": {
        "planners": {
            "deterministic": [
                MEAN_ALONE | {"margin": margin, "max_speed": share * top}
                for margin in (0.0, 0.15, 0.3, 0.6)
                for share in (1.0, 0.6)
            ],
            "heuristic": [
                MEAN_ALONE | {"margin": margin, "margin_growth": growth}
                for margin in (0.0, 0.15)
                for growth in (0.01, 0.03, 0.1)
            ],
            "constant": [
                {"noise": "constant", "grip_spread": 0.0, "sigma_scale": scale, "risk": risk}
                for risk in ("cvar", "max")
                for scale in (1.0, 3.0)
            ],
        },
        "courses": ["gaps", "ditches", "trail", "slopes", "forest"],
        "seed": TUNING_SEED,
    },
}

name, seeds = sys.argv[1], int(sys.argv[3]) if len(sys.argv) > 3 else 10
first = {"seed": int(sys.argv[4])} if len(sys.argv) > 4 else {}
study = bd.study(model, sys.argv[2], seeds=seeds, **{"samples": 256} | STUDIES[name] | first)
tables = study.course_tables() if name == "mud" else study.tables()[: 2 if name == "duel" else 1]
print(study.subject, *tables, sep="\n\n")
