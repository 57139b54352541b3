"""Reductions along axes of an array of nodes."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from beliefdrive.kernel.arrays import Nodes, array_of
from beliefdrive.kernel.graph import Node

Combine = Callable[[Node, Node], Node]


def _rows(array: Nodes, axes: Sequence[int]) -> tuple[Nodes, tuple[int, ...]]:
    """One row for each result, and the results' shape."""
    kept = array.ndim - len(axes)
    moved = np.moveaxis(array, axes, range(kept, array.ndim))
    return moved.reshape(math.prod(moved.shape[:kept]), math.prod(moved.shape[kept:])), moved.shape[:kept]


def reduce(array: Nodes, axes: Sequence[int], combine: Combine, empty: Node) -> Nodes:
    def pairwise(nodes: Sequence[Node]) -> Node:
        # Short runs in order, so that a sum of products fuses; long ones as a tree, for latency.
        if len(nodes) > 4:
            return combine(pairwise(nodes[: len(nodes) // 2]), pairwise(nodes[len(nodes) // 2 :]))
        return combine(pairwise(nodes[:-1]), nodes[-1]) if len(nodes) > 1 else nodes[0]

    rows, shape = _rows(array, axes)
    return array_of((pairwise(list(row)) if len(row) else empty for row in rows), shape)


def accumulate(array: Nodes, axis: int, reverse: bool, combine: Combine) -> Nodes:
    rows, shape = _rows(np.flip(array, axis) if reverse else array, [axis])
    running = (node for row in rows for node in itertools.accumulate(row, combine))
    result = np.moveaxis(array_of(running, (*shape, array.shape[axis])), -1, axis)
    return np.flip(result, axis) if reverse else result


def best_index(array: Nodes, axis: int, better: Combine, kind: str) -> Nodes:
    """`argmax` or `argmin`: the first NaN, or else the first of the best values."""

    def search(row: Nodes) -> Node:
        best, where = row[0], row[0].graph.constant(0, kind)
        for index, node in enumerate(row[1:], start=1):
            wins = better(node, best)
            if node.kind == "f32":
                wins |= node.apply("ne", node) & best.apply("eq", best)
            best, where = wins.select(node, best), wins.select(index, where)
        return where

    rows, shape = _rows(array, [axis])
    return array_of(map(search, rows), shape)
