"""Arrays of nodes. They are NumPy object arrays, so reshaping, slicing and stacking emit no code."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from beliefdrive.kernel.errors import UnsupportedOperation
from beliefdrive.kernel.graph import DTYPES, Graph, Node

Nodes = np.ndarray

_KINDS = {np.dtype(dtype): kind for kind, dtype in DTYPES.items()}


def kind_of(dtype: Any) -> str:
    if dtype not in _KINDS:
        raise UnsupportedOperation(f"arrays of {dtype}")
    return _KINDS[dtype]


def array_of(nodes: Iterable[Node], shape: tuple[int, ...]) -> Nodes:
    return np.fromiter(nodes, object).reshape(shape)


def each(function: Callable[..., Node], *arrays: Nodes) -> Nodes:
    """`function` of each element, with broadcasting."""
    elements = np.broadcast(*arrays)
    if len(arrays) == 1:
        return array_of(map(function, arrays[0].flat), elements.shape)
    return array_of((function(*nodes) for nodes in elements), elements.shape)


def constants(graph: Graph, values: Any, dtype: Any) -> Nodes:
    kind, values = kind_of(dtype), np.asarray(values)
    return array_of((graph.constant(value, kind) for value in values.ravel().tolist()), values.shape)
