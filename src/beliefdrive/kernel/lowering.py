"""From a trace to the graph: walk its jaxpr with arrays of nodes."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jax.extend.core import Literal

from beliefdrive.kernel import elementwise, outer_sums
from beliefdrive.kernel.arrays import Nodes, array_of, constants, each, kind_of
from beliefdrive.kernel.errors import UnsupportedOperation
from beliefdrive.kernel.graph import SAMPLE, Graph, Node
from beliefdrive.kernel.memory import Loop, Source, indexable, load, store
from beliefdrive.kernel.primitives import RULES, Call
from beliefdrive.kernel.signature import Leaf, Signature
from beliefdrive.kernel.target import Target
from beliefdrive.kernel.tracing import WRAPPERS, Trace, live_equations, opened

_WORDS_PER_READ = 8


class Program(NamedTuple):
    """A lowered function. Its sources are the tables, then the leaves of `samples`."""

    output: Node  # a buffer with every output leaf, end to end
    longest_reads: dict[int, int]  # by source


def lower(traced: Trace, target: Target) -> Program:
    walker = _Walker(target)
    with np.errstate(all="ignore"):  # constants may fold to NaN or infinity
        results = walker.run(traced.jaxpr, _inputs(walker.graph, traced.signature))
    nodes = [node for result in results for node in _values(result, "returning").flat]
    return Program(store(nodes or [walker.graph.constant(0, "f32")], SAMPLE), walker.longest_reads)


def _inputs(graph: Graph, signature: Signature) -> list[Any]:
    slots, words, shared = itertools.count(), itertools.count(), graph.node("shared", "", ())
    inputs: list[Any] = []
    for leaf in signature.shared:
        if leaf.is_table:
            inputs.append(Source(next(slots)))
        else:
            kind = kind_of(leaf.dtype)
            inputs.append(array_of((load(shared, next(words), kind) for _ in range(leaf.size)), leaf.shape))
    return inputs + [_sample_leaf(graph, Source(next(slots)), leaf) for leaf in signature.samples]


def _sample_leaf(graph: Graph, source: Source, leaf: Leaf) -> Nodes:
    kind = kind_of(leaf.dtype)

    def read(start: Node, count: int) -> list[Node]:
        words = source.read(start, count)
        if kind == "bool":
            return [word.bitcast("u32").apply("ne", 0) for word in words]
        return [word.bitcast(kind) for word in words]

    start = graph.node("sample", "i32", (), depends=SAMPLE) * leaf.size
    if leaf.size <= 2 * _WORDS_PER_READ:
        return array_of(read(start, leaf.size), leaf.shape)
    loop = Loop(graph, leaf.size // _WORDS_PER_READ, varying=True)
    _, (nodes,) = loop.close([], [read(start + loop.counter * _WORDS_PER_READ, _WORDS_PER_READ)])
    return array_of(nodes + read(start + len(nodes), leaf.size - len(nodes)), leaf.shape)


def _values(value: Any, use: str) -> Nodes:
    if isinstance(value, Source):
        raise UnsupportedOperation(f"{use} a Table's values, which only Table.read and Table.blend may touch")
    return value


def _flatten(arrays: Sequence[Any]) -> list[Node]:
    return [node for array in arrays for node in _values(array, "a loop over").flat]


def _unflatten(nodes: Sequence[Node], like: Sequence[Nodes]) -> list[Nodes]:
    remaining = iter(nodes)
    return [array_of(itertools.islice(remaining, array.size), array.shape) for array in like]


class _Walker:
    def __init__(self, target: Target) -> None:
        self.graph = Graph(special_functions=target.is_gpu)
        self.target = target
        self.longest_reads: dict[int, int] = {}

    def run(self, jaxpr: Any, inputs: Sequence[Any]) -> list[Any]:
        jaxpr, captured = opened(jaxpr)  # made into nodes on first use, since a dead one may be large
        values = dict(zip(jaxpr.invars, inputs, strict=True))

        def value(variable: Any) -> Any:
            dtype = variable.aval.dtype
            if isinstance(variable, Literal):
                return constants(self.graph, variable.val, dtype)
            if variable not in values:
                values[variable] = constants(self.graph, captured[variable], dtype)
            return values[variable]

        for equation in live_equations(jaxpr):
            results = self._apply(equation, [value(variable) for variable in equation.invars])
            values.update(zip(equation.outvars, results, strict=True))
        return [value(variable) for variable in jaxpr.outvars]

    def _apply(self, equation: Any, inputs: list[Any]) -> Sequence[Any]:
        name, params = equation.primitive.name, equation.params
        if name in WRAPPERS:
            return self.run(params[WRAPPERS[name]], inputs)
        if name == "scan":
            return self._scan(equation, inputs)
        if name == "cond":
            return self._cond(params["branches"], inputs[0].item(), inputs[1:])
        if name not in RULES:
            raise UnsupportedOperation(f"the JAX operation '{name}'")
        if name == "scatter" and params["update_jaxpr"] is not None and params["update_jaxpr"].eqns:
            raise UnsupportedOperation("a scatter that applies a function")
        if name in ("table_read", "table_blend"):
            if not isinstance(inputs[0], Source):
                raise UnsupportedOperation("reading a Table that is not part of `shared`")
            slot = inputs[0].slot
            self.longest_reads[slot] = max(self.longest_reads.get(slot, 0), params["count"])
        else:
            inputs = [_values(value, f"'{name}' of") for value in inputs]
        result = equation.outvars[0].aval
        kind_of(result.dtype)
        results = RULES[name](Call(self.graph, params, result.shape, result.dtype, self.target), *inputs)
        return results if equation.primitive.multiple_results else [np.asarray(results, object)]

    def _cond(self, branches: Sequence[Any], index: Node, inputs: list[Any]) -> list[Nodes]:
        """Lanes may disagree, so every branch runs. That is safe, because no operation can trap."""
        if index.op == "const":
            return self.run(branches[index.detail], inputs)
        results = zip(*(self.run(branch, inputs) for branch in branches), strict=True)
        return [
            each(elementwise.select, array_of([index], ()), *(_values(case, "choosing") for case in cases))
            for cases in results
        ]

    def _scan(self, equation: Any, inputs: list[Any]) -> list[Nodes]:
        params = equation.params
        length, (first, carries) = params["length"], _scan_sections(params)
        fixed, initial, sequences = inputs[:first], inputs[first : first + carries], inputs[first + carries :]
        shapes = [variable.aval.shape for variable in equation.outvars[carries:]]
        if length == 0:
            return initial + [np.empty(shape, object) for shape in shapes]

        arrays = [value for value in fixed if not isinstance(value, Source)] + initial + sequences
        loop = Loop(self.graph, length, any(node.varying for node in _flatten(arrays)), params["reverse"])
        carried = [each(loop.carry, array) for array in initial]
        results = self.run(
            params["jaxpr"], fixed + carried + [_row(array, loop.position) for array in sequences]
        )
        rows = [_flatten([row]) for row in results[carries:]]
        last, stacked = outer_sums.close(loop, _flatten(results[:carries]), rows, self.target.accumulators)
        return _unflatten(last, initial) + list(map(array_of, stacked, shapes))


def _scan_sections(params: dict[str, Any]) -> tuple[int, int]:
    """How many of a scan's inputs stay fixed, and how many are carried."""
    if "num_consts" in params:  # JAX 0.10, the last for Python 3.11
        return params["num_consts"], params["num_carry"]
    fixed, carried, _ = params["ft_in"].unpack()
    return len(fixed), len(carried)


def _row(array: Nodes, position: Node) -> Nodes:
    """`array[position]`. A column that never changes stays what it is, so its zeros still fold."""
    columns = array.reshape(len(array), math.prod(array.shape[1:]))
    if columns.size == 0:
        return array[0]
    element, start = indexable(list(columns.flat)), position * columns.shape[1]
    nodes = (
        column[0] if all(node is column[0] for node in column) else element(start + index)
        for index, column in enumerate(columns.T)
    )
    return array_of(nodes, array.shape[1:])
