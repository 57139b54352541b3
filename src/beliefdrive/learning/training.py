"""The training recipe.

Each stage is fitted once to all examples, and once for each fold without that fold's stretches of time.
The folds say when to stop, and their errors on what they never saw are what the noise is fitted to.
"""

import dataclasses
import math
from collections.abc import Iterable, Sequence

import jax
import numpy as np

from beliefdrive.belief.model import Architecture, BeliefModel
from beliefdrive.errors import InputError, TrainingError
from beliefdrive.files import PathLike
from beliefdrive.learning.crew import Tick, side_by_side
from beliefdrive.learning.examples import FOLDS, Examples, Fold, Rows, cut_short, gather, join, take
from beliefdrive.learning.losses import MeanLoss
from beliefdrive.learning.mean_fit import Driven, MeanFit
from beliefdrive.learning.noise_fit import NoiseFit, calibration, with_guessed_levels
from beliefdrive.learning.physics_fit import PhysicsFit
from beliefdrive.learning.track import LogSource, Track, check_horizon, read_logs
from beliefdrive.logs import Log
from beliefdrive.progress import Progress, silent
from beliefdrive.systems.car import Car
from beliefdrive.systems.system import System
from beliefdrive.systems.vehicle import Vehicle, read_vehicle

_DEFAULT_HORIZON_STEPS = 50
_MAX_HORIZON_STEPS = 500
_CURRICULUM = ((0.1, 5), (0.4, 5), (1.0, 10))
"""The share of the horizon, and the iterations spent on it. Short rollouts find the basin of the long ones."""
_FOLD_ITERATIONS = 6
_CHECKED_WINDOWS = 512
_NOISE_WINDOWS = 1536

_WHOLE = FOLDS
"""The index of the fit to all examples, which follows the folds'."""
_FITS = range(FOLDS + 1)


def train(
    logs: LogSource | Iterable[LogSource],
    vehicle: PathLike | Vehicle | System,
    *,
    horizon: float | None = None,
    dt: float | None = None,
    mapping: PathLike | None = None,
    steps: int = 2000,
    architecture: Architecture | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> BeliefModel:
    """Learn a belief model from driving logs.

    Args:
        logs: Files, or logs in memory.
        vehicle: `"rzr"`, a vehicle file, a Vehicle, or an instance of your own System.
        horizon: The seconds ahead to learn to predict. By default 50 steps.
        dt: The model's step in seconds. By default it follows from the vehicle's size.
        mapping: A file that names the logs' columns, where they are not in our format.
        steps: Gradient steps for the compensation. The other networks take shares of it.
        architecture: The sizes of the networks.
        seed: The same seed gives the same model.
    """
    if steps < 1 or seed < 0:
        raise InputError("steps must be at least 1, and seed must not be negative.")
    read = read_logs(logs, mapping)
    system = _system_for(vehicle, read)
    dt = system.default_dt if dt is None else float(dt)
    if not 0.005 <= dt <= 0.5:
        raise InputError(f"dt is {dt}, but must be between 0.005 and 0.5 seconds.")
    horizon = round(_DEFAULT_HORIZON_STEPS * dt, 6) if horizon is None else float(horizon)
    check_horizon(horizon, dt, _MAX_HORIZON_STEPS)

    rng = np.random.default_rng(seed)
    examples, folds = gather([Track(system, log, dt) for log in read], horizon, rng)
    recipe = _Recipe(cut_short(examples, rng), folds, steps, seed, progress)
    models = recipe.fit_physics(BeliefModel.untrained(system, dt, horizon, architecture, seed))
    model = recipe.fit_noise(*recipe.fit_mean(models))
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(model)):
        raise TrainingError("Training diverged. Check the logs' units and the vehicle's sizes.")
    return dataclasses.replace(model, notes=_unlearned(system, read))


class _Recipe:
    """The stages, each of which turns a model for every fit into a better one."""

    def __init__(
        self, examples: Examples, folds: list[Fold], steps: int, seed: int, progress: Progress
    ) -> None:
        self._examples, self._steps, self._seed, self._progress = examples, steps, seed, progress
        self._folds = [*folds, Fold(np.arange(len(examples.truth)), np.zeros(0, int))]

    def fit_physics(self, model: BeliefModel) -> list[BeliefModel]:
        fit = PhysicsFit(model, self._examples)

        def whole(_: int, tick: Tick) -> np.ndarray:
            vector = fit.guess
            for reach, iterations in _CURRICULUM:
                vector = fit.improve(vector, self._folds[_WHOLE].train, reach, iterations, tick)
            return vector

        def fold(index: int, tick: Tick) -> np.ndarray:
            return fit.improve(best, self._folds[index].train, 1.0, _FOLD_ITERATIONS, tick)

        (best,) = side_by_side(
            whole, [_WHOLE], sum(n for _, n in _CURRICULUM), "Fitting the physics", self._progress
        )
        vectors = side_by_side(fold, range(FOLDS), _FOLD_ITERATIONS, "Refitting it by folds", self._progress)
        return [dataclasses.replace(model, system=fit.system(vector)) for vector in [*vectors, best]]

    def fit_mean(self, models: list[BeliefModel]) -> tuple[list[BeliefModel], list[Driven]]:
        """The models, and each fold's held-out examples as its actuators drive them."""
        fit, actuator_steps = MeanFit(self._examples), self._steps // 8 + 1
        envelope, surprise_scale = fit.scales(models[_WHOLE], self._folds[_WHOLE].train)

        def job(index: int, tick: Tick) -> tuple[list[BeliefModel], list[float], Driven]:
            rows, held_out = self._folds[index]
            # All fits scale their features alike, but each knows only its own range.
            own, _ = fit.scales(models[index], rows)
            bounded = dataclasses.replace(envelope, low=own.low, high=own.high)
            model = dataclasses.replace(models[index], envelope=bounded, surprise_scale=surprise_scale)
            model = fit.fit_actuator(model, rows, actuator_steps, self._seed + index, tick)
            driven = fit.driven(model)
            errors, _ = fit.roll(model, take(driven, _thinned(rows, _CHECKED_WINDOWS)))
            loss = MeanLoss.sized_to(errors, model.system)
            snapshots = fit.fit_compensation(model, loss, driven, rows, self._steps, self._seed + index, tick)
            checked = take(driven, _thinned(held_out, _CHECKED_WINDOWS))
            scores = (
                [float(loss(fit.roll(snapshot, checked)[0])) for snapshot in snapshots]
                if len(held_out)
                else []
            )
            return snapshots, scores, take(driven, _thinned(held_out, _NOISE_WINDOWS))

        results = side_by_side(job, _FITS, self._steps + actuator_steps, "Learning the mean", self._progress)
        best = _best_snapshot([scores for _, scores, _ in results[:FOLDS]])
        return [snapshots[best] for snapshots, _, _ in results], [driven for _, _, driven in results[:FOLDS]]

    def fit_noise(self, models: list[BeliefModel], held_out: list[Driven]) -> BeliefModel:
        fit, steps = NoiseFit(), self._steps // 2 + 1
        parts = [fit.residuals(model, driven) for model, driven in zip(models, held_out, strict=False)]
        fold_of = np.concatenate([np.full(len(part.errors), index) for index, part in enumerate(parts)])
        residuals = join(parts)
        model = with_guessed_levels(models[_WHOLE], residuals)

        def job(index: int, tick: Tick) -> tuple[list[BeliefModel], list[tuple[np.ndarray, np.ndarray]]]:
            snapshots = fit.fit(
                model, residuals, np.flatnonzero(fold_of != index), steps, self._seed + index, tick
            )
            if index == _WHOLE:
                return snapshots, []
            checked = take(residuals, _thinned(np.flatnonzero(fold_of == index), _CHECKED_WINDOWS))
            return snapshots, [fit.scores(snapshot, checked) for snapshot in snapshots]

        results = side_by_side(job, _FITS, steps, "Learning the noise", self._progress)
        scores = [scores for _, scores in results[:FOLDS]]
        best = _best_snapshot([[loss.mean() for loss, _ in fold] for fold in scores])
        distances = np.concatenate([fold[best][1] for fold in scores])
        factor = calibration(distances, len(model.system.indices(model.system.position)))
        model = results[_WHOLE][0][best]
        return dataclasses.replace(model, noise=model.noise.scaled(factor))


def _thinned(rows: Rows, most: int) -> Rows:
    return rows[:: max(math.ceil(len(rows) / most), 1)]


def _best_snapshot(losses_by_fold: Sequence[Sequence[float]]) -> int:
    import os

    if os.environ.get("DBG"):
        print(np.round(np.mean(losses_by_fold, axis=0), 3))
    losses = np.nan_to_num(np.mean(losses_by_fold, axis=0), nan=np.inf, posinf=np.inf)
    if np.isinf(losses.min()):
        raise TrainingError("Training diverged. Check the logs' units and the vehicle's sizes.")
    return int(losses.argmin())


def _system_for(vehicle: PathLike | Vehicle | System, logs: Sequence[Log]) -> System:
    if isinstance(vehicle, System):
        return vehicle
    described = read_vehicle(vehicle)
    for log in logs:
        log.require(*Car.states)
    return Car.for_logs(described, [log.channels for log in logs])


def _unlearned(system: System, logs: Sequence[Log]) -> tuple[str, ...]:
    notes = []
    for column in system.columns:
        values = np.concatenate([log.channels.get(column, np.zeros(1)) for log in logs])
        if np.nanmax(values) == np.nanmin(values):
            notes.append(f"'{column}' never changes in the logs, so its effect was not learned.")
    try:
        system.reading(system.controls)
    except InputError as error:
        notes.append(f"It can predict but not plan. {error}")
    return tuple(notes)
