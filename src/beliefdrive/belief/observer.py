"""A linear observer: what the physics got wrong over the last moments, it will get wrong for a while yet.

An unmapped slope, a payload or a change of gear shows as a run of surprises of one sign, and noise in the
estimator as a surprise that the next step takes back. A network needs far more data to learn either.
"""

from collections.abc import Sequence
from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from beliefdrive.systems.parameters import parameter
from beliefdrive.systems.system import Forces, State, System


class Observer(eqx.Module):
    couplings: tuple[tuple[int, int], ...] = eqx.field(static=True)
    """The (force, state) pairs that have a gain: those on the same side of the mirror symmetry."""
    gain: Float[Array, " couplings"] = parameter(0.0, -1.0, 1.0)
    memory: Float[Array, " forces"] = parameter(0.5, 0.05, 5.0)
    """The seconds over which each force's estimate forgets the past."""
    persistence: Float[Array, " forces"] = parameter(2.0, 0.1, 30.0)
    """The seconds over which each estimated force fades along the horizon."""
    distrust: Float[Array, " states"] = parameter(0.0, -1.0, 1.0)
    """The share of each state's latest surprises that is blamed on the estimator and taken off the start."""
    smoothing: Array = parameter(0.2, 0.02, 2.0)
    """The seconds over which those surprises count."""

    @classmethod
    def idle(cls, system: System, forces: Sequence[str]) -> Self:
        """An observer that changes nothing."""
        mirrored = system.symmetry.mirrored
        couplings = tuple(
            (i, j)
            for i, force in enumerate(forces)
            for j, state in enumerate(system.states)
            if (force in mirrored) == (state in mirrored)
        )
        each_force = np.ones(len(forces))
        values: Any = (
            np.zeros(len(couplings)),
            0.5 * each_force,
            2 * each_force,
            np.zeros(len(system.states)),
        )
        return cls(couplings, *values)

    def estimate(self, surprises: Float[Array, "past states"], dt: float) -> tuple[Forces, State]:
        """From scaled surprises: the forces, as shares of their limits, and the start's error."""
        age = dt * np.arange(len(surprises), dtype=np.float32)[::-1, None]
        weights = jnp.exp(-age / self.memory)
        means = (weights / weights.sum(axis=0)).T @ surprises
        pairs = tuple(np.array(self.couplings, int).reshape(-1, 2).T)
        forces = jnp.sum(jnp.zeros(means.shape).at[pairs].set(self.gain) * means, axis=1)
        return jnp.tanh(forces), self.distrust * jnp.sum(jnp.exp(-age / self.smoothing) * surprises, axis=0)

    def fade(self, forces: Forces, dt: float) -> Forces:
        return forces * jnp.exp(-dt / self.persistence)
