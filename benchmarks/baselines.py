"""A fitted bicycle and a multistep GRU, to compare with on the same folds.

Both read what our model reads: a second of history, then the commands, roll and pitch. Both learn on whole
rollouts, keep their best checkpoint on a validation share, and take their covariance from its errors.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from beliefdrive.belief.window import Window
from beliefdrive.learning.examples import TrainingSet, take, thinned
from beliefdrive.systems.vehicle import GRAVITY, Vehicle

Rollout = Callable[[Any, Window], Array]
"""From weights and a window to the velocities (vx, vy, yaw rate) after each step."""


class Baseline(NamedTuple):
    positions: Callable[[Window], Array]
    cov: np.ndarray
    """At each step, in the start's frame."""


def bicycle(data: TrainingSet, vehicle: Vehicle, dt: float) -> Baseline:
    """A kinematic bicycle with understeer, slip, steering lag and offset, drive, brake, drag and slope."""
    speed = np.sqrt(GRAVITY * vehicle.wheelbase)

    def rollout(p: dict[str, Array], window: Window) -> Array:
        _, commands, ground = window.split(jnp.zeros(3), dt)

        def step(velocity: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
            (throttle, brake, steer), (_, pitch) = inputs
            v, angle = velocity[0] / speed, vehicle.max_steer * ((1 + p["gain"]) * steer + 0.1 * p["offset"])
            push = (
                (0.5 + p["drive"] - p["fade"] * v) * throttle
                - (0.5 + p["brake"]) * brake
                + (1 + p["slope"]) * pitch
            )
            drag = p["rolling"] + p["drag"] * v + 0.01 * p["air"] * v**2 + p["scrub"] * v * angle**2
            vx = jnp.maximum(velocity[0] + dt * GRAVITY * (push - 0.3 * drag), 0)
            steady = (
                vx * jnp.tan(angle) / vehicle.wheelbase / (1 + 0.02 * jnp.exp(3 * p["understeer"]) * v**2)
            )
            yaw_rate = velocity[2] + jax.nn.sigmoid(3 * p["lag"]) * (steady - velocity[2])
            vy = vehicle.wheelbase * yaw_rate * (p["lever"] - 0.1 * p["slip"] * v**2) + 0.1 * p["mount"] * vx
            return (jnp.stack([vx, vy, yaw_rate]),) * 2

        return jax.lax.scan(step, window.states[-1, 3:], (commands, ground))[1]

    names = [
        "gain",
        "offset",
        "drive",
        "fade",
        "brake",
        "slope",
        "rolling",
        "drag",
        "air",
        "scrub",
        "understeer",
        "lag",
        "lever",
        "slip",
        "mount",
    ]
    return _fit(rollout, {name: jnp.zeros(()) for name in names}, data, dt, rate=2e-2)


def gru(data: TrainingSet, dt: float) -> Baseline:
    """64 units that read the history and then predict the changes of velocity, fed by their own output."""
    truth, inputs = data.examples.truth[..., 3:], data.examples.window
    rows = (truth, inputs.commands, inputs.ground)
    centre, spread = (np.concatenate([f(part, axis=(0, 1)) for part in rows]) for f in (np.mean, np.std))
    change = np.diff(truth, axis=1).std(axis=(0, 1))
    cell = eqx.nn.GRUCell(len(centre), 64, key=jax.random.key(0))
    head = jax.tree.map(lambda w: 0.1 * w, eqx.nn.Linear(64, 3, key=jax.random.key(1)))

    def rollout(weights: tuple[eqx.nn.GRUCell, eqx.nn.Linear], window: Window) -> Array:
        past, commands, ground = window.split(jnp.zeros(3), dt)

        def read(hidden: Array, row: tuple[Array, ...]) -> Array:
            return weights[0]((jnp.concatenate(row) - centre) / (spread + 1e-3), hidden)

        def step(
            carry: tuple[Array, Array], inputs: tuple[Array, Array]
        ) -> tuple[tuple[Array, Array], Array]:
            hidden = read(carry[0], (carry[1], *inputs))
            velocity = carry[1] + change * weights[1](hidden)
            return (hidden, velocity), velocity

        history = (past.states[:-1, 3:], past.commands, past.ground)
        hidden, _ = jax.lax.scan(lambda hidden, row: (read(hidden, row), None), jnp.zeros(64), history)
        return jax.lax.scan(step, (hidden, past.states[-1, 3:]), (commands, ground))[1]

    return _fit(rollout, (cell, head), data, dt, rate=3e-3)


def _fit(
    rollout: Rollout, weights: Any, data: TrainingSet, dt: float, rate: float, steps: int = 1200
) -> Baseline:
    @jax.jit
    def predict(weights: Any, windows: Window) -> tuple[Array, Array]:
        after = jax.vmap(rollout, (None, 0))(weights, windows)
        vx, vy, yaw_rate = (
            jnp.moveaxis(after + jnp.concatenate([windows.states[:, -1:, 3:], after[:, :-1]], 1), -1, 0) / 2
        )
        heading = dt * (jnp.cumsum(yaw_rate, axis=1) - yaw_rate / 2)
        moves = jnp.stack(
            [vx * jnp.cos(heading) - vy * jnp.sin(heading), vx * jnp.sin(heading) + vy * jnp.cos(heading)], -1
        )
        return dt * jnp.cumsum(moves, axis=1), after

    examples, rng = data.examples, np.random.default_rng(0)
    reach, spread = (
        np.linalg.norm(examples.truth[..., :2], axis=-1).mean(),
        examples.truth[..., 3:].std(axis=(0, 1)),
    )

    def loss(weights: Any, batch: Any) -> Array:
        positions, velocities = predict(weights, batch.window)
        distance = jnp.sqrt(jnp.sum((positions - batch.truth[..., :2]) ** 2, axis=-1) + 1e-8)
        return distance.mean() / reach + 0.1 * jnp.mean(jnp.abs(velocities - batch.truth[..., 3:]) / spread)

    optimiser = optax.chain(
        optax.clip_by_global_norm(1.0), optax.adam(optax.cosine_decay_schedule(rate, steps))
    )

    @jax.jit
    def update(weights: Any, state: Any, batch: Any) -> tuple[Any, Any]:
        change, state = optimiser.update(jax.grad(loss)(weights, batch), state)
        return optax.apply_updates(weights, change), state

    train, held_out = data.fits[0]
    validation, state, best = (
        take(examples, thinned(held_out, 512)),
        optimiser.init(weights),
        (np.inf, weights, None),
    )
    for step in range(1, steps + 1):
        weights, state = update(weights, state, take(examples, rng.choice(train, 32)))
        if step % 50 == 0:
            errors = np.array(predict(weights, validation.window)[0]) - validation.truth[..., :2]
            best = min(
                best, (np.linalg.norm(errors[:, -1], axis=-1).mean(), weights, errors), key=lambda b: b[0]
            )
    _, weights, errors = best
    return Baseline(
        lambda windows: predict(weights, windows)[0], np.einsum("nsi,nsj->sij", errors, errors) / len(errors)
    )
