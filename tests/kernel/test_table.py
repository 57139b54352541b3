import ctypes
import mmap
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel.agreement import assert_agrees, normal

from beliefdrive.errors import InputError
from beliefdrive.kernel import Table, UnsupportedOperation, build

COUNTS = (1, 2, 3, 4, 7, 8, 13, 16)
EXTREMES = np.array([-(2**31), -17, -1, 0, 1, 5, 2**30, 2**31 - 1], np.int32)


def expected(values, starts, count):
    return values[np.clip(np.int64(starts), 0, len(values) - count)[..., None] + np.arange(count)]


def read_all(table, start):
    return [table.read(start, count) for count in COUNTS]


@cache
def reader(width):
    return build(read_all, Table(normal(16)), EXTREMES, width=width)


@pytest.mark.parametrize("width", [1, 2, 4, 8, 16])
@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    length=st.integers(16, 200),
    starts=st.lists(st.integers(-20, 220) | st.integers(-(2**31), 2**31 - 1), min_size=1, max_size=40),
)
def test_one_kernel_reads_any_table_at_any_position(width, length, starts):
    values, starts = normal(length), np.array(starts, np.int32)
    for count, result in zip(COUNTS, reader(width)(Table(values), starts), strict=True):
        np.testing.assert_array_equal(result, expected(values, starts, count))


@pytest.mark.parametrize("width", [1, 8, 16])
def test_nothing_beside_a_table_or_the_samples_is_read(width):
    """Both fill a page between two pages that cannot be read."""
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, 5 * page), np.uint8).reshape(5, page)
    for guard in memory[::2]:
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.ctypes.data), ctypes.c_size_t(page), 0) == 0
    values, starts = memory[1].view(np.float32), memory[3].view(np.int32)[-len(EXTREMES) - 1 :]
    values[:], starts[1:] = normal(len(values)), EXTREMES
    for count, result in zip(COUNTS, reader(width)(Table(values), starts), strict=True):
        np.testing.assert_array_equal(result, expected(values, starts, count))


def test_some_channels_shared_positions_and_reads_in_branches():
    def function(shared, start):
        first, second, fixed = shared
        return [
            first.read(start, 16)[np.array([1, 2, 15])],
            first.read(start + 1, 7)[4:],
            second.read(start, 8)[5],
            second.read(fixed, 4),
            jax.vmap(lambda offset: second.read(start + offset, 2))(jnp.arange(3)),
            jax.lax.cond(start > 3, lambda: first.read(start, 2), lambda: second.read(2, 2)),
            jax.jacfwd(lambda x: first.read(x.astype(jnp.int32), 2) * x)(start * 0.5),
        ]

    shared = Table(normal(50)), Table(normal(20, seed=1)), 18
    assert_agrees(function, shared, np.arange(-2, 45, dtype=np.int32), widths=(1, 8, 16))


def test_reading_outside_a_kernel():
    values = normal(30)
    table, wanted = Table(values), expected(values, EXTREMES, 4)
    np.testing.assert_array_equal([table.read(start, 4) for start in EXTREMES], wanted)
    np.testing.assert_array_equal(jax.vmap(lambda start: table.read(start, 4))(EXTREMES), wanted)
    np.testing.assert_array_equal(jax.jit(lambda table: table.read(40, 4))(table), values[-4:])


@pytest.mark.parametrize(("count", "unit"), [(4, 4), (6, 2), (3, 8)])
def test_a_read_in_units_stops_at_the_last_that_fits(engine, count, unit):
    table, starts = (
        Table(np.arange(23, dtype=np.float32)),
        np.int32([-(2**31), -1, 0, 2, 9, 2**30, 2**31 - 1]),
    )
    kernel = build(lambda table, start: table.read(start, count, unit), table, starts, engine)
    fitting = range(0, 23 - count + 1, unit)
    expected = [fitting[min(max(start, 0), len(fitting) - 1)] + np.arange(count) for start in starts.tolist()]
    np.testing.assert_array_equal(kernel(table, starts), expected)


def test_new_tables_are_seen_and_short_ones_refused(engine):
    kernel = build(lambda table, start: table.read(start, 4), Table(normal(9)), EXTREMES, engine)
    for seed, length in enumerate((9, 9, 4, 100)):
        values = normal(length, seed=seed)
        np.testing.assert_array_equal(kernel(Table(values), EXTREMES), expected(values, EXTREMES, 4))
    with pytest.raises(InputError, match="3 values is too short for a read of 4"):
        kernel(Table(normal(3)), EXTREMES)


def test_a_table_wraps_its_array_without_a_copy():
    values = normal(8)
    assert Table(values).values is values


@pytest.mark.parametrize("values", [np.zeros(4), np.zeros((2, 2), np.float32)])
def test_other_arrays_are_refused(values):
    with pytest.raises(InputError, match="flat float32"):
        Table(values)


def test_a_float_position_is_refused():
    with pytest.raises(InputError, match="int32"):
        Table(normal(4)).read(1.0, 2)


def test_only_tables_in_shared_can_be_read_and_only_by_read():
    table = Table(normal(9))
    with pytest.raises(UnsupportedOperation, match=r"Table\.read"):
        build(lambda table, start: table.values[start], table, EXTREMES)
    with pytest.raises(UnsupportedOperation, match="not part of `shared`"):
        build(lambda _, start: table.read(start, 2), (), EXTREMES)


def test_reads_that_share_a_loop_and_reads_that_follow_from_them():
    def function(table, starts):
        def step(positions, _):
            rows = jax.vmap(lambda position: table.read(position, 7))(positions)
            total = jax.lax.scan(lambda total, row: (total + row[1], None), 0.0, rows)[0]
            following = (10 * rows[:, 5] + total).astype(jnp.int32) % 50
            return following, jax.vmap(lambda position: table.read(position, 2))(following)

        return jax.lax.scan(step, starts, length=3)

    rng = np.random.default_rng(0)
    table, starts = Table(np.float32(rng.integers(9, size=50))), rng.integers(-5, 55, (21, 5), np.int32)
    assert_agrees(function, table, starts, widths=(1, 4, 8, 16))


def blend_all(table, sample):
    return [table.blend(*sample, count) for count in COUNTS]


@pytest.mark.parametrize(
    "options", [{"width": 1}, {"width": 4}, {"width": 8}, {"width": 16}, {"engine": "xla"}]
)
def test_a_blend_is_the_weighted_sum_of_its_reads(options):
    values, rng = normal(200), np.random.default_rng(0)
    starts = np.append(EXTREMES, rng.integers(-20, 220, 103)).astype(np.int32).reshape(-1, 3)
    weights = rng.standard_normal(starts.shape, np.float32)
    results = build(blend_all, Table(values[:16]), (starts, weights), **options)(
        Table(values), (starts, weights)
    )
    for count, result in zip(COUNTS, results, strict=True):
        truth = np.einsum("nk,nkc->nc", weights, expected(values, starts, count))
        np.testing.assert_allclose(result, truth, atol=1e-5)


def test_blends_of_shared_positions_or_weights_in_batches_and_in_branches():
    def function(shared, start):
        (table, fixed, weights), own = shared, start + jnp.arange(2)
        return [
            table.blend(own, weights, 8, 8)[np.array([1, 6])],
            table.blend(fixed, weights * start, 4),
            table.blend(fixed, weights, 2, 2),
            jax.vmap(lambda offset: table.blend(own + offset, weights, 8))(jnp.arange(3)),
            jax.vmap(lambda factor: table.blend(own, factor * weights, 2))(jnp.arange(3)),
            jax.lax.cond(start > 3, lambda: table.blend(own, weights, 2), lambda: table.read(2, 2)),
        ]

    shared = Table(normal(64)), np.int32([3, 5]), normal(2)
    assert_agrees(function, shared, np.arange(-2, 20, dtype=np.int32))


def test_a_blend_needs_a_weight_for_each_start():
    with pytest.raises(InputError, match="a weight for each start"):
        Table(normal(16)).blend(np.int32([0, 1]), [1.0], 2)
