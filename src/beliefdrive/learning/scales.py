"""The sizes that a model takes from its logs: its envelope, its usual surprise, and the variants' limits."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from beliefdrive.belief.architecture import mirror_signs
from beliefdrive.belief.envelope import Envelope
from beliefdrive.belief.model import BeliefModel
from beliefdrive.learning.compiled import Compiled
from beliefdrive.learning.examples import Examples, Rows, take, thinned
from beliefdrive.learning.mean_fit import Driven, actuated

_WINDOWS = 1500
_LIMIT_IN_DEVIATIONS = 3.0


@Compiled
def _along_the_log(model: BeliefModel, driven: Driven) -> tuple[Array, Array]:
    states = jnp.concatenate([driven.start.state[None], driven.truth[:-1]])
    steps = (states, driven.efforts, driven.ground, driven.truth)

    def measure(step: tuple[Array, Array, Array, Array]) -> tuple[Array, Array]:
        state, effort, ground, _ = step
        return jnp.concatenate([model.features(state, effort), ground, jnp.ones(1)]), model.surprise(*step)

    return jax.lax.map(measure, steps)


def _samples(model: BeliefModel, examples: Examples, rows: Rows) -> list[Float[np.ndarray, "n values"]]:
    """At logged states: the features followed by the ground and a 1, and the physics' surprise."""
    parts = _along_the_log(model, actuated(model, take(examples, thinned(rows, _WINDOWS))))
    return [part[:, 1:].reshape(-1, part.shape[-1]) if part.shape[1] > 1 else part[:, 0] for part in parts]


def envelope_of(model: BeliefModel, examples: Examples, rows: Rows) -> Envelope:
    mirrored = mirror_signs(model.system, model.architecture).features < 0
    return Envelope.around(_samples(model, examples, rows)[0][:, : len(mirrored)], mirrored)


def with_surprise_scale(model: BeliefModel, examples: Examples, rows: Rows) -> BeliefModel:
    size = np.abs(_samples(model, examples, rows)[1])
    # The mean keeps the scale real in a log that is mostly free of noise.
    scale = np.maximum(np.quantile(size, 0.7, axis=0), 0.3 * size.mean(axis=0)) + 1e-6
    return dataclasses.replace(model, surprise_scale=scale.astype(np.float32))


def with_state_space(model: BeliefModel, examples: Examples, rows: Rows) -> BeliefModel:
    """Size the corrections in state space, and without physics fit the map that stands in for it."""
    if model.architecture.space == "force":
        return model
    regressors, surprise = _samples(model, examples, rows)
    rates = surprise.astype(np.float64) / model.dt
    if model.linear is not None:
        linear: Any = np.linalg.lstsq(regressors.astype(np.float64), rates, rcond=1e-5)[0]
        model = dataclasses.replace(
            model, linear=linear.T.astype(np.float32), envelope=envelope_of(model, examples, rows)
        )
        rates = rates - regressors @ linear
    corrected = model.system.indices(model.architecture.force_names(model.system))
    limits = _LIMIT_IN_DEVIATIONS * np.sqrt(np.mean(rates[:, corrected] ** 2, axis=0)) + 1e-6
    return dataclasses.replace(model, force_limits=limits.astype(np.float32))
