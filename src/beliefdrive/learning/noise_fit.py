"""Fitting the noise to errors that the mean made on driving it had not seen, and calibrating it."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from beliefdrive.belief.covariance import Square
from beliefdrive.belief.ilstm import Memory
from beliefdrive.belief.model import BeliefModel, Linearisation, Motion
from beliefdrive.belief.noise import NoiseModel
from beliefdrive.learning.batches import over_windows
from beliefdrive.learning.descent import Descent
from beliefdrive.learning.examples import Rows
from beliefdrive.learning.losses import belief_loss, mahalanobis
from beliefdrive.learning.mean_fit import H, Driven, roll_mean
from beliefdrive.learning.scores import COVERAGE, region_size
from beliefdrive.systems.frames import body_axes

_LEVEL_PACE = 5.0
"""The noise's levels may be far from their guesses, so they move this much faster than the network."""


class Residuals(NamedTuple):
    """An example after the mean's stage."""

    recalled: Float[Array, "past recalled"]
    motions: Motion
    linear: Linearisation
    errors: Float[Array, "steps states"]


def _residuals(model: BeliefModel, driven: Driven) -> Residuals:
    errors, motions = roll_mean(model, driven)
    return Residuals(driven.recalled, motions, jax.vmap(model.linearise)(motions), errors)


def _roll_cov(model: BeliefModel, residuals: Residuals) -> Float[Array, "steps states states"]:
    def step(carry: tuple[Square, Memory], inputs: tuple[Motion, Linearisation]) -> tuple[tuple, Square]:
        carry = model.spread(*carry, *inputs)
        return carry, carry[0]

    start = model.noise.start_cov(body_axes(model.system, residuals.motions.state[0]))
    carry = (start, model.start_noise(residuals.recalled))
    return jax.lax.scan(step, carry, (residuals.motions, residuals.linear))[1]


def _scores(model: BeliefModel, residuals: Residuals) -> tuple[Array, Float[Array, " steps"]]:
    """The loss, and the position's squared Mahalanobis distance at each step."""
    position = model.system.indices(model.system.position)
    cov = _roll_cov(model, residuals)
    loss = jax.vmap(lambda error, cov: belief_loss(error, cov, position))(residuals.errors, cov)
    distance, _ = jax.vmap(mahalanobis)(residuals.errors[:, position], cov[:, position][:, :, position])
    return loss.mean(), distance


def _with_change(model: BeliefModel, change: NoiseModel) -> BeliefModel:
    """The model with `change`'s network, and its own levels moved by `change`'s."""
    levels = jax.tree.map(
        lambda level, shift: level + _LEVEL_PACE * shift,
        dataclasses.replace(model.noise, network=None),
        dataclasses.replace(change, network=None),
    )
    return dataclasses.replace(model, noise=dataclasses.replace(levels, network=change.network))


def _loss(change: NoiseModel, model: BeliefModel, batch: Residuals, step: Array) -> Array:
    return jnp.mean(jax.vmap(_scores, (None, 0))(_with_change(model, change), batch)[0])


class NoiseFit:
    """Holds the compiled functions, which every fold shares."""

    def __init__(self) -> None:
        self.residuals = over_windows(_residuals)
        self.scores = over_windows(_scores)
        self._descent = Descent(_loss, rate=H("NLR", 6e-3), decay=H("NWD", 0.3), batch_size=int(H("NBS", 32)))

    def fit(
        self,
        model: BeliefModel,
        residuals: Residuals,
        rows: Rows,
        steps: int,
        seed: int,
        tick: Callable[[], None],
    ) -> list[BeliefModel]:
        """The model at each snapshot of the descent."""
        unchanged = jax.tree.map(np.zeros_like, model.noise)
        change = dataclasses.replace(unchanged, network=model.noise.network)
        changes = self._descent.run(change, model, residuals, rows, steps, seed, tick)
        return [_with_change(model, change) for change in changes]


def with_guessed_levels(model: BeliefModel, residuals: Residuals) -> BeliefModel:
    """Noise levels of the right order: half of each early error at the start, and growth to match the last."""
    size = np.quantile(np.abs(residuals.errors), 0.7, axis=0) + 1e-6
    span = len(size) * model.dt
    forces = np.array(list(model.system.forces.values()))
    levels = (
        0.03 * forces * np.sqrt(span),
        0.5 * np.minimum(size[0] / np.sqrt(model.dt), size[-1] / np.sqrt(span)),
        0.5 * size[0],
    )
    noise = NoiseModel(model.noise.network, *(np.log(level).astype(np.float32) for level in levels))
    return dataclasses.replace(model, noise=noise)


def calibration(distances: Float[np.ndarray, "n steps"], dimensions: int) -> float:
    """The factor on every deviation with which the 95% regions hold 95% of these held-out positions."""
    return float(np.sqrt(np.quantile(distances, COVERAGE) / region_size(dimensions)))
