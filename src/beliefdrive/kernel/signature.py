"""The shapes and dtypes that a kernel was built for, and the check of each call against them."""

import math
import struct
from typing import Any, NamedTuple

import jax
import numpy as np

from beliefdrive.errors import InputError
from beliefdrive.kernel.table import Table, check_values

_DTYPES = {"f": np.float32, "i": np.int32, "u": np.uint32, "b": np.bool_}
_ACCEPTED_KINDS = {"f": "fiu", "i": "iu", "u": "iu", "b": "b"}
_LARGEST = float(np.finfo(np.float32).max)
_pack_float = struct.Struct("f").pack


class Leaf(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    is_table: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Arguments(NamedTuple):
    """One call's checked arguments. Every value takes one 32-bit word, a bool too."""

    words: np.ndarray  # the leaves of `shared` end to end, without the tables
    tables: list[np.ndarray]
    samples: list[np.ndarray]
    sample_count: int

    def only(self, numbers: np.ndarray) -> "Arguments":
        return Arguments(
            self.words, self.tables, [leaf.take(numbers, 0) for leaf in self.samples], len(numbers)
        )


class Signature:
    shared_tree: Any
    sample_tree: Any

    def __init__(self, shared: Any, samples: Any) -> None:
        paths, self.shared_tree = jax.tree.flatten_with_path(shared)
        nodes = jax.tree.leaves(shared, is_leaf=lambda node: isinstance(node, Table))
        self.shared = [
            _describe("shared" + jax.tree_util.keystr(path), value)._replace(is_table=isinstance(node, Table))
            for (path, value), node in zip(paths, nodes, strict=True)
        ]
        paths, self.sample_tree = jax.tree.flatten_with_path(samples)
        if not paths:
            raise InputError("samples holds no array, so the number of samples is unknown.")
        described = [_describe("samples" + jax.tree_util.keystr(path), value) for path, value in paths]
        self.samples = [leaf._replace(shape=leaf.shape[1:]) for leaf in described]

    def check(self, shared: Any, samples: Any) -> Arguments:
        words, tables = [], []
        values = _flatten("shared", shared, self.shared_tree)
        for value, (name, shape, dtype, is_table) in zip(values, self.shared, strict=True):
            # Most leaves are plain floats, and NumPy takes several times as long over one.
            if type(value) is float and abs(value) < _LARGEST and not shape and dtype.kind == "f":
                words.append(_pack_float(value))
                continue
            array = np.asarray(value)
            if is_table:
                check_values(array)
                tables.append(np.ascontiguousarray(array))
                continue
            if array.shape != shape:
                raise InputError(f"{name} has shape {array.shape}, but the kernel was built for {shape}.")
            words.append(_as_words(name, array, dtype).tobytes())

        arrays = [np.asarray(value) for value in _flatten("samples", samples, self.sample_tree)]
        if arrays[0].ndim == 0 or len(arrays[0]) == 0:
            raise InputError(f"{self.samples[0].name} needs a leading axis with at least one sample.")
        count = len(arrays[0])
        for index, (name, shape, dtype, _) in enumerate(self.samples):
            if arrays[index].shape != (count, *shape):
                raise InputError(
                    f"{name} has shape {arrays[index].shape}, but should have {(count, *shape)}."
                )
            arrays[index] = np.ascontiguousarray(_as_words(name, arrays[index], dtype))
        return Arguments(np.frombuffer(b"".join(words), np.uint32), tables, arrays, count)


def _describe(name: str, value: Any) -> Leaf:
    array = np.asarray(value)
    if array.dtype.kind not in _DTYPES:
        raise InputError(f"{name} must be an array of real numbers or bools, not {type(value).__name__}.")
    return Leaf(name, array.shape, np.dtype(_DTYPES[array.dtype.kind]))


def _flatten(name: str, tree: Any, expected: Any) -> list[Any]:
    values, structure = jax.tree.flatten(tree)
    if structure != expected:
        raise InputError(f"{name} has the structure {structure}, but the kernel was built for {expected}.")
    return values


def _as_words(name: str, array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if array.dtype == dtype:
        return array.astype(np.uint32) if dtype.kind == "b" else array
    if array.dtype.kind not in _ACCEPTED_KINDS[dtype.kind]:
        raise InputError(f"{name} holds {array.dtype}, but the kernel was built for {dtype}.")
    converted = array.astype(dtype)
    if dtype.kind != "f" and (converted != array).any():
        raise InputError(f"{name} holds a value that does not fit in {dtype}.")
    return converted
