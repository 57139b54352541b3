"""The ablation's variants, each a setting of the one model, and the claims that they test."""

from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from beliefdrive.learning.stages import Recipe

DEFAULT = "default"


def variants(default: Recipe) -> dict[str, Recipe]:
    """Each differs from the default on one axis, but for the last, which reads no history at all."""
    mean = default.architecture.mean

    def built(**changes: Any) -> Recipe:
        return replace(default, architecture=msgspec.structs.replace(default.architecture, **changes))

    without_initialiser = built(mean=mean._replace(initialiser=0))
    return {
        DEFAULT: default,
        "structured noise": replace(default, noise="structured"),
        "unstructured noise": replace(default, noise="unstructured"),
        "physics only": replace(default, compensation=False, observer=False),
        "one-step training": replace(default, multistep=False),
        "no observer": replace(default, observer=False),
        "learned only": replace(built(space="state", physics=False), observer=False),
        "state space": built(space="state"),
        "large initialiser": built(mean=mean._replace(initialiser=2 * mean.initialiser)),
        "no initialiser": without_initialiser,
        "no initialiser or observer": replace(without_initialiser, observer=False),
    }


class Claim(NamedTuple):
    """That `better` scores lower than `worse`, or with `within`, that they differ by less than that share."""

    text: str
    measure: str
    better: str
    worse: str
    within: float | None = None


CLAIMS = (
    Claim("Force space beats state space", "error", DEFAULT, "state space"),
    Claim("Hybrid noise beats structured noise", "nll", DEFAULT, "structured noise"),
    Claim("Hybrid noise beats unstructured noise", "nll", DEFAULT, "unstructured noise"),
    Claim("Structure beats a purely learned model", "error", DEFAULT, "learned only"),
    Claim("Learning beats physics alone", "error", DEFAULT, "physics only"),
    Claim("The initialiser helps the mean", "error", DEFAULT, "no initialiser"),
    Claim(
        "The initialiser helps where there is no observer",
        "error",
        "no observer",
        "no initialiser or observer",
    ),
    Claim("The initialiser's size hardly matters", "error", DEFAULT, "large initialiser", within=0.05),
    Claim("The observer helps the mean", "error", DEFAULT, "no observer"),
    Claim("Multistep training beats one-step training", "nll", DEFAULT, "one-step training"),
)
