"""Fitting the networks of the mean, on whole rollouts: the actuators' correction, then the forces'."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from beliefdrive.belief.envelope import Envelope
from beliefdrive.belief.ilstm import ILstm, Memory
from beliefdrive.belief.model import BeliefModel, Drive, Motion, mirror_signs
from beliefdrive.learning.batches import over_windows
from beliefdrive.learning.descent import Descent
from beliefdrive.learning.examples import Examples, Rows, take
from beliefdrive.learning.losses import MeanLoss
from beliefdrive.systems.system import State
import os

H = lambda k, d: float(os.environ.get(k, d))


class Driven(NamedTuple):
    """An example after the actuators' stage."""

    start: State
    recalled: Float[Array, "past recalled"]
    efforts: Float[Array, "steps controls"]
    ground: Float[Array, "steps ground"]
    truth: Float[Array, "steps states"]


def _actuate(model: BeliefModel, example: Examples) -> tuple[Driven, Float[Array, "steps sensors"]]:
    past, commands, ground = example.window.split(model.system.delays(), model.dt)
    drive, past_efforts = model.replay_actuators(past)

    def step(drive: Drive, command: Array) -> tuple[Drive, tuple[Array, Array]]:
        drive, effort = model.actuate(drive, command)
        return drive, (effort, model.sensed(drive))

    _, (efforts, sensed) = jax.lax.scan(step, drive, commands)
    return Driven(past.states[-1], model.recall(past, past_efforts), efforts, ground, example.truth), sensed


def roll_mean(model: BeliefModel, driven: Driven) -> tuple[Float[Array, "steps states"], Motion]:
    """The error of the mean after each step, and each step's motion."""

    def step(carry: tuple[State, Memory], inputs: tuple[Array, Array]) -> tuple[tuple, tuple[State, Motion]]:
        state, memory, motion = model.move(*carry, *inputs)
        return (state, memory), (state, motion)

    start = (driven.start, model.compensation.start(driven.recalled))
    _, (states, motions) = jax.lax.scan(step, start, (driven.efforts, driven.ground))
    return states - driven.truth, motions


def _along_the_log(model: BeliefModel, driven: Driven) -> tuple[Array, Array]:
    """The features and the physics' surprise at each logged state."""
    states = jnp.concatenate([driven.start[None], driven.truth[:-1]])
    features = jax.vmap(model.features)(states, driven.efforts)
    return features, jax.vmap(model.surprise)(states, driven.efforts, driven.ground, driven.truth)


def _actuator_loss(network: ILstm, model: BeliefModel, batch: Examples, step: Array) -> Array:
    _, sensed = jax.vmap(_actuate, (None, 0))(dataclasses.replace(model, actuator=network), batch)
    return jnp.log(jnp.mean(jnp.sqrt((sensed - batch.measured) ** 2 + 1e-6)))


def _compensation_loss(
    network: ILstm, context: tuple[BeliefModel, MeanLoss], batch: Driven, step: Array
) -> Array:
    model, loss = context
    # Every other step trains the network's mirror image, so that a left turn also teaches the right turn.
    signs = (jnp.where(step % 2 == H("MIR", 1), sign, 1.0) for sign in mirror_signs(model.system))
    model = dataclasses.replace(model, compensation=network.with_signs(*signs))
    errors, motions = jax.vmap(roll_mean, (None, 0))(model, batch)
    effort = jnp.mean((motions.forces / np.float32(list(model.system.forces.values()))) ** 2)
    return loss(errors) + H("EFF", 0.5) * effort


class MeanFit:
    """Holds the compiled functions, which every fold shares."""

    def __init__(self, examples: Examples) -> None:
        self._examples = examples
        self._actuate = over_windows(lambda model, example: _actuate(model, example)[0])
        self._along_the_log = over_windows(_along_the_log)
        self.roll = over_windows(roll_mean)
        self._actuator_descent = Descent(_actuator_loss, rate=1e-2, decay=0.02, batch_size=32)
        self._descent = Descent(
            _compensation_loss, rate=H("LR", 5e-3), decay=H("WD", 0.1), batch_size=int(H("BS", 64))
        )

    def fit_actuator(
        self, model: BeliefModel, rows: Rows, steps: int, seed: int, tick: Callable[[], None]
    ) -> BeliefModel:
        if model.actuator is None:
            return model
        network = self._actuator_descent.run(model.actuator, model, self._examples, rows, steps, seed, tick)[
            -1
        ]
        return dataclasses.replace(model, actuator=network)

    def driven(self, model: BeliefModel) -> Driven:
        return self._actuate(model, self._examples)

    def scales(self, model: BeliefModel, rows: Rows) -> tuple[Envelope, Float[np.ndarray, " states"]]:
        """The envelope of these examples, and the usual size of the physics' surprises in them."""
        sample = take(self._examples, rows[:: len(rows) // 1500 + 1])
        features, surprise = self._along_the_log(model, self._actuate(model, sample))
        envelope = Envelope.around(
            features.reshape(-1, features.shape[-1]), mirror_signs(model.system)[1] < 0
        )
        return envelope, (np.quantile(np.abs(surprise), 0.7, axis=(0, 1)) + 1e-7).astype(np.float32)

    def fit_compensation(
        self,
        model: BeliefModel,
        loss: MeanLoss,
        driven: Driven,
        rows: Rows,
        steps: int,
        seed: int,
        tick: Callable[[], None],
    ) -> list[BeliefModel]:
        """The model at each snapshot of the descent."""
        networks = self._descent.run(model.compensation, (model, loss), driven, rows, steps, seed, tick)
        return [dataclasses.replace(model, compensation=network) for network in networks]
