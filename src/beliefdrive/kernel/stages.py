"""A long loop body, cut into stages of which each needs only those before it.

A stage can therefore run many steps before the next begins. A CPU then keeps its code decoded, and a GPU
runs the stages side by side on warps of their own.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

import numpy as np

from beliefdrive.kernel.graph import Node
from beliefdrive.kernel.schedule import Schedule, operands

_LEEWAY = 0.15
"""A stage may be so much longer or shorter than its share, if it then hands fewer values on."""
_MOST_RECEIVED = 160
"""Handing on more costs what stages gain. The loops of a gradient do, as they stack most of their values."""
_SOURCE, _SINK, _NEVER_CUT = "source", "sink", 10_000


class Stage(NamedTuple):
    nodes: list[Node]
    """Each after its operands. What all samples share is computed again in each stage that needs it."""
    received: list[Node]
    """Values of earlier stages."""
    sent: list[Node]
    stacks: list[Node]
    """The last stage fills all of the loop's stacks."""

    def variables(self) -> list[Node]:
        return [node for node in self.nodes if node.op == "carry"]


def whole(loop: Node, schedule: Schedule) -> Stage:
    stacks = [user for user in schedule.users[loop] if user.op == "stack"]
    return Stage(schedule.scopes[loop.detail.counter.scope], [], [], stacks)


def stages_of(loop: Node, schedule: Schedule, size: int) -> list[Stage]:
    """Stages of about `size` nodes, or the whole body where cutting it would not pay."""
    body = whole(loop, schedule)
    left = [node for node in body.nodes if node.varying]
    if len(left) < 1.5 * size or any(node.op == "loop" for node in body.nodes):
        return [body]
    stacked = [node for stack in body.stacks for node in operands(stack)[1:]]
    shared, parts = set(body.nodes).difference(left), []
    while (count := round(len(left) / size)) > 1:
        parts.append(_first_part(left, len(left) / count, stacked, schedule))
        left = [node for node in left if node not in parts[-1]]
    parts += [set(left)] if left else []

    stages: list[Stage] = []
    wanted_later: set[Node] = set()
    for part in reversed(parts):
        needed = {operand for node in part for operand in operands(node)}.union([] if stages else stacked)
        nodes = part | _reached(needed, shared, operands)
        received = needed.intersection(body.nodes) - nodes
        sent, stacks = _in_order(wanted_later & part), [] if stages else body.stacks
        stages.insert(0, Stage(_in_order(nodes), _in_order(received), sent, stacks))
        wanted_later |= received
    return stages if max(len(stage.received) for stage in stages) <= _MOST_RECEIVED else [body]


def _in_order(nodes: Iterable[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: node.number)


def _reached(nodes: Iterable[Node], among: set[Node], links: Callable[[Node], Iterable[Node]]) -> set[Node]:
    found, pending = set(), list(nodes)
    while pending:
        if (node := pending.pop()) in among and node not in found:
            found.add(node)
            pending += links(node)
    return found


def _first_part(nodes: list[Node], size: float, stacked: list[Node], schedule: Schedule) -> set[Node]:
    """About `size` of the nodes, which need none of the rest and hand the fewest values on to it."""

    def no_later(node: Node) -> list[Node]:
        """Only values can be handed on, so a buffer's users stay with it."""
        return [*operands(node), *([] if node.kind else schedule.users[node])]

    # The program's order decides what lies well before the cut, and what well after it.
    late, early = set(nodes), set()
    for node in sorted(nodes, key=lambda node: node.op == "carry"):
        if (taken := len(nodes) - len(late)) >= (1 + _LEEWAY) * size:
            break
        reached = _reached([node], late, no_later)
        late -= reached
        early |= reached if taken < (1 - _LEEWAY) * size else set()

    # A value's users lie behind one vertex, so that a cut pays once for them all.
    edges: dict[tuple[Hashable, Hashable], int] = {}
    undecided, scope = set(nodes) - early - late, nodes[0].scope
    for user, needed in (*((node, operands(node)) for node in nodes), (None, stacked)):
        for value in [] if user in early else needed:
            if value.varying and value.scope == scope and value not in late:
                edges[value, (value, "users")] = 1
                edges[(value, "users"), user] = _NEVER_CUT
    edges |= {(node, other): _NEVER_CUT for node in undecided for other in no_later(node)}

    def vertex(node: Hashable) -> Hashable:
        if node is None or node in late:
            return _SINK
        return _SOURCE if isinstance(node, Node) and node not in undecided else node

    merged = [(vertex(tail), vertex(head), capacity) for (tail, head), capacity in edges.items()]
    return early | undecided.intersection(_source_side(merged))


def _source_side(edges: list[tuple[Hashable, Hashable, int]]) -> list[Hashable]:
    """The vertices before a minimum cut: those that a maximum flow leaves within reach of the source."""
    # Imported here, since a start with a warm cache never needs them.
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order, maximum_flow

    numbers: dict[Hashable, int] = {_SOURCE: 0, _SINK: 1}
    rows = [[*(numbers.setdefault(end, len(numbers)) for end in ends), capacity] for *ends, capacity in edges]
    tails, heads, capacities = np.array(rows, np.int32).reshape(-1, 3).T
    graph = csr_array((capacities, (tails, heads)), (len(numbers),) * 2)
    spare, vertices = graph - maximum_flow(graph, 0, 1).flow, list(numbers)
    return [vertices[number] for number in breadth_first_order(spare > 0, 0, return_predecessors=False)]
