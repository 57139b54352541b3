"""JAX's elementwise primitives on single nodes, with XLA's results for NaN, overflow and division by zero."""

import math
from collections.abc import Callable

import jax
import numpy as np

from beliefdrive.kernel import functions
from beliefdrive.kernel.graph import DTYPES, Node


def convert(x: Node, kind: str) -> Node:
    """A float saturates at the integer's limits, and NaN gives 0."""
    if kind == x.kind:
        return x
    if kind == "bool":
        return x.apply("ne", 0)
    if x.kind == "bool":
        return x.select(x.graph.constant(1, kind), 0)
    if x.kind != "f32":
        return x.convert(kind) if kind == "f32" else x.bitcast(kind)
    limits = np.iinfo(DTYPES[kind])
    # LLVM leaves a conversion out of range undefined, and no such result is selected here.
    inside = x.apply("eq", x).select(x.apply("max", limits.min).convert(kind), 0)
    return (x >= limits.max + 1).select(limits.max, inside)


def select(which: Node, *cases: Node) -> Node:
    if which.kind == "bool":
        return which.select(cases[-1], cases[0])
    chosen = cases[0]
    for index, case in enumerate(cases[1:], start=1):
        chosen = (which >= index).select(case, chosen)
    return chosen


def divide(a: Node, b: Node) -> Node:
    if a.kind == "f32":
        return a / b
    # The two divisions that trap on x86: by zero, and of the lowest integer by −1.
    by_zero = b.apply("eq", 0)
    by_minus_one = b.apply("eq", -1) if a.kind == "i32" else by_zero
    return by_zero.select(-1, by_minus_one.select(-a, a / (by_zero | by_minus_one).select(1, b)))


def remainder(a: Node, b: Node) -> Node:
    """a − b · trunc(a / b), which has the sign of a."""
    if a.kind != "f32":
        return a - divide(a, b) * b
    size, period = abs(a), abs(b)
    rest = (-(size / period).apply("trunc")).fma(period, size)
    rest = (rest < 0).select(rest + period, rest)  # the quotient was rounded up to a whole number
    rest = (rest >= period).select(rest - period, rest)  # a GPU's quotient fell just short of one
    # The clip acts only where the quotient is too large to be exact.
    return (size < period).select(a, functions.copysign(abs(rest.clip(0, period)), a))


def integer_power(x: Node, y: int) -> Node:
    if y < 0:
        return divide(x.like(1), integer_power(x, -y))
    if y <= 1:
        return x if y else x.like(1)
    half = integer_power(x, y // 2)
    return half * half * x if y % 2 else half * half


def power(x: Node, y: Node) -> Node:
    y = convert(y, "f32")
    if y.op == "const" and abs(y.detail) <= 16 and y.detail.is_integer():
        return integer_power(x, int(y.detail))
    if y.op == "const" and abs(y.detail) == 0.5:
        root = x.apply("eq", -math.inf).select(math.inf, abs(x.apply("sqrt")))
        return root if y.detail > 0 else 1 / root
    size = abs(x).apply("eq", 1).select(1, functions.exp(y * functions.log(abs(x))))
    whole = y.apply("floor").apply("eq", y)
    odd = whole & (y * 0.5).apply("floor").apply("ne", y * 0.5)
    value = (odd & (x.bitcast("i32") < 0)).select(-size, size)
    value = ((x < 0) & (x > -math.inf) & ~whole).select(math.nan, value)
    return y.apply("eq", 0).select(1, value)


def sign(x: Node) -> Node:
    return (x > 0).select(x.like(1), (x < 0).select(-1, x))


def round_to_whole(x: Node, rounding_method: jax.lax.RoundingMethod) -> Node:
    if rounding_method == jax.lax.RoundingMethod.TO_NEAREST_EVEN:
        return x.apply("roundeven")
    whole = x.apply("trunc")
    return (abs(x - whole) >= 0.5).select(whole + sign(x), whole)


def _ordinal(x: Node) -> Node:
    """An integer that sorts as the float does in IEEE's total order, where NaN has a place too."""
    if x.kind != "f32":
        return x
    bits = x.bitcast("i32")
    return (bits < 0).select(bits ^ 0x7FFFFFFF, bits)


def _shift(op: str) -> Callable[[Node, Node], Node]:
    def shift(x: Node, by: Node) -> Node:
        """XLA shifts every bit out where LLVM's result is undefined."""
        within = by.bitcast("u32") < 32
        shifted = x.apply(op, within.select(by, 31))
        return shifted if op == "ashr" else within.select(shifted, 0)

    return shift


def _direct(op: str, on_bools: str | None = None) -> Callable[..., Node]:
    return lambda x, *others: x.apply(on_bools if on_bools and x.kind == "bool" else op, *others)


# By the primitive's name. Those with parameters are in `primitives`.
ELEMENTWISE: dict[str, Callable[..., Node]] = {
    **{op: _direct(op) for op in ("sub", "neg", "abs", "sqrt", "floor", "ceil")},
    **{op: _direct(op) for op in ("and", "or", "xor", "lt", "le", "eq", "ne")},
    **{name: getattr(functions, name) for name in ("exp", "exp2", "expm1", "log", "log1p", "logistic")},
    **{name: getattr(functions, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2")},
    **{name: getattr(functions, name) for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")},
    **{name: getattr(functions, name) for name in ("cbrt", "erf", "erf_inv")},
    "add": _direct("add", on_bools="or"),
    "add_any": _direct("add"),
    "mul": _direct("mul", on_bools="and"),
    "max": _direct("max", on_bools="or"),
    "min": _direct("min", on_bools="and"),
    "div": divide,
    "rem": remainder,
    "pow": power,
    "sign": sign,
    "select_n": select,
    "gt": lambda a, b: a > b,
    "ge": lambda a, b: a >= b,
    "lt_to": lambda a, b: _ordinal(a) < _ordinal(b),
    "le_to": lambda a, b: _ordinal(a) <= _ordinal(b),
    "not": lambda x: ~x,
    "square": lambda x: x * x,
    "rsqrt": lambda x: 1 / x.apply("sqrt"),
    "one_minus_square": lambda x: (1 + x) * (1 - x),
    "clamp": lambda low, x, high: x.clip(low, high),
    "is_finite": lambda x: abs(x) < math.inf,
    "shift_left": _shift("shl"),
    "shift_right_logical": _shift("lshr"),
    "shift_right_arithmetic": _shift("ashr"),
}
