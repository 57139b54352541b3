import jax
import numpy as np
import pytest
from scipy import stats

from beliefdrive.planning.sampling import ActionSpace, draw_samples, noise_basis, noise_coefficients

COUNT, STEPS = 4000, 50
SPACE = ActionSpace(np.array([-1.0, -0.2]), np.array([1.0, 3.0]), np.ones(2), np.zeros((1, 2)))
SAMPLES = draw_samples(COUNT, STEPS, SPACE, np.random.default_rng(0))


def noise(key):
    """Of unit size, as (samples, steps, actions)."""
    unit = SAMPLES._replace(noise=np.ones((COUNT, 2), np.float32))
    return noise_basis(STEPS) @ np.array(jax.vmap(noise_coefficients, (None, 0))(np.uint32(key), unit))


def correlation(first, second):
    return abs(np.corrcoef(first, second)[0, 1])


def test_the_noise_is_gaussian_with_unit_variance():
    values = noise(1)
    assert values.var() == pytest.approx(1, rel=0.03)
    for step in (0, 20, 49):
        assert stats.kstest(values[:, step, 0] / values[:, step, 0].std(), "norm").pvalue > 0.001


def test_its_power_falls_with_frequency():
    power = (np.abs(np.fft.rfft(noise(2), axis=1)) ** 2).mean(axis=(0, 2))
    assert (np.diff(power[:12]) < 0).all()
    assert power[1] > 3 * power[6] > 30 * power[20]


@pytest.mark.parametrize("next_key", [8, 123456789])
def test_it_is_uncorrelated_between_samples_actions_and_cycles(next_key):
    now, later = noise(7)[:, 10], noise(next_key)[:, 10]
    chance = 4 / np.sqrt(COUNT)
    assert correlation(now[:, 0], now[:, 1]) < chance
    assert correlation(now[1:, 0], now[:-1, 0]) < chance
    assert correlation(now[:, 0], later[:, 0]) < chance
    assert correlation(now[1:, 0], later[:-1, 0]) < chance


def test_the_first_sample_is_the_last_plan_and_some_start_afresh_near_zero():
    assert (SAMPLES.noise[0] == 0).all()
    assert (SAMPLES.onset[0] == STEPS).all()
    assert not SAMPLES.reverses[0]
    afresh = (SAMPLES.onset == 0).all(axis=1)
    assert (afresh & (np.abs(SAMPLES.held) < 0.1).all(axis=1)).sum() > 10
    assert (SAMPLES.held >= np.float32(SPACE.low)).all()
    assert (SAMPLES.held <= SPACE.high).all()
