"""How well a model's predictions hold on a log: error, coverage and NLL of the position."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.special import chdtri

from beliefdrive.belief.model import BeliefModel
from beliefdrive.belief.window import HISTORY
from beliefdrive.errors import InputError
from beliefdrive.files import PathLike
from beliefdrive.learning.prediction import Forecaster
from beliefdrive.learning.track import LogSource, read_logs
from beliefdrive.progress import Progress, silent

COVERAGE = 0.95
_EVERY = 0.5

Curve = Float[np.ndarray, " steps"]


@dataclass(frozen=True)
class Evaluation:
    """Means over all scored windows, at each offset from their starts."""

    logs: tuple[str, ...]
    windows: int
    offset: Curve
    error_curve: Curve
    """The distance between predicted and logged position."""
    coverage_curve: Curve
    """The share of logged positions inside the 95% ellipse."""
    nll_curve: Curve
    """The negative log-likelihood of the logged position, in nats."""
    radius_curve: Curve
    """The radius of the circle that has the 95% ellipse's area."""
    baseline_error_curve: Curve
    """The error of holding the start's velocities: for a car, a constant turn rate."""

    @property
    def horizon(self) -> float:
        return float(self.offset[-1])

    @property
    def error(self) -> float:
        return float(self.error_curve[-1])

    @property
    def coverage(self) -> float:
        return float(self.coverage_curve[-1])

    @property
    def nll(self) -> float:
        return float(self.nll_curve[-1])

    @property
    def verdict(self) -> str:
        held = f"its 95% ellipses hold {self.coverage:.0%} of the logged positions"
        if self.coverage < 0.9:
            held = f"it is overconfident: {held}"
        return f"After {self.horizon:g} s the model is off by {self.error:.3g} m on average, and {held}."

    def summary(self) -> dict[str, Any]:
        """The figures at the horizon, as JSON values."""
        names = ("logs", "windows", "horizon", "error", "coverage", "nll", "verdict")
        return {name: getattr(self, name) for name in names} | {
            "baseline_error": float(self.baseline_error_curve[-1])
        }


def evaluate(
    model: BeliefModel,
    logs: LogSource | Iterable[LogSource],
    *,
    horizon: float | None = None,
    mapping: PathLike | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Score windows that start every 0.5 s while the system is under way (for a car, vx > 0.5 m/s)."""
    read, system = read_logs(logs, mapping), model.system
    position = system.indices(system.position)
    totals, windows = np.zeros((5, 1)), 0
    for log in read:
        forecaster = Forecaster(model, log, horizon)
        track, offsets = forecaster.track, forecaster.offsets
        starts = track.starts(HISTORY, _EVERY, forecaster.horizon, with_truth=True)
        if len(starts):
            starts = starts[system.underway(track.start_states(starts))]
        if len(starts) == 0:
            continue
        truth = track.truth(starts, offsets)[..., position]
        mean, cov = forecaster.forecast(starts, position, progress)
        coasting = system.coast(track.start_states(starts), offsets)[..., position]
        scores = (*position_scores(truth - mean, cov), np.linalg.norm(truth - coasting, axis=-1))
        totals, windows = totals + np.sum(scores, axis=1), windows + len(starts)
    if windows == 0:
        raise InputError(
            f"{', '.join(log.name for log in read)}: too short to score. It takes "
            f"{HISTORY + forecaster.horizon:g} s without a gap, with the vehicle under way."
        )
    return Evaluation(tuple(log.name for log in read), windows, offsets, *(totals / windows))


def position_scores(
    errors: Float[np.ndarray, "*n d"], cov: Float[np.ndarray, "*n d d"]
) -> tuple[np.ndarray, ...]:
    """Each error's length, whether it lies in the 95% region, its NLL, and that region's radius."""
    dimensions = errors.shape[-1]
    distance = np.sum(errors * np.linalg.solve(cov, errors[..., None])[..., 0], axis=-1)
    log_det = np.linalg.slogdet(cov)[1]
    nll = 0.5 * (distance + log_det + dimensions * math.log(2 * math.pi))
    radius = math.sqrt(region_size(dimensions)) * np.exp(log_det / (2 * dimensions))
    return np.linalg.norm(errors, axis=-1), distance <= region_size(dimensions), nll, radius


def region_size(dimensions: int) -> float:
    """The squared Mahalanobis distance within which a Gaussian holds 95%."""
    return float(chdtri(dimensions, 1 - COVERAGE))
