"""Ranking, weighting and averaging on every engine, against the same in plain Python."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from kernel.agreement import assert_same, normal

from beliefdrive.errors import InputError
from beliefdrive.kernel import averager, build
from beliefdrive.kernel.gpu_averaging import HEAT
from beliefdrive.planning import compiling
from beliefdrive.planning.weighting import TEMPERATURES, Weighting

BEST = 40


def score(gain, sample):
    cost, label, values = sample
    return cost, label, gain * values


def weigh(best, rank):
    costs, labels = best
    weights = jnp.stack([rank == 0, rank + 1, labels[rank] % 3]) * jnp.isfinite(costs[rank])
    return weights.astype(jnp.float32), {"labels": labels, "cost": costs[rank]}


@pytest.fixture(scope="module")
def kernels(engine):
    scorer = build(score, 1.0, (normal(1), np.arange(1), normal(1, 3, 2)), engine)
    return scorer, build(weigh, (normal(BEST), np.arange(BEST)), np.arange(BEST), engine)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(count=st.integers(BEST, 3 * HEAT), levels=st.sampled_from([1, 30, 10**6]), spoiled=st.floats(0, 0.9))
@example(count=BEST, levels=30, spoiled=0.5)
@example(count=HEAT, levels=1, spoiled=0.0)
@example(count=HEAT + 1, levels=10**6, spoiled=0.99)
@example(count=26 * HEAT + 7, levels=10**4, spoiled=0.1)  # three rounds of heats
def test_averages_over_the_best(kernels, count, levels, spoiled):
    rng = np.random.default_rng(count)
    costs, values = np.float32(rng.integers(-levels, levels, count)), normal(count, 3, 2)
    bad = rng.random(count) < spoiled
    costs[bad], values[bad] = rng.choice([np.nan, np.inf], bad.sum()), np.nan
    average = averager(*kernels, (costs, np.arange(count), values), BEST)

    order = sorted(range(count), key=lambda index: np.inf if bad[index] else costs[index])[:BEST]
    finite = [index for index in order if not bad[index]]
    weights = [np.arange(len(finite)) == 0, np.arange(len(finite)) + 1, np.mod(finite, 3)]
    expected = np.array([np.average(values[finite], 0, row) for row in weights])
    for gain in (1.0, -2.0)[: 1 + (count < 2 * HEAT)]:
        averages, notes = average(gain)
        assert notes["labels"].tolist() == order and notes["cost"] == costs[order[0]]
        np.testing.assert_allclose(averages, gain * expected, atol=2e-6)


@pytest.fixture(scope="module")
def bounded():
    """Kernels for samples whose values hold their bound's shortfall, and the sizes of the scored batches."""
    example = (normal(1), np.arange(1), normal(1, 3, 2))
    scorer, weigher = (
        build(score, 1.0, example),
        build(weigh, (normal(BEST), np.arange(BEST)), np.arange(BEST)),
    )
    run, batches = scorer.run, []
    scorer.run = lambda arguments: batches.append(arguments.sample_count) or run(arguments)
    bound = build(lambda gain, sample: sample[0] - jnp.abs(gain * sample[2][0, 0]), 1.0, example)
    return scorer, weigher, bound, batches


@settings(max_examples=30, deadline=None, derandomize=True)
@given(count=st.integers(BEST, 900), levels=st.sampled_from([1, 30, 10**6]), spoiled=st.floats(0, 1))
def test_a_bound_changes_no_result_however_loose_it_is(bounded, count, levels, spoiled):
    (*kernels, bound, _), rng = bounded, np.random.default_rng(count)
    costs = np.float32(rng.integers(-levels, levels, count))
    bad = rng.random(count) < spoiled
    costs[bad] = rng.choice([np.nan, np.inf], bad.sum())
    samples = costs, np.arange(count), normal(count, 3, 2)
    plain, screened = (averager(*kernels, samples, BEST, *rest) for rest in ([], [bound]))
    for gain in levels * np.array([0.0, 0.1, 0.5, 0.01, 10.0, 0.1]):
        assert_same(screened(gain), plain(gain), rtol=0, atol=0)


def test_a_tight_bound_spares_the_scoring_and_a_useless_one_is_left_out_for_a_while(bounded):
    *kernels, bound, batches = bounded
    average = averager(*kernels, (normal(1000, seed=1), np.arange(1000), normal(1000, 3, 2)), BEST, bound)

    def scored(gain):
        batches.clear()
        average(gain)
        return batches

    assert sum(scored(0.01)) <= 2 * BEST
    assert len(scored(100.0)) > 1 and sum(batches) > 900
    later = [sum(scored(0.01)) for _ in range(15)]
    assert later[0] == 1000 and later[-1] < 1.2 * BEST


def test_a_bound_for_other_arguments_or_another_engine_is_refused(bounded):
    (*kernels, _, _), samples = bounded, (normal(99), np.arange(99), normal(99, 3, 2))
    for shared, engine, named in ((normal(2), "cpu", "same arguments"), (1.0, "xla", "cpu")):
        with pytest.raises(InputError, match=named):
            averager(*kernels, samples, BEST, build(lambda _, sample: sample[0], shared, samples, engine))


def test_too_few_samples_are_refused(kernels):
    with pytest.raises(InputError, match="Of 3 samples"):
        averager(*kernels, (normal(3), np.arange(3), normal(3, 3, 2)), BEST)


@pytest.mark.parametrize("cost_unit", [2.0, None])
def test_the_planners_weights(engine, cost_unit):
    def proposals(costs, reverses, actions):
        samples = np.float32(costs), np.array(reverses), actions
        return compiling.averager(score, Weighting(cost_unit), 1.0, samples, 5, engine)(1.0)

    actions = normal(6, 4, 2)
    averages, best = proposals(
        [7.5, 7.02, 7, 7.01, np.inf, 7.1], [True, True, True, False, True, True], actions
    )
    excess = np.float32([7.5, 7.02, 7, 7.1]) - 7
    unit = cost_unit or excess.mean()
    expected = [np.average(actions[[0, 1, 2, 5]], 0, np.exp(-excess / (unit * t))) for t in TEMPERATURES]
    np.testing.assert_array_equal(averages[0], actions[2])
    np.testing.assert_allclose(averages[1:], expected, atol=1e-5)
    assert (best.cost, best.reverses, best.unit) == (7, True, pytest.approx(unit))

    _, best = proposals([np.inf] * 6, [False] * 6, actions)
    assert best.cost == np.inf and np.isfinite(best.unit)
