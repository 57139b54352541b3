"""The losses of the mean's networks, over whole rollouts: the actuators' correction, and the forces'."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from beliefdrive.belief.architecture import mirror_signs
from beliefdrive.belief.ilstm import ILstm
from beliefdrive.belief.model import BeliefModel, Drive, MeanMemory, Motion, Start
from beliefdrive.learning.compiled import Compiled
from beliefdrive.learning.descent import Objective
from beliefdrive.learning.examples import Examples
from beliefdrive.learning.losses import MeanLoss, sensor_errors
from beliefdrive.systems.system import State

_FORCE_PENALTY = 2.0
"""The loss for corrections at their limits. It leaves to the physics what the physics can explain."""
_SENSOR_FLOOR = 1e-3


class Driven(NamedTuple):
    """An example after the actuators' stage."""

    start: Start
    efforts: Float[Array, "steps controls"]
    ground: Float[Array, "steps ground"]
    truth: Float[Array, "steps states"]


class MeanContext(NamedTuple):
    model: BeliefModel
    loss: MeanLoss
    one_step: bool
    """Whether each step starts from the logged state, as in the ablation."""


def _actuate(model: BeliefModel, example: Examples) -> tuple[Driven, Float[Array, "steps sensors"]]:
    past, commands, ground = example.window.split(model.system.delays(), model.dt)
    drive, past_efforts = model.replay_actuators(past)

    def step(drive: Drive, command: Array) -> tuple[Drive, tuple[Array, Array]]:
        drive, effort = model.actuate(drive, command)
        return drive, (effort, model.sensed(drive))

    _, path = jax.lax.scan(step, drive, commands)
    efforts, sensed = path
    return Driven(model.look_back(past, past_efforts), efforts, ground, example.truth), sensed


@Compiled
def actuated(model: BeliefModel, example: Examples) -> Driven:
    return _actuate(model, example)[0]


def roll_mean(
    model: BeliefModel, driven: Driven, one_step: Array | bool
) -> tuple[Float[Array, "steps states"], Motion]:
    """The error of the mean after each step, and each step's motion."""

    def step(
        carry: tuple[State, MeanMemory], inputs: tuple[Array, Array, State]
    ) -> tuple[tuple, tuple[State, Motion]]:
        effort, ground, truth = inputs
        state, memory, motion = model.move(*carry, effort, ground)
        return (jnp.where(one_step, truth, state), memory), (state - truth, motion)

    start = (driven.start.state, model.start_mean(driven.start))
    return jax.lax.scan(step, start, (driven.efforts, driven.ground, driven.truth))[1]


@Compiled
def mean_errors(shared: tuple[BeliefModel, Array], driven: Driven) -> Float[Array, "steps states"]:
    return roll_mean(shared[0], driven, shared[1])[0]


def _actuator_loss(network: ILstm, model: BeliefModel, example: Examples) -> Array:
    _, sensed = _actuate(dataclasses.replace(model, actuator=network), example)
    return jnp.log(jnp.mean(jnp.sqrt(sensor_errors(sensed, example.measured) ** 2 + _SENSOR_FLOOR**2)))


def _compensation_loss(network: ILstm, context: MeanContext, driven: Driven) -> Array:
    model = dataclasses.replace(context.model, compensation=network)
    errors, motions = roll_mean(model, driven, context.one_step)
    penalty = _FORCE_PENALTY * model.architecture.physics

    def of_step(step: tuple[Array, Array, Array]) -> Array:
        error, scale, forces = step
        loss = context.loss._replace(scale=scale)
        return loss(error) + penalty * jnp.mean((forces / model.force_limits) ** 2)

    # As a loop, since the kernel would write out each step of an expression over arrays.
    return jax.lax.map(of_step, (errors, context.loss.scale, motions.forces)).mean()


def _mirror_of(network: ILstm, context: MeanContext) -> ILstm:
    return network.with_signs(*mirror_signs(context.model.system, context.model.architecture))


ACTUATOR = Objective(_actuator_loss, lambda model: model.actuator)
COMPENSATION = Objective(_compensation_loss, lambda context: context.model.compensation, _mirror_of)
