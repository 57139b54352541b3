"""One rule for each JAX primitive without control flow: arrays of nodes in, an array of nodes out."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jax.lax import GatherScatterMode

from beliefdrive.kernel import elementwise, indexing, products, reductions
from beliefdrive.kernel.arrays import Nodes, array_of, constants, each, kind_of
from beliefdrive.kernel.elementwise import ELEMENTWISE
from beliefdrive.kernel.graph import Graph, Node
from beliefdrive.kernel.target import Target


class Call(NamedTuple):
    """What a rule needs besides its operands."""

    graph: Graph
    params: dict[str, Any]
    shape: tuple[int, ...]  # of the first result
    dtype: Any
    target: Target

    @property
    def kind(self) -> str:
        return kind_of(self.dtype)


Rule = Callable[..., Any]


def _elementwise(function: Callable[..., Node]) -> Rule:
    return lambda call, *arrays: each(function, *arrays)


def _with_parameter(function: Callable[[Node, Any], Node], name: str) -> Rule:
    return lambda call, x: each(lambda node: function(node, call.params[name]), x)


def _broadcast(call: Call, x: Nodes) -> Nodes:
    shape = [1] * len(call.shape)
    for axis, size in zip(call.params["broadcast_dimensions"], x.shape, strict=True):
        shape[axis] = size
    return np.broadcast_to(x.reshape(shape), call.shape)


def _reshape(call: Call, x: Nodes) -> Nodes:
    order = call.params.get("dimensions")
    return (x if order is None else x.transpose(order)).reshape(call.shape)


def _slice(call: Call, x: Nodes) -> Nodes:
    params = call.params
    return indexing.static_slice(x, params["start_indices"], params["limit_indices"], params["strides"])


def _split(call: Call, x: Nodes) -> list[Nodes]:
    return np.split(x, np.cumsum(call.params["sizes"])[:-1], call.params["axis"])


def _unstack(call: Call, x: Nodes) -> list[Nodes]:
    x = np.moveaxis(x, call.params["axis"], 0)
    return [x[index, ...] for index in range(len(x))]


def _iota(call: Call) -> Nodes:
    return constants(call.graph, np.indices(call.shape)[call.params["dimension"]], call.dtype)


def _gather(call: Call, x: Nodes, indices: Nodes) -> Nodes:
    params, fill = call.params, None
    if params["mode"] == GatherScatterMode.FILL_OR_DROP:
        fill = call.graph.constant(params["fill_value"], call.kind)
    return indexing.gather(call.graph, x, indices, params["dimension_numbers"], params["slice_sizes"], fill)


def _scatter(combine: Callable[[Node, Node], Node]) -> Rule:
    return lambda call, *arrays: indexing.scatter(
        call.graph,
        arrays[0],
        arrays[1],
        arrays[2],
        call.params["dimension_numbers"],
        call.params["mode"],
        combine,
    )


def _reduce(op: str, empty: int) -> Rule:
    return lambda call, x: reductions.reduce(
        x, call.params["axes"], ELEMENTWISE[op], call.graph.constant(empty, call.kind)
    )


def _accumulate(op: str) -> Rule:
    return lambda call, x: reductions.accumulate(
        x, call.params["axis"], call.params["reverse"], ELEMENTWISE[op]
    )


def _best_index(op: str) -> Rule:
    return lambda call, x: reductions.best_index(x, call.params["axes"][0], ELEMENTWISE[op], call.kind)


def _bitcast(call: Call, x: Nodes) -> Nodes:
    return each(lambda node: node.bitcast(call.kind), x)


def _dot_general(call: Call, a: Nodes, b: Nodes) -> Nodes:
    return products.dot_general(
        call.graph, a, b, call.params["dimension_numbers"], call.kind, call.target.accumulators
    )


def _dynamic_slice(call: Call, x: Nodes, *starts: Nodes) -> Nodes:
    return indexing.dynamic_slice(call.graph, x, [start.item() for start in starts], call.shape)


def _dynamic_update_slice(call: Call, x: Nodes, update: Nodes, *starts: Nodes) -> Nodes:
    return indexing.update_slice(call.graph, x, update, [start.item() for start in starts])


def _platform_index(call: Call) -> Nodes:
    """Picks a `cond`'s branch. None stands for the default."""
    platforms = call.params["platforms"]
    index = next(index for index, names in enumerate(platforms) if names is None or "cpu" in names)
    return constants(call.graph, index, call.dtype)


def _inside(call: Call, table: Any, start: Node) -> Node:
    return start.clip(0, (table.length(call.graph) - call.params["count"]) / call.params["unit"])


def _table_read(call: Call, table: Any, starts: Nodes) -> Nodes:
    reads = (table.read(_inside(call, table, start), **call.params) for start in starts.flat)
    return array_of((node for read in reads for node in read), call.shape)


def _table_blend(call: Call, table: Any, starts: Nodes, weights: Nodes) -> Nodes:
    def blend(starts: Nodes, weights: Nodes) -> list[Node]:
        inside = [_inside(call, table, start) for start in starts]
        if call.target.width > 1 and any(start.varying for start in inside):
            return table.blend(inside, list(weights), **call.params)
        rows = np.array([table.read(start, **call.params) for start in inside], object)
        return list(weights @ rows)

    rows = (array.reshape(-1, starts.shape[-1]) for array in (starts, weights))
    return array_of((node for nodes in map(blend, *rows) for node in nodes), call.shape)


RULES: dict[str, Rule] = {
    **{name: _elementwise(function) for name, function in ELEMENTWISE.items()},
    "integer_pow": _with_parameter(elementwise.integer_power, "y"),
    "round": _with_parameter(elementwise.round_to_whole, "rounding_method"),
    "convert_element_type": lambda call, x: each(lambda node: elementwise.convert(node, call.kind), x),
    "bitcast_convert_type": _bitcast,
    **dict.fromkeys(("copy", "stop_gradient", "name"), lambda call, x: x),
    **dict.fromkeys(("optimization_barrier", "device_put"), lambda call, *arrays: arrays),
    "broadcast_in_dim": _broadcast,
    "reshape": _reshape,
    "squeeze": lambda call, x: x.reshape(call.shape),
    "transpose": lambda call, x: x.transpose(call.params["permutation"]),
    "rev": lambda call, x: np.flip(x, call.params["dimensions"]),
    "tile": lambda call, x: np.tile(x, call.params["reps"]),
    "concatenate": lambda call, *arrays: np.concatenate(arrays, call.params["dimension"]),
    "stack": lambda call, *arrays: np.stack(arrays, call.params["axis"]),
    "unstack": _unstack,
    "split": _split,
    "slice": _slice,
    "pad": lambda call, x, value: indexing.pad(x, value.item(), call.params["padding_config"]),
    "iota": _iota,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "gather": _gather,
    "scatter": _scatter(lambda _, new: new),
    **{f"scatter-{op}": _scatter(ELEMENTWISE[op]) for op in ("add", "sub", "mul", "min", "max")},
    # JAX refuses the minimum or maximum of nothing, so their empty values are never used.
    **{f"reduce_{op}": _reduce(op, 0) for op in ("min", "max", "or", "xor")},
    "reduce_sum": _reduce("add", 0),
    "reduce_prod": _reduce("mul", 1),
    "reduce_and": _reduce("and", -1),
    "cumsum": _accumulate("add"),
    "cumprod": _accumulate("mul"),
    "cummin": _accumulate("min"),
    "cummax": _accumulate("max"),
    "argmin": _best_index("lt"),
    "argmax": _best_index("gt"),
    "dot_general": _dot_general,
    "platform_index": _platform_index,
    "table_read": _table_read,
    "table_blend": _table_blend,
}
