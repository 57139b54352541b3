"""The nodes that hold or read memory, and loops.

A buffer is a node that holds a row of 32-bit words for each sample, or one row for all:

    shared    the call's packed `shared` leaves
    buffer    its arguments, stored so that they can be indexed at run time
    product   a matrix-vector product
    stack     a loop's outputs, step after step
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from beliefdrive.kernel.graph import SAMPLE, Graph, Node, dependence


def load(buffer: Node, index: Node | int, kind: str) -> Node:
    """The word at `index`, which must lie inside the buffer."""
    if isinstance(index, Node) and index.op != "const":
        return buffer.graph.node("load_at", kind, (buffer, index))
    return buffer.graph.node("load", kind, (buffer,), index.detail if isinstance(index, Node) else index)


def store(nodes: Sequence[Node], depends: int = 0) -> Node:
    return nodes[0].graph.node("buffer", "", tuple(nodes), depends=depends)


def indexable(nodes: Sequence[Node]) -> Callable[[Node], Node]:
    """A function from a run-time index to that element of `nodes`."""
    first = nodes[0]
    in_place = all(
        node.op == "load" and node.args == first.args and node.detail == first.detail + offset
        for offset, node in enumerate(nodes)
    )
    buffer, start = (first.args[0], first.detail) if in_place else (store(nodes), 0)
    return lambda index: load(buffer, index + start, first.kind)


class Source(NamedTuple):
    """An array that the caller passes by address: a table, or a leaf of `samples`."""

    slot: int

    def length(self, graph: Graph) -> Node:
        return graph.node("length", "i32", (), self.slot)

    def read(self, start: Node, count: int, unit: int = 1) -> list[Node]:
        """`count` words from `start` · `unit` on, as floats. They must lie inside the array."""
        return self._channels((start * unit,), count, unit)

    def blend(self, starts: Sequence[Node], weights: Sequence[Node], count: int, unit: int) -> list[Node]:
        """The weighted sum of such reads, as one read whose arguments are the starts and then the weights."""
        return self._channels((*(start * unit for start in starts), *weights), count, unit)

    def _channels(self, args: tuple[Node, ...], count: int, unit: int) -> list[Node]:
        graph = args[0].graph
        read = graph.node("read", "", args, (self.slot, count, unit))
        return [graph.node("channel", "f32", (read,), index) for index in range(count)]


@dataclass(eq=False)
class Loop:
    """A counted loop under construction. `close` makes its node."""

    graph: Graph
    length: int
    varying: bool
    reverse: bool = False
    initial: list[Node] = field(default_factory=list)
    carried: list[Node] = field(default_factory=list)
    updated: list[Node] = field(default_factory=list)
    rows: list[list[Node]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._bit = self.graph.new_loop_bit()
        self.counter = self.graph.node("counter", "i32", (), self, self._bit)
        self.position = self.length - 1 - self.counter if self.reverse else self.counter

    def carry(self, initial: Node) -> Node:
        """The value at the top of each step of a variable that starts as `initial`."""
        depends = self._bit | (SAMPLE if self.varying else 0)
        self.carried.append(self.graph.node("carry", initial.kind, (), (self, len(self.initial)), depends))
        self.initial.append(initial)
        return self.carried[-1]

    def close(self, updated: list[Node], rows: list[list[Node]]) -> tuple[list[Node], list[list[Node]]]:
        """Give each variable's next value and each step's outputs; get the last values and all outputs."""
        self.updated, self.rows = updated, rows
        inner = [*self.initial, *self.carried, *updated, *(node for row in rows for node in row)]
        loop = self.graph.node("loop", "", (), self, dependence(inner) & ~self._bit)
        last = [self.graph.node("last", node.kind, (loop,), index) for index, node in enumerate(updated)]
        stacked = []
        for index, row in enumerate(rows):
            stack = self.graph.node("stack", "", (loop,), index)
            stacked.append([load(stack, word, row[0].kind) for word in range(self.length * len(row))])
        return last, stacked
