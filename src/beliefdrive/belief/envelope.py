"""The range of the training data: it scales what the networks see, and tells when they are guessing."""

from typing import Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float


class Envelope(eqx.Module):
    centre: Float[Array, " features"]
    spread: Float[Array, " features"]
    low: Float[Array, " features"]
    high: Float[Array, " features"]

    @classmethod
    def around(
        cls, samples: Float[np.ndarray, "n features"], mirrored: Bool[np.ndarray, " features"]
    ) -> Self:
        """The envelope of `samples` and of their mirror images."""
        samples = np.concatenate([samples, np.where(mirrored, -samples, samples)]).astype(np.float64)
        low, high = np.quantile(samples, [0.0005, 0.9995], axis=0)
        # A rarely used channel has a tiny deviation but a real range; one that never changes has neither.
        spread = np.maximum(samples.std(axis=0), (high - low) / 8)
        spread = np.where(spread > 1e-6, spread, 1.0)
        return cls(*np.array([samples.mean(axis=0), spread, low, high], np.float32))

    def __call__(self, features: Float[Array, " features"]) -> tuple[Float[Array, " features"], Array]:
        """The features, held inside and scaled, and their novelty: 0 inside, and toward 1 far out."""
        inside, per_spread = jnp.clip(features, self.low, self.high), 1 / self.spread
        beyond = jnp.sum(((features - inside) * per_spread) ** 2)
        return (inside - self.centre) * per_spread, beyond / (beyond + _HALF_NOVEL**2)


_HALF_NOVEL = 2.0
"""How many spreads outside the envelope the novelty is one half."""
