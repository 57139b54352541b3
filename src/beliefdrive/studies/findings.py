"""An ablation's results, and which claims they bear out."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from beliefdrive.learning.bootstrap import interval
from beliefdrive.studies.variants import CLAIMS, DEFAULT, Claim
from beliefdrive.tables import Table

MEASURES = ("error", "nll", "coverage")
_UNITS = {"error": "m", "nll": "nats"}


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.3f} ({self.low:.3f} to {self.high:.3f})"


class Finding(NamedTuple):
    claim: Claim
    advantage: Estimate
    """By how much the variant that should be better is, on the same windows and seeds."""
    outcome: Literal["held", "did not hold", "unclear"]


@dataclass(frozen=True)
class Ablation:
    results: dict[str, dict[str, Float[np.ndarray, "seeds windows"]]]
    """For each variant and measure, every window's score at the horizon."""
    horizon: float
    block: int
    """How many consecutive windows share their errors."""

    def estimate(self, variant: str, measure: str) -> Estimate:
        return self._estimate(self.results[variant][measure])

    def _estimate(self, values: np.ndarray) -> Estimate:
        return Estimate(float(values.mean()), *interval(values, self.block))

    @property
    def findings(self) -> list[Finding]:
        return [self._judge(claim) for claim in CLAIMS]

    def _judge(self, claim: Claim) -> Finding:
        better, worse = (self.results[name][claim.measure] for name in (claim.better, claim.worse))
        advantage = self._estimate(worse - better)
        if claim.within is None:
            held, failed = advantage.low > 0, advantage.high <= 0
        else:
            limit = claim.within * better.mean()
            held = -limit < advantage.low and advantage.high < limit
            failed = advantage.low > limit or advantage.high < -limit
        return Finding(claim, advantage, "held" if held else "did not hold" if failed else "unclear")

    @property
    def subject(self) -> str:
        seeds, windows = self.results[DEFAULT]["error"].shape
        return f"{len(self.results)} variants, {seeds} seeds, {windows} windows of {self.horizon:g} s."

    @property
    def verdict(self) -> str:
        outcomes = [finding.outcome for finding in self.findings]
        return (
            f"Of {len(outcomes)} claims, {outcomes.count('held')} held, {outcomes.count('did not hold')} "
            f"did not, and on {outcomes.count('unclear')} these logs cannot tell."
        )

    def tables(self) -> list[Table]:
        claims = [
            [f.claim.text, f"{f.advantage} {_UNITS[f.claim.measure]}", f.outcome] for f in self.findings
        ]
        scores = [
            [name, *(str(self.estimate(name, measure)) for measure in MEASURES)] for name in self.results
        ]
        return [
            Table("Claims", ["claim", "advantage, with its 95% interval", "outcome"], claims),
            Table("Variants", ["variant", "error (m)", "NLL (nats)", "coverage"], scores),
        ]

    def summary(self) -> dict[str, Any]:
        """The figures, as JSON values."""
        return {
            "verdict": self.verdict,
            "horizon": self.horizon,
            "variants": {
                name: {m: self.estimate(name, m)._asdict() for m in MEASURES} for name in self.results
            },
            "claims": [
                {
                    "claim": f.claim.text,
                    "measure": f.claim.measure,
                    "advantage": f.advantage._asdict(),
                    "outcome": f.outcome,
                }
                for f in self.findings
            ],
        }
