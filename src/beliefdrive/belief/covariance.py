"""Small covariance algebra, written out so that it fuses and its structural zeros fold away."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Square = Float[Array, "n n"]


def product(a: Float[Array, "n k"], b: Float[Array, "k m"]) -> Float[Array, "n m"]:
    """a b, as a sum of outer products: XLA's batched matrix product is slow at this size."""
    return sum((a[:, k, None] * b[None, k] for k in range(1, len(b))), a[:, 0, None] * b[None, 0])


def symmetric(matrix: Square) -> Square:
    """The lower triangle, mirrored: exactly symmetric, and the upper triangle need never be computed."""
    return jnp.where(np.tri(len(matrix), dtype=bool), matrix, matrix.T)


def propagate(cov: Square, transition: Square, noise: Square, dt: float) -> Square:
    """Σ⁺ = Ā Σ Āᵀ + Q dt."""
    return symmetric(product(product(transition, cov), transition.T) + noise * dt)


def cholesky(cov: Square) -> Square:
    """The lower factor L of Σ = L Lᵀ, with floored pivots, so that a singular Σ gives no NaN."""
    n = len(cov)
    columns: list[Array] = []
    for j in range(n):
        column = cov[:, j] - sum((earlier * earlier[j] for earlier in columns), jnp.zeros(n))
        # Below the floor a pivot is float32's rounding of a difference, and dividing by it would blow up.
        pivot = jnp.maximum(column[j], 1e-5 * cov[j, j] + 1e-12)
        column = column.at[j].set(pivot) * jax.lax.rsqrt(pivot)
        columns.append(jnp.where(np.arange(n) >= j, column, 0.0))
    return jnp.stack(columns, axis=1)
