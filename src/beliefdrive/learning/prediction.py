"""Open-loop predictions along a log."""

import io
from dataclasses import dataclass

import jax
import numpy as np
from jaxtyping import Float

from beliefdrive.belief.model import BeliefModel
from beliefdrive.belief.window import HISTORY, steps_in
from beliefdrive.errors import InputError
from beliefdrive.files import PathLike, write_atomically
from beliefdrive.learning.track import LogSource, Starts, Track, check_horizon, read_logs
from beliefdrive.logs import Log
from beliefdrive.progress import Progress, silent

MAX_HORIZON_STEPS = 2000
MAX_PREDICTED_STEPS = 20_000_000
"""Starts times steps in one prediction: about 2 GB for a car."""

_CHUNK = 256
_roll_out = jax.jit(jax.vmap(BeliefModel.roll_out, (None, 0)))


@dataclass(frozen=True)
class Prediction:
    """Gaussians over the system's outputs (x, y and yaw for a car), in the log's frame, at `start + offset`."""

    start: Float[np.ndarray, " n"]
    offset: Float[np.ndarray, " steps"]
    mean: Float[np.ndarray, "n steps outputs"]
    cov: Float[np.ndarray, "n steps outputs outputs"]

    def save(self, path: PathLike) -> None:
        """Write the four arrays as a NumPy .npz file."""
        buffer = io.BytesIO()
        np.savez(buffer, start=self.start, offset=self.offset, mean=self.mean, cov=self.cov)
        write_atomically(path, buffer.getvalue())


def predict(
    model: BeliefModel,
    log: LogSource,
    *,
    horizon: float | None = None,
    every: float = 0.5,
    mapping: PathLike | None = None,
    progress: Progress = silent,
) -> Prediction:
    """Predict from 1 s after the log's first row, and again each `every` seconds while the horizon fits.

    After a start only the commands and the ground's slope are read. No window crosses a gap in the log.
    """
    (read,) = read_logs([log], mapping)
    forecaster = Forecaster(model, read, horizon)
    if not 0 < every < np.inf:
        raise InputError(f"every is {every:g} s, but must be above 0.")
    if read.duration / every * len(forecaster.offsets) > MAX_PREDICTED_STEPS:
        raise InputError(f"That is more than {MAX_PREDICTED_STEPS:,} predicted steps. Predict less often.")
    starts = forecaster.track.starts(HISTORY, every, forecaster.horizon, with_truth=False)
    if len(starts) == 0:
        raise InputError(
            f"{read.name} is too short: it has no {HISTORY + forecaster.horizon:g} s without a gap."
        )
    mean, cov = forecaster.forecast(starts, model.system.indices(model.system.outputs), progress)
    return Prediction(read.time[0] + starts, forecaster.offsets, mean, cov)


class Forecaster:
    """A model set to follow one log."""

    def __init__(self, model: BeliefModel, log: Log, horizon: float | None) -> None:
        self.horizon = model.horizon if horizon is None else horizon
        check_horizon(self.horizon, model.dt, MAX_HORIZON_STEPS)
        self.model = model.reading(log.channels)
        self.track = Track(self.model.system, log, model.dt)
        self.offsets = np.append(model.dt * np.arange(1, steps_in(self.horizon, model.dt)), self.horizon)

    def forecast(
        self, starts: Starts, states: list[int], progress: Progress
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of these states at each offset from each start."""
        steps = len(self.offsets)
        mean = np.empty((len(starts), steps, len(states)))
        cov = np.empty((*mean.shape, len(states)))
        # A horizon that is no whole number of steps ends between the last two.
        last_share = self.horizon / self.model.dt - (steps - 1)
        for first in range(0, len(starts), _CHUNK):
            # The last chunk repeats its last start, so that all have one size and compile once.
            rows = np.minimum(np.arange(first, first + _CHUNK), len(starts) - 1)
            windows, frames = self.track.windows(starts[rows], steps)
            local = [np.array(moment) for moment in _roll_out(self.model, windows)]
            for moment in local:
                moment[:, -1] += (1 - last_share) * (moment[:, -2] - moment[:, -1])
            full_mean, full_cov = frames.leave(*(moment[:, 1:] for moment in local))
            mean[rows], cov[rows] = full_mean[..., states], full_cov[..., states, :][..., states]
            progress(f"Predicting {self.track.log.name}", min((first + _CHUNK) / len(starts), 1.0))
        return mean, cov
