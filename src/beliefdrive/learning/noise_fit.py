"""The loss of the noise, on errors that the mean made where it had not been fitted, and its calibration."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from beliefdrive.belief.covariance import Square
from beliefdrive.belief.ilstm import Memory
from beliefdrive.belief.model import BeliefModel, Linearisation, Motion
from beliefdrive.belief.noise import NoiseModel
from beliefdrive.learning.compiled import Compiled
from beliefdrive.learning.descent import Objective
from beliefdrive.learning.losses import belief_loss, mahalanobis
from beliefdrive.learning.mean_fit import Driven, roll_mean
from beliefdrive.learning.scores import COVERAGE, region_size
from beliefdrive.systems.frames import body_axes

_LEVEL_PACE = 5.0
"""The noise's levels may be far from their guesses, so they move this much faster than the network."""
_SWITCHED_OFF = -25.0
"""A log level at which a part of the noise is nothing, and has no gradient that could bring it back."""


class Residuals(NamedTuple):
    """An example after the mean's stage."""

    recalled: Float[Array, "past recalled"]
    motions: Motion
    linear: Linearisation
    errors: Float[Array, "steps states"]


class NoiseContext(NamedTuple):
    model: BeliefModel
    one_step: bool


@Compiled
def residuals_of(context: NoiseContext, driven: Driven) -> Residuals:
    errors, motions = roll_mean(context.model, driven, context.one_step)
    return Residuals(driven.start.recalled, motions, jax.lax.map(context.model.linearise, motions), errors)


def _scores(
    context: NoiseContext, residuals: Residuals
) -> tuple[Float[Array, " steps"], Float[Array, " steps"]]:
    """The loss, and the position's squared Mahalanobis distance, at each step."""
    model = context.model
    position = model.system.indices(model.system.position)

    def step(
        carry: tuple[Square, Memory], inputs: tuple[Motion, Linearisation, Array]
    ) -> tuple[tuple, tuple]:
        (cov, memory), (motion, linear, error) = carry, inputs
        cov = jnp.where(context.one_step, model.noise.start_cov(linear.axes), cov)
        cov, memory = model.spread(cov, memory, motion, linear)
        distance, _ = mahalanobis(error[np.array(position)], cov[np.ix_(position, position)])
        return (cov, memory), (belief_loss(error, cov, position), distance)

    start = model.noise.start_cov(body_axes(model.system, residuals.motions.state[0]))
    inputs = (residuals.motions, residuals.linear, residuals.errors)
    return jax.lax.scan(step, (start, model.start_noise(residuals.recalled)), inputs)[1]


@Compiled
def distances(context: NoiseContext, residuals: Residuals) -> Float[Array, " steps"]:
    return _scores(context, residuals)[1]


def _paced(noise: NoiseModel, factor: float) -> NoiseModel:
    levels = (noise.log_force_level, noise.log_state_level, noise.log_start_spread)
    return NoiseModel(noise.network, *(level * np.float32(factor) for level in levels))


def with_weights(context: NoiseContext, weights: NoiseModel) -> NoiseContext:
    return context._replace(model=dataclasses.replace(context.model, noise=_paced(weights, _LEVEL_PACE)))


NOISE = Objective(
    lambda weights, context, residuals: jnp.mean(_scores(with_weights(context, weights), residuals)[0]),
    lambda context: _paced(context.model.noise, 1 / _LEVEL_PACE),
)


def with_guessed_levels(model: BeliefModel, errors: Float[Array, "n steps states"], kind: str) -> BeliefModel:
    """Levels of the right order: half of each first error at the start, and growth to match the last."""
    size = np.quantile(np.abs(errors), 0.7, axis=0) + 1e-6
    span = len(size) * model.dt
    forces = np.log(0.03 * model.force_limits * np.sqrt(span))
    states = np.log(0.5 * np.minimum(size[0] / np.sqrt(model.dt), size[-1] / np.sqrt(span)))
    levels = (
        np.full_like(forces, _SWITCHED_OFF) if kind == "unstructured" else forces,
        np.full_like(states, _SWITCHED_OFF) if kind == "structured" else states,
        np.log(0.5 * size[0]),
    )
    return dataclasses.replace(
        model, noise=NoiseModel(model.noise.network, *(v.astype(np.float32) for v in levels))
    )


def calibration(distances: Float[np.ndarray, "n steps"], dimensions: int) -> float:
    """The factor on every deviation with which the 95% regions hold 95% of these held-out positions."""
    return float(np.sqrt(np.quantile(distances, COVERAGE) / region_size(dimensions)))
