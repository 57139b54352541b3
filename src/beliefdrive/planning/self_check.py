"""A tube that checks itself: it replays the commands that were applied, and compares with what happened.

What is steady is corrected, and only the rest widens the noise. The grip is one of a few levels, since it
shows only when the tyres saturate, which no derivative foresees. The system's drifting parameters and an
added delay θ follow a Kalman filter. With e the replay's miss, Σ its covariance and J = ∂e/∂θ, each level has

    S = J P Jᵀ + Σ,    θ⁺ = θ + P Jᵀ S⁻¹ e,    weight ∝ N(e; 0, S)

and the levels' estimates are merged by their weights.
"""

import contextlib
import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from beliefdrive.belief.correction import Correction
from beliefdrive.belief.model import BeliefModel
from beliefdrive.belief.window import steps_in

_REPLAYED_SHARE, _LONGEST_REPLAY = 0.2, 2.0
"""Of the model's horizon, and in seconds."""
_CHECKS_PER_REPLAY = 5

_GRIPS = 0.78 ** np.arange(8)
_SLIPPERY_CHANCE = 0.3
"""Of any level but the first, without evidence."""
_TEMPER = 0.7
"""The power on each check's likelihood, since their stretches overlap."""
_EXCUSED = 0.1
"""How far θ may excuse a level's miss. Where a weak engine and ice fit alike, ice is the safe guess."""
_RECOVERY = 1.5
"""The fastest rise of the grip's logarithm, per second, after ground that has always been firm."""
_DECISIVE = 2.0
"""The power on the levels' weights in the estimate, so that a mere doubt does not lower it."""
_GRIP_MEMORY = 12.0
"""In seconds, like the next three."""
_HABIT_MEMORY = 8.0
_DRIFT_MEMORY = 60.0
_NOISE_MEMORY = 8.0
_DELAY_SPREAD = 0.08
_PROBE = 0.5
"""The step of the finite differences, in standard deviations."""
_FARTHEST_SHIFT = 4.0
_LOAD_SHARE = 0.7
"""Of the drift of a force per mass, as a variance. Through it a weak drive warns of weak brakes."""
_FREEDOM = 4.0
"""Of the Student's t that stands in for the Gaussian, so that one bump cannot move the estimate far."""

_COVERED = 0.95
_WIDENING = 0.3
"""The share of a shortfall that one check makes up."""
_WIDEST = 3.0
"""With a bounded tube there is always a speed at which it fits."""


class Trials(NamedTuple):
    """Corrections to replay the same stretch with."""

    corrections: Correction
    delays: Float[np.ndarray, " trials"]


Replay = Callable[[Trials], tuple[Float[np.ndarray, "trials n"], Float[np.ndarray, "trials n n"]]]
"""Gives each trial's miss, and its covariance."""


class SelfCheck:
    def __init__(self, model: BeliefModel) -> None:
        system = self._system = model.system
        self.steps = steps_in(min(_REPLAYED_SHARE * model.horizon, _LONGEST_REPLAY), model.dt)
        self._period = self.steps * model.dt / _CHECKS_PER_REPLAY
        self._grips = _GRIPS if system.grip_parameters else _GRIPS[:1]
        self._prior = np.where(self._grips < 1, _SLIPPERY_CHANCE / (len(_GRIPS) - 1), 1 - _SLIPPERY_CHANCE)
        self._prior /= self._prior.sum()
        self._position = system.indices(system.position or system.states)
        self._radius_squared = special.chdtri(len(self._position), 1 - _COVERED)
        loaded = np.isin([*system.drifting, "delay"], system.load_parameters)
        self._first_spread = np.maximum(np.eye(len(loaded)), _LOAD_SHARE * np.outer(loaded, loaded))
        self.reset()

    def reset(self) -> None:
        self._weights, self._spread = self._prior, self._first_spread
        self._shifts = np.zeros(len(self._spread))
        self._grip = self._noise = self._firm_lately = 1.0
        self._checked = -math.inf
        self.summary = self._summarise()
        self._earlier: deque[tuple[float, np.ndarray]] = deque([(1.0, self._shifts)], _CHECKS_PER_REPLAY)

    @property
    def correction(self) -> Correction:
        return Correction(self._grip, self._shifts[:-1].astype(np.float32), self._noise)

    @property
    def delay(self) -> float:
        """On top of what the model learned and the user set, in seconds."""
        return _DELAY_SPREAD * float(self._shifts[-1])

    @property
    def noise_scale(self) -> float:
        return self._noise

    def is_due(self, time: float) -> bool:
        return time - self._checked > 0.99 * self._period

    def trials(self) -> Trials:
        """The present estimate, the one from before the replayed stretch, and each level's probes."""
        probes = self._shifts + _PROBE * np.eye(len(self._shifts) + 1, len(self._shifts), -1)
        old_grip, old_shifts = self._earlier[0]
        grips = np.array([self._grip, old_grip, *self._grips.repeat(len(probes))], np.float32)
        shifts = np.vstack([self._shifts, old_shifts, *[probes] * len(self._grips)]).astype(np.float32)
        return Trials(
            Correction._make((grips, shifts[:, :-1], np.ones_like(grips))), _DELAY_SPREAD * shifts[:, -1]
        )

    def check(self, time: float, replay: Replay) -> None:
        self._checked = time
        misses, covs = replay(self.trials())
        # From an absurd state a replay overflows, or rounds its covariance to a singular one.
        if not (np.isfinite(misses).all() and np.isfinite(covs).all()):
            return
        with contextlib.suppress(np.linalg.LinAlgError):
            self._update(misses, covs)

    def _update(self, misses: np.ndarray, covs: np.ndarray) -> None:
        self._learn(misses[2:].reshape(len(self._grips), -1, misses.shape[1]), self._noise**2 * covs[0])
        self._widen(misses[1, self._position], covs[1][np.ix_(self._position, self._position)])
        self._earlier.append((self._grip, self._shifts))
        self.summary = self._summarise()

    def _summarise(self) -> dict[str, float]:
        sizes = self._system.drifting.items()
        shifts = {
            name: size * shift for (name, size), shift in zip(sizes, self._shifts.tolist(), strict=False)
        }
        return {"delay": self.delay, "grip": self._grip, **shifts}

    def _learn(self, misses: Float[np.ndarray, "levels probes n"], cov: np.ndarray) -> None:
        fade = math.exp(-self._period / _DRIFT_MEMORY)
        spread = fade**2 * self._spread + (1 - fade**2) * self._first_spread
        miss, slopes = misses[:, 0], (misses[:, :1] - misses[:, 1:]).swapaxes(1, 2) / _PROBE
        explained = slopes @ spread @ slopes.swapaxes(1, 2)

        # Each direction speaks for itself: drag that no level explains must not hide a slide.
        whitened = np.linalg.solve(np.linalg.cholesky(_EXCUSED * explained + cov), miss[..., None])[..., 0]
        log_likelihood = -0.5 * (_FREEDOM + 1) * np.log1p(whitened**2 / _FREEDOM).sum(axis=1)
        weights = self._weights + (self._prior - self._weights) * self._period / _GRIP_MEMORY
        weights = special.softmax(np.log(weights) + _TEMPER * log_likelihood)

        # Each moment is in several replays, so each of them counts for that much less.
        distance = _squared_distance(miss, explained + cov)
        doubt = _CHECKS_PER_REPLAY * np.maximum((_FREEDOM + distance) / (_FREEDOM + len(cov)), 1)
        gain = np.linalg.solve(explained + doubt[:, None, None] * cov, slopes @ spread).swapaxes(1, 2)
        shifts = self._shifts + (gain @ miss[..., None])[..., 0]
        self._shifts = np.clip(fade * weights @ shifts, -_FARTHEST_SHIFT, _FARTHEST_SHIFT)
        self._spread = np.tensordot(weights, spread - gain @ slopes @ spread, 1)
        self._weights = weights

        # Gentle driving shows little of the grip. The longer it has been low, the less a rise is believed.
        self._firm_lately += (weights[0] - self._firm_lately) * self._period / _HABIT_MEMORY
        highest = self._grip * math.exp(_RECOVERY * self._firm_lately**3 * self._period)
        self._grip = min(math.exp(np.average(np.log(self._grips), weights=weights**_DECISIVE)), highest)

    def _widen(self, miss: np.ndarray, cov: np.ndarray) -> None:
        """Judged on a correction that knew nothing of the stretch, as the planner's knows nothing ahead."""
        needed = min(math.sqrt(abs(_squared_distance(miss, cov)) / self._radius_squared), _WIDEST)
        self._noise += _WIDENING * max(needed - self._noise, 0)
        self._noise = 1 + (self._noise - 1) * math.exp(-self._period / _NOISE_MEMORY)


def _squared_distance(miss: np.ndarray, cov: np.ndarray) -> np.ndarray:
    return np.sum(miss * np.linalg.solve(cov, miss[..., None])[..., 0], axis=-1)
