"""Training and scoring every variant with several seeds. Runs are stored, so the study resumes."""

import hashlib
import io
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from beliefdrive.belief.model import BeliefModel
from beliefdrive.errors import InputError
from beliefdrive.files import PathLike, write_atomically
from beliefdrive.learning.crew import Crew
from beliefdrive.learning.evaluation import Evaluation
from beliefdrive.learning.scores import evaluate
from beliefdrive.learning.stages import Recipe, Stages
from beliefdrive.learning.track import LogSource, read_logs
from beliefdrive.learning.training import first_model, training_set
from beliefdrive.logs import Log
from beliefdrive.progress import Progress, silent
from beliefdrive.studies.findings import MEASURES, Ablation
from beliefdrive.studies.variants import variants
from beliefdrive.systems.system import System
from beliefdrive.systems.vehicle import Vehicle, read_vehicle

_TRAINING_SHARE = 0.75


def ablate(
    logs: LogSource | Iterable[LogSource],
    vehicle: PathLike | Vehicle | System,
    folder: PathLike,
    *,
    test: LogSource | Iterable[LogSource] | None = None,
    seeds: int = 3,
    horizon: float | None = None,
    recipe: Recipe | None = None,
    mapping: PathLike | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Ablation:
    """Train each variant on `logs` with `seeds` seeds from `seed` on, and score it on `test`.

    Without `test`, the last quarter of each log is held out. Runs that `folder` holds from the same logs and
    settings are not repeated.
    """
    if not 1 <= seeds <= 100:
        raise InputError(f"seeds is {seeds}, but must be from 1 to 100.")
    described = vehicle if isinstance(vehicle, System) else read_vehicle(vehicle)
    training = read_logs(logs, mapping)
    if test is None:
        scored = [_part(log, _TRAINING_SHARE, 1.0) for log in training]
        training = [_part(log, 0.0, _TRAINING_SHARE) for log in training]
    else:
        scored = read_logs(test, mapping)
    recipes = variants(recipe or Recipe())
    untrained = first_model(described, training, horizon, None, recipe or Recipe(), seed)
    # This also refuses test logs that cannot be scored, before any long work.
    block = evaluate(untrained, scored).block
    study = _fingerprint(training, scored, untrained, described)

    def path_of(variant: Recipe, run_seed: int) -> Path:
        return (
            Path(folder) / f"{hashlib.sha256(f'{study}{variant}'.encode()).hexdigest()[:16]}_{run_seed}.npy"
        )

    # Variants that differ in their noise alone share one fitted mean.
    families: dict[Recipe, list[Recipe]] = {}
    for variant in recipes.values():
        families.setdefault(replace(variant, noise="hybrid"), []).append(variant)
    runs = [(family, run_seed) for family in families for run_seed in range(seed, seed + seeds)]
    for done, (family, run_seed) in enumerate(runs):
        progress("Training variants", done / len(runs))
        missing = [variant for variant in families[family] if not path_of(variant, run_seed).exists()]
        if missing:
            first = first_model(described, training, horizon, None, family, run_seed)
            crew = Crew(lambda *_, done=done: progress("Training variants", done / len(runs)))
            stages = Stages(training_set(first, training, run_seed), family, run_seed, crew)
            models = crew.run(partial(_train_family, stages, first, missing), salvage=False)
            for variant, model in zip(missing, models, strict=True):
                _store(evaluate(model, scored), path_of(variant, run_seed))
    progress("Training variants", 1.0)

    results = {}
    for name, variant in recipes.items():
        stored = np.stack(
            [np.load(path_of(variant, run_seed)) for run_seed in range(seed, seed + seeds)], axis=1
        )
        results[name] = dict(zip(MEASURES, stored, strict=True))
    return Ablation(results, untrained.horizon, block)


def _train_family(stages: Stages, first: BeliefModel, family: Sequence[Recipe]) -> list[BeliefModel]:
    means = stages.fit_mean(stages.fit_physics(first))
    return [replace(stages, recipe=variant).fit_noise(means) for variant in family]


def _store(evaluation: Evaluation, path: Path) -> None:
    content = io.BytesIO()
    np.save(content, np.array([getattr(evaluation.final, measure) for measure in MEASURES], np.float64))
    write_atomically(path, content.getvalue())


def _part(log: Log, begin: float, end: float) -> Log:
    rows = slice(min(int(begin * len(log.time)), len(log.time) - 1), max(int(end * len(log.time)), 1))
    return replace(
        log, time=log.time[rows], channels={name: values[rows] for name, values in log.channels.items()}
    )


def _fingerprint(
    training: Sequence[Log], scored: Sequence[Log], model: BeliefModel, vehicle: Vehicle | System
) -> str:
    digest = hashlib.sha256(f"{version('beliefdrive')} {len(training)} {model.horizon} {vehicle}".encode())
    for log in (*training, *scored):
        for name, values in (("time", log.time), *sorted(log.channels.items())):
            digest.update(name.encode() + values.tobytes())
    return digest.hexdigest()
