"""Sums of outer products over a loop's steps, Gᵢⱼ = Σₜ aᵢ(t) bⱼ(t), as in the gradient of a layer's weights.

Thousands of such sums fit in no registers, and LLVM takes many seconds to find that out. So the loop only
stacks the factors, and a small loop after it adds up one tile of G at a time.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from beliefdrive.kernel.graph import Node
from beliefdrive.kernel.memory import Loop, indexable
from beliefdrive.kernel.schedule import operands

Factors = tuple[Node, Node]
Tile = tuple[Sequence[Node], Sequence[Node]]
"""Some of the aᵢ, and some of the bⱼ."""


def close(
    loop: Loop, updated: list[Node], rows: list[list[Node]], accumulators: int
) -> tuple[list[Node], list[list[Node]]]:
    """`Loop.close`, with those sums taken out of the loop where they would overfill the `accumulators`."""
    terms = _terms(loop, updated, rows) if accumulators and len(updated) > 2 * accumulators else {}
    tiles = _tiles(terms.values(), accumulators)
    if not tiles:
        return loop.close(updated, rows)
    factors = list(dict.fromkeys(factor for tile in tiles for side in tile for factor in side))
    last, (*stacked, stack) = loop.close(updated, [*rows, factors])
    sums = _sums(tiles, factors, stack)
    for index, term in terms.items():
        if term in sums:
            last[index] = loop.initial[index] + sums[term]
    return last, stacked


def _terms(loop: Loop, updated: list[Node], rows: list[list[Node]]) -> dict[int, Factors]:
    """What each step adds to each variable that nothing else in the loop reads."""
    terms: dict[int, Factors] = {}
    read = [node for row in rows for node in row]
    for index, (carry, update) in enumerate(zip(loop.carried, updated, strict=True)):
        if update.op == "add" and update.kind == "f32" and carry in update.args:
            term = update.args[update.args[0] is carry]
            terms[index] = (term.args[0], term.args[1]) if term.op == "mul" else (term.like(1), term)
            read.append(term)
        else:
            read.append(update)
    seen: set[Node] = set()
    while read:
        if (node := read.pop()) not in seen and node.number > loop.counter.number:
            seen.add(node)
            read += () if node.op == "carry" and node.detail[0] is loop else operands(node)
    return {index: term for index, term in terms.items() if loop.carried[index] not in seen}


def _tiles(terms: Iterable[Factors], accumulators: int) -> list[Tile]:
    """Tiles of one shape that cover the large outer products among the terms. Edge tiles repeat a factor."""
    partners: dict[Node, set[Node]] = defaultdict(set)
    for a, b in terms:
        partners[b].add(a)
    products: dict[tuple[Node, ...], list[Node]] = defaultdict(list)
    for b, side in partners.items():
        products[tuple(sorted(side, key=lambda a: a.number))].append(b)

    def cut(side: Sequence[Node], size: int) -> list[list[Node]]:
        starts = range(0, len(side), size)
        return [[side[min(start + k, len(side) - 1)] for k in range(size)] for start in starts]

    width = math.isqrt(accumulators)
    return [
        (a, b)
        for left, right in products.items()
        if len(left) * len(right) > max(accumulators, 2 * (len(left) + len(right)))
        for a in cut(left, accumulators // width)
        for b in cut(right, width)
    ]


def _sums(tiles: list[Tile], factors: list[Node], stack: list[Node]) -> dict[Factors, Node]:
    """`stack` holds the factors of each step in turn."""
    graph, element = stack[0].graph, indexable(stack)
    column = {factor: graph.constant(index, "i32") for index, factor in enumerate(factors)}
    tile = Loop(graph, len(tiles), stack[0].varying)
    step = Loop(graph, len(stack) // len(factors), stack[0].varying)

    def read(alike: Sequence[Node]) -> Node:
        """The present tile's among these factors, which have the same place in each tile."""
        offset = indexable([column[factor] for factor in alike])(tile.counter)
        return element(step.counter * len(factors) + offset)

    left, right = ([read(alike) for alike in zip(*sides, strict=True)] for sides in zip(*tiles, strict=True))
    zero = graph.constant(0, "f32")
    totals, _ = step.close([a.fma(b, step.carry(zero)) for a in left for b in right], [])
    _, (sums,) = tile.close([], [totals])
    return dict(zip(((a, b) for left, right in tiles for a in left for b in right), sums, strict=True))
