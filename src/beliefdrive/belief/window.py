"""What a model is given to predict from, on its own time step and in a frame local to the start."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from beliefdrive.systems.system import MAX_DELAY, MAX_LEAD

HISTORY = 1.0
"""The seconds of history that a model reads."""
_CELLS_PER_STEP = 4
"""Commands are kept finer than the model's step, so that a delay shifts them without blurring them."""


def steps_in(seconds: float, dt: float) -> int:
    """The fewest steps that cover `seconds`."""
    return max(math.ceil(seconds / dt - 1e-6), 1)


class Past(NamedTuple):
    """The steps that lead up to a start. The start is the last row of `states` and of `measured`."""

    states: Float[Array, "past+1 states"]
    known: Float[Array, " past"]
    """1 for each step whose first state was observed, 0 where the history is cut short."""
    commands: Float[Array, "past controls"]
    """As they act on each step, that is, after the delay."""
    ground: Float[Array, "past ground"]
    measured: Float[Array, "past+1 sensors"]
    """NaN where there was no reading."""


class Window(NamedTuple):
    """A stretch of a log: a past, and the inputs over the horizon that follows it."""

    states: Float[Array, "past+1 states"]
    known: Float[Array, " past"]
    measured: Float[Array, "past+1 sensors"]
    commands: Float[Array, "padded controls"]
    """As logged, as means over the cells between `command_edges`."""
    ground: Float[Array, "past+horizon ground"]

    def split(self, delays: Float[Array, " controls"], dt: float) -> tuple[Past, Array, Array]:
        """The past, and the commands and ground that act on each step of the horizon."""
        past, steps = len(self.known), len(self.ground)

        def delayed(logged: Array, delay: Array) -> Array:
            shift = (steps_in(MAX_DELAY, dt) - delay / dt) * _CELLS_PER_STEP
            whole = jnp.floor(shift)
            cells = jax.lax.dynamic_slice(logged, (whole.astype(int),), (steps * _CELLS_PER_STEP + 1,))
            early, late = (part.reshape(steps, -1).mean(axis=1) for part in (cells[:-1], cells[1:]))
            return early + (shift - whole) * (late - early)

        acting = jnp.stack([delayed(self.commands[:, i], delay) for i, delay in enumerate(delays)], axis=1)
        before = Past(self.states, self.known, acting[:past], self.ground[:past], self.measured)
        return before, acting[past:], self.ground[past:]


def command_edges(horizon_steps: int, dt: float) -> Float[np.ndarray, " padded+1"]:
    """The times, from the start, that bound a window's commands: room for any delay at both ends."""
    before = steps_in(HISTORY, dt) + steps_in(MAX_DELAY, dt)
    after = horizon_steps + steps_in(MAX_LEAD, dt)
    return dt / _CELLS_PER_STEP * np.arange(-before * _CELLS_PER_STEP, after * _CELLS_PER_STEP + 2)
