"""Fitting a system's parameters to whole rollouts, by Levenberg-Marquardt with robust weights.

The parameters differ in effect by many orders of magnitude, which a second-order method takes in its
stride for any system, with no learning rate to tune.
"""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from beliefdrive.belief.model import BeliefModel
from beliefdrive.errors import TrainingError
from beliefdrive.learning.examples import Examples, Rows, take
from beliefdrive.learning.losses import MeanLoss
from beliefdrive.systems.parameters import FreeParameters
from beliefdrive.systems.system import System

_WINDOWS = 256
_SCORED_STEPS = 12
_PRIOR = 2e-3
"""The loss for each squared unit by which a free parameter leaves its guess, where the data's loss is about 2."""
_LONGEST_STEP = 1.5

Vector = Float[np.ndarray, " free"]


class PhysicsFit:
    def __init__(self, model: BeliefModel, examples: Examples) -> None:
        self._system, self._examples = model.system, examples
        self._free = FreeParameters(model.system, model.system.fixed)
        self.guess: Vector = self._free.guess
        steps = examples.truth.shape[1]
        # Denser at first, where lags show.
        self._scored = np.unique(np.round(np.linspace(0, 1, _SCORED_STEPS) ** 1.5 * (steps - 1)).astype(int))

        def errors(vector: Array, batch: Examples) -> Array:
            physics = dataclasses.replace(model, system=self._free.module(vector), actuator=None)
            return jax.vmap(lambda example: _errors(physics, example)[self._scored])(batch)

        self._errors = jax.jit(errors)
        self._jacobian = jax.jit(jax.jacfwd(errors, argnums=0))

    def system(self, vector: Vector) -> System:
        return jax.tree.map(np.asarray, jax.jit(self._free.module)(vector))

    def improve(
        self, vector: Vector, rows: Rows, reach: float, iterations: int, tick: Callable[[], None]
    ) -> Vector:
        """Better parameters for the examples `rows`, scored over the first share `reach` of the horizon."""
        if len(vector) == 0:
            return vector
        batch = jax.device_put(
            take(self._examples, rows[np.linspace(0, len(rows) - 1, _WINDOWS).astype(int)])
        )
        used = self._scored <= max(reach * self._scored[-1], 1)
        errors, damping = np.asarray(self._errors(vector, batch))[:, used], 1e-2
        if not np.isfinite(errors).all():
            raise TrainingError(
                "The physics diverges on these logs. Check their units and the vehicle's sizes."
            )

        for _ in range(iterations):
            loss = MeanLoss.sized_to(errors, self._system)
            # Weighted least squares with these weights has the robust loss's gradient at this point.
            weight = np.sqrt(loss.weight / loss.sizes(errors) / errors[..., 0].size)
            weight = weight * np.sqrt(loss.same_group.sum(axis=0)) / loss.scale
            jacobian = np.asarray(self._jacobian(vector, batch))[:, used] * weight[..., None]
            jacobian = np.nan_to_num(jacobian.reshape(-1, len(vector)).astype(np.float64), posinf=0, neginf=0)
            gradient = jacobian.T @ (errors * weight).ravel() + 2 * _PRIOR * (vector - self.guess)
            curvature = jacobian.T @ jacobian + 2 * _PRIOR * np.eye(len(vector))

            cost = loss(errors) + _PRIOR * np.sum((vector - self.guess) ** 2)
            for _ in range(8):
                step = np.linalg.solve(curvature + damping * np.eye(len(vector)), gradient)
                trial = (vector - step / max(1, np.abs(step).max() / _LONGEST_STEP)).astype(np.float32)
                trial_errors = np.asarray(self._errors(trial, batch))[:, used]
                if loss(trial_errors) + _PRIOR * np.sum((trial - self.guess) ** 2) < cost:
                    vector, errors, damping = trial, trial_errors, damping / 4
                    break
                damping *= 5
            tick()
        return vector


def _errors(model: BeliefModel, example: Examples) -> Float[Array, "steps states+sensors"]:
    past, commands, ground = example.window.split(model.system.delays(), model.dt)
    no_forces = jnp.zeros(len(model.system.forces))

    def step(carry: tuple, inputs: tuple[Array, Array]) -> tuple[tuple, Array]:
        drive, effort = model.actuate(carry[1], inputs[0])
        state = model.system.step(carry[0], effort, inputs[1], no_forces, model.dt)
        return (state, drive), jnp.concatenate([state, model.sensed(drive)])

    _, predicted = jax.lax.scan(step, (past.states[-1], model.replay_actuators(past)[0]), (commands, ground))
    return predicted - jnp.concatenate([example.truth, example.measured], axis=-1)
