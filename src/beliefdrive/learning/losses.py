"""How a rollout's distance from the log is measured."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from beliefdrive.belief.covariance import Square, cholesky
from beliefdrive.learning.scores import COVERAGE, region_size
from beliefdrive.systems.system import System


class MeanLoss(NamedTuple):
    """A robust error of the mean, free of units: Σ weight √(z² + ¼), with z the error over its usual size.

    The position's states form one group with a joint z, and weigh as much as all other states together.
    """

    scale: Float[Array, "steps channels"]
    same_group: Float[Array, "channels channels"]
    weight: Float[Array, " channels"]

    @classmethod
    def sized_to(cls, errors: Float[np.ndarray, "n steps channels"], system: System) -> Self:
        """The channels are the system's states, which its sensors may follow."""
        channels, states = errors.shape[-1], len(system.states)
        position = np.isin(np.arange(channels), system.indices(system.position))
        same_group = np.eye(channels, dtype=bool) | np.outer(position, position)
        weight = np.where(position, 1 / position.sum(), 1 / max(states - position.sum(), 1))
        weight[states:] = 1.0
        size = np.sqrt(np.square(errors, dtype=np.float64) @ same_group)
        scale = np.mean(np.minimum(size, np.quantile(size, 0.9, axis=0)), axis=0)
        # Early errors are mostly the estimator's noise, and would otherwise count for as much as late ones.
        scale = np.maximum(scale, 0.3 * scale.max(axis=0) + 1e-6)
        return cls(*(np.asarray(part, np.float32) for part in (scale, same_group, weight)))  # type: ignore[arg-type]

    def sizes(self, errors: Float[Array, "*n steps channels"]) -> Float[Array, "*n steps channels"]:
        """√(z² + ¼) of each channel's group."""
        squares = (errors / self.scale) ** 2
        return (squares @ self.same_group + 0.25) ** 0.5

    def __call__(self, errors: Float[Array, "*n steps channels"]) -> Array:
        return (self.sizes(errors) @ self.weight).mean()


def mahalanobis(error: Float[Array, " n"], cov: Square) -> tuple[Array, Array]:
    """eᵀ Σ⁻¹ e, and log det Σ."""
    factor = cholesky(cov)
    whitened: list[Array] = []
    for i in range(len(error)):
        whitened.append((error[i] - sum(factor[i, j] * whitened[j] for j in range(i))) / factor[i, i])
    return jnp.sum(jnp.stack(whitened) ** 2), 2 * sum(jnp.log(factor[i, i]) for i in range(len(error)))  # type: ignore[return-value]


def belief_loss(error: Float[Array, " states"], cov: Square, position: list[int]) -> Array:
    """The Gaussian NLL of the position and the mean NLL of each other state, with a term for coverage.

    The true covariance of a Gaussian error minimises all three. Real errors have heavier tails, the more so
    the further ahead, and the last term is least where the region holds 95% of them whatever their shape.
    """

    def nll(distance: Array, log_det: Array) -> Array:
        # Past five deviations it grows only as a logarithm: one glitch in a log must not widen everything.
        tail = 25 * (1 + jnp.log(jnp.maximum(distance, 25) / 25))
        return 0.5 * (jnp.minimum(distance, tail) + log_det)

    def marginal(rows: list[int]) -> tuple[Array, Array]:
        return mahalanobis(error[np.array(rows)], cov[np.ix_(rows, rows)])

    others = [i for i in range(len(error)) if i not in position]
    distance, log_det = marginal(position)
    # The quantile loss of the region's log size.
    outside = jnp.log(jnp.maximum(distance / region_size(len(position)), 1))
    coverage = 0.5 * (log_det + len(position) * outside / (1 - COVERAGE))
    return nll(distance, log_det) + coverage + sum(nll(*marginal([i])) for i in others) / max(len(others), 1)


def sensor_errors(sensed: Array, measured: Array) -> Array:
    """Zero where a sensor gave no reading."""
    return jnp.where(jnp.isnan(measured), 0.0, sensed - jnp.nan_to_num(measured))
