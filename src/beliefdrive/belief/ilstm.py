"""The I-LSTM: an initialiser reads the history once and sets the state of a small predictor."""

from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


class Memory(NamedTuple):
    hidden: Float[Array, " units"]
    cell: Float[Array, " units"]


class Sizes(NamedTuple):
    """Units in each part. The predictor and its head run at every step of every planned sample."""

    initialiser: int
    """With none, the predictor always starts from the same learned state."""
    predictor: int
    head: int


class Dense(eqx.Module):
    weight: Float[Array, "outputs inputs"]
    bias: Float[Array, " outputs"]

    @classmethod
    def random(cls, inputs: int, outputs: int, rng: np.random.Generator, gain: float = 1.0) -> Self:
        weight = gain * rng.standard_normal((outputs, inputs)) / np.sqrt(max(inputs, 1))
        return cls(weight.astype(np.float32), np.zeros(outputs, np.float32))  # type: ignore[arg-type]

    def __call__(self, *inputs: Array) -> Float[Array, " outputs"]:
        return jnp.dot(self.weight, jnp.concatenate(inputs)) + self.bias

    def with_input_signs(self, signs: Float[np.ndarray, " leading"]) -> "Dense":
        return Dense(
            self.weight * np.pad(signs, (0, self.weight.shape[1] - len(signs)), constant_values=1), self.bias
        )


def _lstm(gates: Dense, memory: Memory, inputs: Array) -> Memory:
    admit, forget, emit, candidate = jnp.split(gates(inputs, memory.hidden), 4)
    # The offset makes an untrained cell remember for about ten steps.
    cell = jax.nn.sigmoid(forget + 2) * memory.cell + jax.nn.sigmoid(admit - 1) * jnp.tanh(candidate)
    return Memory(jax.nn.sigmoid(emit) * jnp.tanh(cell), cell)


class ILstm(eqx.Module):
    reader: Dense
    handover: Dense
    predictor: Dense
    head: Dense
    output: Dense

    @classmethod
    def untrained(
        cls, recalled: int, inputs: int, outputs: int, sizes: Sizes, rng: np.random.Generator
    ) -> Self:
        """A network whose outputs are all zero."""
        return cls(
            reader=Dense.random(recalled + sizes.initialiser, 4 * sizes.initialiser, rng, 0.7),
            handover=Dense.random(sizes.initialiser, 2 * sizes.predictor, rng, 0.7),
            predictor=Dense.random(inputs + sizes.predictor, 4 * sizes.predictor, rng, 0.7),
            head=Dense.random(inputs + sizes.predictor, sizes.head, rng, 0.7),
            output=Dense.random(sizes.head, outputs, rng, 0.0),
        )

    @property
    def sizes(self) -> Sizes:
        return Sizes(len(self.reader.bias) // 4, len(self.predictor.bias) // 4, len(self.head.bias))

    def start(self, history: Float[Array, "steps recalled"]) -> Memory:
        blank = jnp.zeros(self.sizes.initialiser)
        read, _ = jax.lax.scan(
            lambda m, row: (_lstm(self.reader, m, row), None), Memory(blank, blank), history
        )
        hidden, cell = jnp.split(self.handover(read.hidden), 2)
        return Memory(jnp.tanh(hidden), cell)

    def step(
        self, memory: Memory, inputs: Float[Array, " inputs"]
    ) -> tuple[Memory, Float[Array, " outputs"]]:
        memory = _lstm(self.predictor, memory, inputs)
        return memory, self.output(jnp.tanh(self.head(inputs, memory.hidden)))

    def with_signs(self, recalled: np.ndarray, inputs: np.ndarray, outputs: np.ndarray) -> "ILstm":
        """The network that multiplies what goes in and what comes out by these signs."""
        return ILstm(
            reader=self.reader.with_input_signs(recalled),
            handover=self.handover,
            predictor=self.predictor.with_input_signs(inputs),
            head=self.head.with_input_signs(inputs),
            output=Dense(self.output.weight * outputs[:, None], self.output.bias * outputs),
        )
