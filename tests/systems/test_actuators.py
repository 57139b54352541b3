import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from beliefdrive.systems.actuators import first_order, second_order


@pytest.mark.parametrize("lag", [0.01, 0.1, 1.5])
def test_first_order_is_the_exponential_and_its_mean(lag):
    value, mean = first_order(0.2, 1.0, lag, None, 0.1)
    exact = 1 - 0.8 * np.exp(-np.linspace(0, 0.1, 20001) / lag)
    assert (value, mean) == pytest.approx((exact[-1], exact.mean()), abs=1e-4)


@pytest.mark.parametrize(("omega", "damping"), [(5.5, 0.79), (2.0, 0.4), (20.0, 1.5)])
def test_second_order_follows_its_equation(omega, damping):
    times = 0.1 * np.arange(1, 16)
    exact = solve_ivp(
        lambda _, s: [s[1], omega**2 * (1 - s[0]) - 2 * damping * omega * s[1]],
        (0, 2),
        [0, 0],
        t_eval=times,
        rtol=1e-9,
    ).y[0]
    value = rate = 0.0
    for expected in exact:
        value, rate, _ = second_order(value, rate, 1.0, 2 * damping / omega, damping, 1e3, 0.1)
        assert value == pytest.approx(expected, abs=0.01)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(lag=st.floats(0.004, 1.5), damping=st.floats(0.4, 2), limit=st.floats(0.3, 60))
def test_second_order_is_stable_and_keeps_its_rate_limit(lag, damping, limit):
    value, rate = -1.0, 0.0
    for _ in range(12):
        following, rate, _ = second_order(value, rate, 1.0, lag, damping, limit, 0.1)
        assert abs(following - value) <= 0.1 * limit + 1e-5
        assert -1 <= following < 1.6
        value = following
