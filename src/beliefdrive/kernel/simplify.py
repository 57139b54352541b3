"""Constant folding and algebraic identities, applied as each node is made.

A constant zero is structural: x · 0 and 0 / x are 0 even where x is NaN or infinite, and x + 0 is x
even where x is −0. That removes the zeros of a Jacobian. Other rules change at most a rounding
or the sign of a zero.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from beliefdrive.kernel.graph import Node

_PACKED: dict[str, Any] = {"f32": np.float32, "i32": np.int32, "u32": np.uint32}

# On Python numbers. `Graph.constant` then rounds a float, or wraps an integer, to 32 bits.
_EVALUATE: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "fma": lambda a, b, c: a * b + c,
    "div": np.divide,
    "neg": lambda a: -a,
    "abs": abs,
    "min": np.minimum,
    "max": np.maximum,
    "sqrt": np.sqrt,
    "exp2": np.exp2,
    "reciprocal": np.reciprocal,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "roundeven": np.rint,
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "shl": lambda a, b: a << b,
    "lshr": lambda a, b: (a % 2**32) >> b,
    "ashr": lambda a, b: ((a + 2**31) % 2**32 - 2**31) >> b,
    "lt": lambda a, b: a < b,
    "le": lambda a, b: a <= b,
    "eq": lambda a, b: a == b,
    "ne": lambda a, b: a != b,
    "convert": lambda a: a if math.isfinite(a) else 0,
}


def simplify(op: str, kind: str, args: tuple[Node, ...]) -> Node | None:
    """A simpler node with the value of `op(*args)`, or None."""
    if op in ("convert", "bitcast") and args[0].kind == kind:
        return args[0]
    if op != "select" and all(arg.op == "const" for arg in args):
        values = [arg.detail for arg in args]
        if op == "bitcast":
            return args[0].graph.constant(_PACKED[args[0].kind](values[0]).view(_PACKED[kind]), kind)
        return args[0].graph.constant(_EVALUATE[op](*values), kind)
    rule = _RULES.get(op)
    return rule(*args) if rule else None


def _add(a: Node, b: Node) -> Node | None:
    if b.equals(0):
        return a
    if b.op == "neg":
        return a - b.args[0]
    return b - a.args[0] if a.op == "neg" else None


def _sub(a: Node, b: Node) -> Node | None:
    if b.equals(0):
        return a
    if a.equals(0):
        return -b
    return a + b.args[0] if b.op == "neg" else None


def _mul(a: Node, b: Node) -> Node | None:
    if b.equals(0):
        return a.like(0)
    if b.equals(1):
        return a
    if b.equals(-1):
        return -a
    # (x · u) · v = x · (u · v), where u · v leaves the loop.
    for product, factor in ((a, b), (b, a)):
        if product.op == "mul" and product.varying and not factor.varying:
            varying, shared = sorted(product.args, key=lambda arg: not arg.varying)
            if not shared.varying:
                return varying * (shared * factor)
    # Signs move outward, where a sum absorbs them and x · y is shared with (−x) · y.
    if a.op == "neg" and a.scope >= b.scope:
        return -(a.args[0] * b)
    return -(a * b.args[0]) if b.op == "neg" and b.scope >= a.scope else None


def _fma(a: Node, b: Node, c: Node) -> Node | None:
    trivial = b.equals(0) or b.equals(1) or b.equals(-1) or c.equals(0) or a.op == "const"
    return a * b + c if trivial or a.kind != "f32" else None


def _div(a: Node, b: Node) -> Node | None:
    if a.equals(0):
        return a
    if a.kind == "f32" and b.op == "const" and 1e-30 < abs(b.detail) < 1e30:
        return a * (1 / b.detail)  # as XLA does
    return None


def _select(condition: Node, a: Node, b: Node) -> Node | None:
    if condition.op == "const":
        return a if condition.detail else b
    return a if a is b or (a.equals(0) and b.equals(0)) else None


def _and(a: Node, b: Node) -> Node | None:
    if b.equals(0):
        return b
    return a if a is b or b is a.like(-1) else None


def _or(a: Node, b: Node) -> Node | None:
    if b is a.like(-1):
        return b
    return a if a is b or b.equals(0) else None


def _unless_zero(a: Node, b: Node) -> Node | None:
    return a if b.equals(0) else None


_RULES: dict[str, Callable[..., Node | None]] = {
    "add": _add,
    "sub": _sub,
    "mul": _mul,
    "fma": _fma,
    "div": _div,
    "neg": lambda a: a.args[0] if a.op == "neg" else None,
    "abs": lambda a: abs(a.args[0]) if a.op in ("neg", "abs") else None,
    "min": lambda a, b: a if a is b or b.equals(math.inf) else None,
    "max": lambda a, b: a if a is b or b.equals(-math.inf) else None,
    "select": _select,
    "and": _and,
    "or": _or,
    "xor": _unless_zero,
    "shl": _unless_zero,
    "lshr": _unless_zero,
    "ashr": _unless_zero,
}
