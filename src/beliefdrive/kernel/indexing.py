"""Slices, gathers and scatters. Constant indices emit no code; others become selects or loads."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from jax.lax import GatherScatterMode

from beliefdrive.kernel.arrays import Nodes, array_of, each
from beliefdrive.kernel.graph import Graph, Node
from beliefdrive.kernel.memory import indexable

# Up to this many alternatives, a chain of selects is cheaper than a gather.
MAX_SELECTS = 16

Starts = Sequence[Node]
Shape = Sequence[int]


def _at(index: Iterable[int | slice]) -> Any:
    """An index that gives an array even where it picks a single node."""
    return (*index, ...)


def static_slice(array: Nodes, starts: Shape, limits: Shape, strides: Shape | None) -> Nodes:
    return array[_at(map(slice, starts, limits, strides or [1] * array.ndim))]


def _clamp(starts: Starts, shape: Shape, sizes: Shape) -> list[Node]:
    return [
        start.clip(0, length - size).bitcast("i32") if length > size else start.graph.constant(0, "i32")
        for start, length, size in zip(starts, shape, sizes, strict=True)
    ]


def _fits(graph: Graph, starts: Starts, shape: Shape, sizes: Shape) -> Node:
    fits = graph.constant(True, "bool")
    for start, length, size in zip(starts, shape, sizes, strict=True):
        fits &= start.bitcast("u32") <= length - size
    return fits


def _placements(graph: Graph, starts: Starts, shape: Shape, sizes: Shape) -> Iterator[tuple[Node, Any]]:
    """Each place where a window with clamped starts may lie: the condition for it, and its slices."""
    choices = [
        [start.detail] if start.op == "const" else range(length - size + 1)
        for start, length, size in zip(starts, shape, sizes, strict=True)
    ]
    for corner in itertools.product(*choices):
        here = graph.constant(True, "bool")
        for start, value in zip(starts, corner, strict=True):
            here &= start.apply("eq", value)
        yield here, _at(slice(value, value + size) for value, size in zip(corner, sizes, strict=True))


def dynamic_slice(graph: Graph, array: Nodes, starts: Starts, sizes: Shape) -> Nodes:
    starts = _clamp(starts, array.shape, sizes)
    alternatives = math.prod(
        length - size + 1
        for start, length, size in zip(starts, array.shape, sizes, strict=True)
        if start.op != "const"
    )
    if alternatives <= MAX_SELECTS or array.size == 0:
        (_, first), *others = _placements(graph, starts, array.shape, sizes)
        window = array[first]
        for here, slices in others:
            window = each(here.select, array[slices], window)
        return window
    corner = graph.constant(0, "i32")
    for start, length in zip(starts, array.shape, strict=True):
        corner = corner * length + start
    element = indexable(list(array.flat))
    offsets = np.arange(array.size).reshape(array.shape)[tuple(map(slice, sizes))]
    return array_of((element(corner + int(offset)) for offset in offsets.flat), offsets.shape)


def update_slice(
    graph: Graph,
    array: Nodes,
    update: Nodes,
    starts: Starts,
    combine: Callable[[Node, Node], Node] = lambda _, new: new,
    enabled: Node | None = None,
) -> Nodes:
    result = array.copy()
    starts = _clamp(starts, array.shape, update.shape)
    for here, slices in _placements(graph, starts, array.shape, update.shape):
        condition = here & enabled if enabled else here
        result[slices] = each(condition.select, each(combine, array[slices], update), result[slices])
    return result


def _windows(
    graph: Graph, rank: int, indices: Nodes, axes: Shape, batch_axes: Shape, index_batch_axes: Shape
) -> Iterator[tuple[tuple[int, ...], Starts]]:
    """Each index vector's position in `indices`, and the corner of its window in the operand."""
    for position in np.ndindex(indices.shape[:-1]):
        starts = [graph.constant(0, "i32")] * rank
        for axis, index in zip(axes, indices[position], strict=True):
            starts[axis] = index
        for axis, index_axis in zip(batch_axes, index_batch_axes, strict=True):
            starts[axis] = graph.constant(position[index_axis], "i32")
        yield position, starts


def gather(
    graph: Graph, array: Nodes, indices: Nodes, numbers: Any, sizes: Shape, fill: Node | None
) -> Nodes:
    """`lax.gather`. A window outside the array is clamped, or replaced by `fill` where there is one."""
    dropped = (*numbers.collapsed_slice_dims, *numbers.operand_batching_dims)
    window_shape = tuple(size for axis, size in enumerate(sizes) if axis not in dropped)
    result = np.empty(indices.shape[:-1] + window_shape, object)
    axes = numbers.start_index_map, numbers.operand_batching_dims, numbers.start_indices_batching_dims
    for position, starts in _windows(graph, array.ndim, indices, *axes):
        window = dynamic_slice(graph, array, starts, sizes)
        if fill is not None:
            window = each(_fits(graph, starts, array.shape, sizes).select, window, array_of([fill], ()))
        result[_at(position)] = window.reshape(window_shape)
    return np.moveaxis(result, range(indices.ndim - 1, result.ndim), numbers.offset_dims)


def scatter(
    graph: Graph,
    array: Nodes,
    indices: Nodes,
    updates: Nodes,
    numbers: Any,
    mode: GatherScatterMode,
    combine: Callable[[Node, Node], Node],
) -> Nodes:
    """`lax.scatter`, in the order of the indices. A window outside the array is dropped unless clipped."""
    updates = np.moveaxis(updates, numbers.update_window_dims, range(indices.ndim - 1, updates.ndim))
    inserted = sorted((*numbers.inserted_window_dims, *numbers.operand_batching_dims))
    axes = (
        numbers.scatter_dims_to_operand_dims,
        numbers.operand_batching_dims,
        numbers.scatter_indices_batching_dims,
    )
    for position, starts in _windows(graph, array.ndim, indices, *axes):
        update = np.expand_dims(updates[_at(position)], inserted)
        enabled = None if mode == GatherScatterMode.CLIP else _fits(graph, starts, array.shape, update.shape)
        array = update_slice(graph, array, update, starts, combine, enabled)
    return array


def pad(array: Nodes, value: Node, config: Sequence[tuple[int, int, int]]) -> Nodes:
    for axis, (low, high, interior) in enumerate(config):
        array = np.moveaxis(array, axis, 0)
        length = low + high + len(array) + max(len(array) - 1, 0) * interior
        padded = np.full((length, *array.shape[1:]), value, object)
        places = low + np.arange(len(array)) * (interior + 1)
        kept = (places >= 0) & (places < length)  # negative padding crops
        padded[places[kept]] = array[kept]
        array = np.moveaxis(padded, 0, axis)
    return array
