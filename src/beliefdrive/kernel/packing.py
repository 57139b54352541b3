"""A tree of floats as one leaf. A call checks and copies every leaf in Python, and a model has a hundred."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import jax
import numpy as np

Tree = TypeVar("Tree")
STATIC = {"static": True}
"""Marks a field of a registered dataclass as part of the compiled code."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Packed:
    values: Any
    structure: Any = field(metadata=STATIC)
    shapes: tuple[tuple[int, ...], ...] = field(metadata=STATIC)

    def unpacked(self) -> Any:
        leaves, first = [], 0
        for shape in self.shapes:
            leaves.append(self.values[first : first + math.prod(shape)].reshape(shape))
            first += math.prod(shape)
        return self.structure.unflatten(leaves)


def packed(tree: Tree) -> Tree:
    """A stand-in for the tree, only for the `shared` argument of a function that is `unpacking`."""
    leaves, structure = jax.tree.flatten(tree)
    values = np.concatenate([np.ravel(leaf) for leaf in leaves], dtype=np.float32)
    return cast(Tree, _Packed(values, structure, tuple(np.shape(leaf) for leaf in leaves)))


def unpacking(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """`function`, for a `shared` argument that holds `packed` trees."""

    def is_packed(node: Any) -> bool:
        return isinstance(node, _Packed)

    def unpacked(shared: Any, sample: Any) -> Any:
        whole = jax.tree.map(lambda n: n.unpacked() if is_packed(n) else n, shared, is_leaf=is_packed)
        return function(whole, sample)

    return unpacked
