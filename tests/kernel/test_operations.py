"""Each operation against XLA. Those of one family share a kernel, and a failure names its key."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from kernel.agreement import SPECIAL, assert_agrees, assert_same, normal, pairs

from beliefdrive.kernel import build

WIDTHS = (1, 8, 16)
INTEGERS = np.array([0, 1, -1, 2, 7, -7, 31, 32, 33, 123456789, 2**31 - 1, -(2**31)], np.int32)

UNARY = [
    *("neg", "abs", "sign", "floor", "ceil", "round", "sqrt", "rsqrt", "cbrt", "square", "reciprocal"),
    *("exp", "exp2", "expm1", "log", "log1p", "logistic", "sin", "cos", "tan", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erf_inv", "is_finite", "stop_gradient"),
]
COMPARISONS = ["lt", "le", "gt", "ge", "eq", "ne", "min", "max"]
BITWISE = ["bitwise_and", "bitwise_or", "bitwise_xor"]
SHIFTS = ["shift_left", "shift_right_logical", "shift_right_arithmetic"]


def unary(x):
    return {name: getattr(lax, name)(x) for name in UNARY} | {
        "to even": jnp.round(x),
        "powers": [x**2, x**3, x**-2, x**0, x**2.0, x**0.5, 2**x],
        "bounds": [jnp.clip(x, -1, 2), lax.clamp(-1.0, x, 2.0), jnp.maximum(x, np.nan), jnp.minimum(0.5, x)],
        "network": [jax.nn.relu(x), jax.nn.softplus(x), jax.nn.elu(x), jax.nn.silu(x)],
        "nan": [jnp.nan_to_num(x), jnp.isnan(x), jnp.isinf(x)],
        "conversions": [x.astype(dtype) for dtype in (jnp.int32, jnp.uint32, bool)],
    }


def float_binary(a, b):
    names = ["add", "sub", "mul", "div", "rem", "atan2", "pow", *COMPARISONS]
    return {name: getattr(lax, name)(a, b) for name in names} | {
        "mod": a % b,
        "where": jnp.where(a > b, a, -b),
        "hypot": jnp.hypot(a, b),
        "signs": [-a * b, a + -b, -a + b, a - -b, abs(-a), a * -1],
    }


def integer_binary(a, b):
    names = ["add", "sub", "mul", "div", "rem", *COMPARISONS, *BITWISE, *SHIFTS]
    return {name: getattr(lax, name)(a, b) for name in names} | {
        "unary": [~a, -a, abs(a), lax.sign(a), a**3, a // 3, a % 5, a >> 3, a << 31],
        "conversions": [a.astype(dtype) for dtype in (jnp.float32, jnp.int32, jnp.uint32, bool)],
        "bitcast": lax.bitcast_convert_type((a & 0x7FFFFF) | 0x3F800000, jnp.float32),
    }


def bool_binary(a, b):
    names = [*COMPARISONS, *BITWISE]
    return {name: getattr(lax, name)(a, b) for name in names} | {
        "unary": [~a, a & True, a | False, a.astype(jnp.float32), a.astype(jnp.int32)],
        "select": jnp.where(a, b, ~b),
    }


LARGE = [2.0**31, -(2.0**31), 2.0**31 - 128, 2.0**32, 3e9, -3e9]
FAMILIES = {
    "unary": (unary, (np.concatenate([SPECIAL, [1.5, 2.5, -0.5, 0.49999997], 3 * normal(21)], dtype="f4"),)),
    "large": (lambda x: unary(x)["conversions"], (np.float32(LARGE),)),
    "float": (float_binary, pairs(SPECIAL)),
    "int32": (integer_binary, pairs(INTEGERS)),
    "uint32": (integer_binary, pairs(INTEGERS.view(np.uint32))),
    "bool": (bool_binary, pairs(np.array([False, True]))),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_elementwise(family):
    function, samples = FAMILIES[family]
    assert_agrees(lambda _, sample: function(*sample), (), samples, WIDTHS)


@pytest.mark.parametrize("family", ["unary", "large", "int32", "uint32", "bool"])
def test_constants_fold_to_what_runs(family):
    function, samples = FAMILIES[family]
    samples = [values[:: 1 + len(values) // 40] for values in samples]
    computed = build(lambda _, sample: function(*sample), (), samples)((), samples)
    folded = build(lambda *_: function(*map(jnp.asarray, samples)), (), np.zeros(1))((), np.zeros(1))
    for result in (computed, folded):
        if family == "unary":  # these divide or multiply a structural zero
            del result["network"], result["atanh"]
    assert_same(jax.tree.map(lambda x: x[0], folded), computed)


def test_rearranging():
    def function(_, x):
        return {
            "reshape": [x.reshape(2, 6), x.T, x.ravel("F"), x[None].squeeze(), jnp.tile(x, (2, 1))],
            "slices": [x[1:, ::2], x[::-1], x[2, 3], x[:0], jnp.roll(x, 1, 1), jnp.split(x, [1, 3], 1)],
            "joins": [jnp.stack([x, -x], 1), jnp.concatenate([x, x[:1]]), jnp.unstack(x, axis=1)],
            "pads": [jnp.pad(x, 1), lax.pad(x, x[0, 0], [(-1, 2, 1), (1, -1, 0)]), jnp.pad(x, 1, "edge")],
            "patterns": [jnp.triu(x), x * jnp.eye(3, 4), x + jnp.arange(4), jnp.diag(x[0]), jnp.diag(x)],
            "fancy": [x[np.array([2, 0])], x[:, np.array([[3, 1]])], x[np.triu_indices(3)]],
            "set": [x.at[1].set(0), x.at[np.triu_indices(3)].set(x.ravel()[:6]), x.at[:, 1:3].multiply(2)],
            "add": [x.at[np.array([0, 0, 2])].add(x), x.at[0, 1].max(0.1), x.at[7].set(1, mode="drop")],
        }

    assert_agrees(function, (), normal(19, 3, 4))


@pytest.mark.parametrize("length", [5, 40])  # by selects, and by loads
def test_indexing_at_run_time(length):
    def function(shared, sample):
        values, index = sample
        arrays = {"shared": shared["values"], "own": values, "bools": values > 0, "ints": shared["ints"]}
        return {
            name: [
                [array[i], lax.dynamic_slice(array, (i, 1), (2, 1)), array.at[i].get(mode="fill")]
                for i in (index, shared["index"])
            ]
            for name, array in arrays.items()
        } | {
            "several": values[jnp.stack([index, index - 2]), 1],
            "along": jnp.take_along_axis(values, jnp.stack([index, 1])[None], 0),
            "updates": [values.at[index].add(1), lax.dynamic_update_slice(values, values[:2], (index, 0))],
        }

    index = np.array([*range(-3, 8), length - 1, length, -length - 1, 2**31 - 1, -(2**31)], np.int32)
    shared = {
        "values": normal(length, 2),
        "ints": np.arange(2 * length, dtype="i4").reshape(-1, 2),
        "index": 3,
    }
    assert_agrees(function, shared, (normal(len(index), length, 2), index), widths=(1, 16))


def test_reductions():
    def function(_, x):
        names = ["sum", "prod", "max", "min", "mean", "argmax", "argmin", "cumsum", "cumprod"]
        return {name: [getattr(jnp, name)(x, axis) for axis in (0, 1, None)] for name in names} | {
            "bools": [jnp.all(x > -1, 0), jnp.any(x > 1, 1), jnp.sum(x > 0), jnp.argmax(x > 0)],
            "running": [lax.cummax(x, 1), lax.cummin(x, 1, reverse=True)],
            "empty": [x[:0].sum(), x[:0].prod(0), jnp.all(x[:0] > 0)],
            "norms": [jnp.linalg.norm(x), jax.nn.logsumexp(x), jax.nn.softmax(x)],
        }

    samples = normal(21, 3, 7)
    samples[0, 1, 2:4], samples[1, 0, 0], samples[2], samples[3, 2, 6] = np.nan, np.inf, 1, -np.inf
    assert_agrees(function, (), samples, rtol=1e-5, atol=1e-5)


def test_products():
    def function(weights, x):
        whole = (4 * x).astype(jnp.int32)
        return {
            "looped": [
                weights @ x[0],
                x @ weights.T,
                weights[:29, :5] @ x[1, :5],
                weights.T @ (weights @ x[0]),
            ],
            "with zeros": weights @ x[0].at[2:6].set(0),
            "computed weights": jnp.tanh(weights[:16]) @ x[0],
            "constant weights": normal(20, 9) @ x[0],
            "shared alone": weights @ weights[0],
            "small": [x @ x.T, x[0] @ x[1], jnp.outer(x[0], x[1]), whole @ whole.T, x[:, :0] @ x[:, :0].T],
            "batched": jnp.einsum("ibk,kbj->bji", x.reshape(3, 3, 3), weights[:3, :6].reshape(3, 3, 2)),
        }

    assert_agrees(function, normal(53, 9), normal(19, 3, 9), WIDTHS, rtol=1e-4, atol=1e-4)


def test_curves_and_geometry():
    def function(shared, x):
        knots, heights = shared
        return {
            "interp": jnp.interp(x, knots, heights),
            "search": [jnp.searchsorted(knots, x, side) for side in ("left", "right")],
            "polynomial": jnp.polyval(heights, x),
            "vectors": [jnp.cross(x, heights[:3]), jnp.diff(x), jnp.trace(jnp.outer(x, x))],
            "choice": [jnp.select([x > 1, x > 0], [x, -x], 7.0), jax.nn.one_hot(jnp.argmax(x), 3)],
            "angles": [jnp.unwrap(4 * x), jnp.sinc(x), jnp.copysign(x, x[0])],
        }

    samples = normal(19, 3)
    samples[0] = -1, 0, 1  # on the knots
    assert_agrees(function, (np.linspace(-1, 1, 5, dtype="f4"), normal(5)), samples, rtol=1e-5, atol=1e-5)


def test_branches_and_wrappers():
    def function(flag, sample):
        x, index = sample
        return {
            "cond": lax.cond(x > 0, jnp.sqrt, lambda x: -x, x),
            "shared cond": lax.cond(flag, jnp.sin, jnp.cos, x),
            "switch": lax.switch(index, [jnp.sin, jnp.cos, jnp.exp], x),
            "wrapped": jax.jit(jax.checkpoint(lambda x: jax.jit(jax.nn.relu)(x) * x))(x),
            "derivatives": jax.jacfwd(lambda v: jnp.arctan2(v[0], v[1]) * jnp.tanh(v))(jnp.stack([x, x + 1])),
            "gradient": jax.grad(lambda x: jnp.arcsin(jax.nn.sigmoid(x)))(x),
        }

    assert_agrees(function, True, (normal(9), np.arange(-3, 6, dtype=np.int32)), rtol=1e-5)


def test_scans():
    def function(shared, x):
        def running(values, start=0.0, **options):
            return lax.scan(
                lambda total, value: (0.5 * total + value.sum(), total * value), start, values, **options
            )

        def recurrent(hidden, _):
            return jnp.tanh(shared["weights"] @ hidden), hidden[0]

        def mixed(carry, value):
            a, b, count, seen = carry
            return (b, a + value, count + 1, seen | (value > 1)), (seen, count, 1.0, shared["steps"][count])

        return {
            "plain": [running(x), running(x, reverse=True), running(x[:1]), running(x[:0], x[0, 0])],
            "chained": running(running(jnp.sin(x))[1][::-1]),
            "shared alone": [running(shared["steps"]), lax.scan(recurrent, shared["weights"][0], length=3)],
            "nested": lax.scan(lambda start, row: running(row, start), 0.0, x),
            "shared inside": lax.scan(lambda c, s: (c + running(s * shared["steps"])[0], c), x[0, 0], x[0]),
            "kinds": lax.scan(mixed, (0.0, 1.0, 0, False), x[:, 0]),
            "counted": lax.fori_loop(0, 20, lambda i, total: total + i * x[i, 1], 0.0),
            "mapped": lax.map(jnp.exp, x),
        }

    shared = {"steps": normal(40), "weights": 0.3 * normal(12, 12)}
    assert_agrees(function, shared, normal(19, 21, 3), WIDTHS, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("exponent", [0.5, -0.5])
def test_a_constant_half_power(exponent):
    assert_agrees(lambda _, x: x**exponent, None, SPECIAL)
