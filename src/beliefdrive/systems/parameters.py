"""Physical parameters that training fits within bounds."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


@dataclass(frozen=True)
class Bounds:
    """An open interval, mapped onto the whole real line. One that excludes zero is spaced by ratio."""

    low: float
    high: float

    def constrain(self, free: Float[Array, "..."]) -> Float[Array, "..."]:
        share = jax.nn.sigmoid(free)
        if self.low > 0:
            return self.low * (self.high / self.low) ** share
        return self.low + (self.high - self.low) * share

    def release(self, value: Float[np.ndarray, "..."]) -> Float[np.ndarray, "..."]:
        if self.low > 0:
            share = np.log(value / self.low) / np.log(self.high / self.low)
        else:
            share = (value - self.low) / (self.high - self.low)
        share = np.clip(share, 1e-5, 1 - 1e-5)
        return np.log(share / (1 - share))


def _float32(value: Any) -> Any:
    return value if isinstance(value, jax.Array) else np.asarray(value, np.float32)


def parameter(guess: float | Sequence[float], low: float, high: float) -> Any:
    """Declare a field of a System that is fitted between `low` and `high`.

    It stays near `guess` where the logs say nothing about it.
    """
    if not (low < np.min(guess) and np.max(guess) < high):
        raise ValueError(f"The guess {guess} must lie strictly between {low} and {high}.")
    return eqx.field(default=guess, converter=_float32, metadata={"bounds": Bounds(low, high)})


class FreeParameters:
    """A module's fitted fields as one unbounded vector."""

    def __init__(self, module: Any, fixed: frozenset[str]) -> None:
        self._module = module
        self._bounds: dict[str, Bounds] = {
            field.name: field.metadata["bounds"]
            for field in dataclasses.fields(module)
            if "bounds" in field.metadata and field.name not in fixed
        }
        released = [
            bounds.release(np.asarray(getattr(module, name))).ravel() for name, bounds in self._bounds.items()
        ]
        self.guess = np.concatenate([np.zeros(0), *released]).astype(np.float32)

    def module(self, vector: Float[Array, " free"]) -> Any:
        """The module with its fitted fields taken from `vector`."""
        values, used = [], 0
        for name, bounds in self._bounds.items():
            guess = getattr(self._module, name)
            values.append(bounds.constrain(jnp.reshape(vector[used : used + guess.size], guess.shape)))
            used += guess.size
        return eqx.tree_at(
            lambda module: [getattr(module, name) for name in self._bounds], self._module, values
        )
