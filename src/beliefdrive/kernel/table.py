"""Large read-only arrays, such as maps, that a kernel reads in place."""

import functools
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from beliefdrive.errors import InputError

MAX_LENGTH = 2**31 - 1  # positions are int32

Copy = TypeVar("Copy")


@jax.tree_util.register_pytree_node_class
class Table:
    """A flat float32 array whose length may change between calls of a kernel.

    The array is not copied, so leave it unchanged while it is in use and wrap a new one instead.
    Inside the function use `read` and `blend` alone: `values.shape` is the example's, frozen at compile time.
    """

    __slots__ = ("values",)

    def __init__(self, values: Any) -> None:
        if not isinstance(values, jax.Array):
            values = np.require(values, requirements=["C", "A"])
        check_values(values)
        self.values = values

    def read(self, start: Any, count: int, unit: int = 1) -> jax.Array:
        """`count` values from `start` · `unit` on, with `start` clamped so that all lie inside the table."""
        return table_read.bind(
            self.values, self._checked(start, count, unit), count=int(count), unit=int(unit)
        )

    def blend(self, starts: Any, weights: Any, count: int, unit: int = 1) -> jax.Array:
        """Σₖ weightsₖ · read(startsₖ), as in an interpolation. On a CPU it transposes only the sum."""
        starts, weights = self._checked(starts, count, unit), jnp.asarray(weights, jnp.float32)
        if starts.shape != weights.shape or starts.ndim != 1 or not starts.size:
            raise InputError(
                f"A blend takes a weight for each start, not {weights.shape} for {starts.shape}."
            )
        return table_blend.bind(self.values, starts, weights, count=int(count), unit=int(unit))

    def _checked(self, start: Any, count: int, unit: int) -> jax.Array:
        start = jnp.asarray(start)
        if not jnp.issubdtype(start.dtype, jnp.signedinteger):
            raise InputError(f"A table position must be an int32, not {start.dtype}.")
        if min(count, unit) < 1:
            raise InputError(f"A table read takes at least one value, not {min(count, unit)}.")
        check_length(self.values, count)
        return start.astype(jnp.int32)

    def tree_flatten(self) -> tuple[tuple[Any], None]:
        return (self.values,), None

    @classmethod
    def tree_unflatten(cls, _: None, children: tuple[Any]) -> "Table":
        table = object.__new__(cls)  # JAX rebuilds trees around placeholders, which would fail the checks
        (table.values,) = children
        return table


class Residents(Generic[Copy]):
    """A device's copies of a kernel's tables. Each stays until another array takes its table's place."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[np.ndarray, Copy]] = {}

    def of(self, tables: list[np.ndarray], copy: Callable[[int, np.ndarray], Copy]) -> list[Copy]:
        copies = []
        for slot, values in enumerate(tables):
            entry = self._entries.get(slot)
            # The entry keeps its array alive, so no other array can come to have that address.
            if entry is None or entry[0].__array_interface__ != values.__array_interface__:
                self._entries.pop(slot, None)  # a copy that fails may already have displaced the old one
                entry = self._entries[slot] = (values, copy(slot, values))
            copies.append(entry[1])
        return copies


def check_values(values: Any) -> None:
    if values.ndim != 1 or values.dtype != np.float32:
        raise InputError(f"A table holds a flat float32 array, not {values.dtype} of shape {values.shape}.")
    if values.shape[0] > MAX_LENGTH:
        raise InputError(f"A table holds at most {MAX_LENGTH:,} values, not {values.shape[0]:,}.")


def check_length(values: Any, count: int) -> None:
    if values.shape[0] < count:
        raise InputError(f"A table of {values.shape[0]} values is too short for a read of {count}.")


def _gather(values: Any, start: Any, *, count: int, unit: int) -> jax.Array:
    dimensions = jax.lax.GatherDimensionNumbers(
        offset_dims=(jnp.ndim(start),), collapsed_slice_dims=(), start_index_map=(0,)
    )
    first = unit * jnp.clip(start, 0, (len(values) - count) // unit)
    return jax.lax.gather(values, first[..., None], dimensions, (count,), mode="promise_in_bounds")


def _blend(values: Any, starts: Any, weights: Any, **sizes: int) -> jax.Array:
    return jnp.sum(weights[..., None] * _gather(values, starts, **sizes), axis=-2)


def _primitive(name: str, function: Callable[..., jax.Array], summed_axes: int) -> Primitive:
    """JAX's own indexing would write the array's length into the jaxpr."""
    primitive = Primitive(name)

    def shape(values: Any, starts: Any, *_: Any, count: int, unit: int) -> Any:
        return jax.core.ShapedArray((*starts.shape[: starts.ndim - summed_axes], count), values.dtype)

    def batch(arguments: tuple[Any, ...], axes: tuple[int | None, ...], **sizes: int) -> tuple[Any, int]:
        if axes[0] is not None:  # vmap of a `cond` batches every operand, tables included
            return jax.vmap(functools.partial(function, **sizes), axes)(*arguments), 0
        in_front = jax.vmap(lambda *operands: operands, axes[1:])(*arguments[1:])
        return primitive.bind(arguments[0], *in_front, **sizes), 0

    primitive.def_impl(function)
    primitive.def_abstract_eval(shape)
    mlir.register_lowering(primitive, mlir.lower_fun(function, multiple_results=False))
    batching.primitive_batchers[primitive] = batch
    return primitive


table_read = _primitive("table_read", _gather, summed_axes=0)
table_blend = _primitive("table_blend", _blend, summed_axes=1)
