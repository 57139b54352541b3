import dataclasses
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oscillator import DAMPING, GAIN, NOISE, STIFFNESS, Oscillator, continuous, exact_step
from scipy.linalg import solve_continuous_lyapunov

import beliefdrive as bd
from beliefdrive.belief.covariance import cholesky
from beliefdrive.belief.window import Past
from beliefdrive.learning.examples import take, thinned
from beliefdrive.learning.track import Track
from beliefdrive.planning import propagation
from beliefdrive.systems.frames import body_axes


def advance(model, belief, command, ground, closed_loop):
    """As a prediction does, or with the gains as a plan does."""
    if not closed_loop:
        return model.advance(belief, command, ground)
    method = propagation.Method("fast", "learned", closed_loop, "cvar", 0.2)
    return propagation.advance(model, belief, command, ground, method, 1.0, 0.0)


@jax.jit(static_argnames=("steps", "closed_loop"))
def hold(model, past, steps, closed_loop=False):
    def step(belief, _):
        belief = advance(model, belief, past.commands[-1], past.ground[-1], closed_loop)
        return belief, (belief.mean, belief.cov)

    return jax.lax.scan(step, model.begin(past), length=steps)[1]


def oscillator_with_known_noise(dt):
    """Noise of density NOISE² through the force, and of 0.05² straight into x."""
    model = bd.BeliefModel.untrained(Oscillator(STIFFNESS, DAMPING, GAIN), dt, 1.0)
    levels = {"log_force_level": [NOISE], "log_state_level": [0.05, 1e-9], "log_start_spread": [0.1, 0.2]}
    noise = dataclasses.replace(model.noise, **{name: np.log(np.float32(v)) for name, v in levels.items()})
    past = Past(np.ones((2, 2)), np.zeros(1), np.zeros((1, 1)), np.zeros((1, 0)), np.zeros((2, 0)))
    return dataclasses.replace(model, noise=noise), past, np.diag([0.05**2, NOISE**2])


def test_a_linear_system_has_the_closed_form_belief():
    model, past, density = oscillator_with_known_noise(dt=0.005)
    means, covs = hold(model, past, 400)
    for step in (19, 199, 399):
        transition, noise = exact_step(continuous(), density, 0.005 * (step + 1))
        np.testing.assert_allclose(means[step], transition @ [1, 1], atol=2e-4)
        np.testing.assert_allclose(
            covs[step], transition @ np.diag([0.01, 0.04]) @ transition.T + noise, rtol=0.003, atol=3e-5
        )


def test_with_gains_it_settles_at_the_closed_loop_lyapunov_solution():
    model, past, density = oscillator_with_known_noise(dt=0.002)
    closed = continuous() - np.outer([0, GAIN], [2, 1])
    settled = hold(model, past, 2000, closed_loop=True)[1][-1]
    np.testing.assert_allclose(settled, solve_continuous_lyapunov(closed, -density), rtol=0.01, atol=1e-5)


@jax.jit(static_argnames="closed_loop")
def propagated_and_sampled(model, window, closed_loop):
    """Particles through the nonlinear physics, under the compensation and the noise of the mean's rollout."""
    past, commands, grounds = window.split(model.system.delays(), model.dt)
    first, root_dt = model.begin(past), np.sqrt(model.dt)

    def step(carry, inputs):
        (belief, cloud), (command, ground, key) = carry, inputs
        _, effort = model.actuate(belief.drive, command)
        _, _, motion = model.move(belief.mean, belief.mean_memory, effort, ground)
        _, amplitude, upper = model.noise_amplitudes(belief.noise_memory, motion)
        axes = body_axes(model.system, belief.mean)

        def particle(state, white):
            correction = closed_loop * model.system.gains(belief.mean) @ axes.T @ (state - belief.mean)
            forces = motion.forces + amplitude * white[:4] / root_dt
            return (
                model.system.step(state, effort - correction, ground, forces, model.dt)
                + root_dt * axes @ upper.T @ white[4:]
            )

        cloud = jax.vmap(particle)(cloud, jax.random.normal(key, (20_000, 10)))
        belief = advance(model, belief, command, ground, closed_loop)
        return (belief, cloud), (belief.cov, jnp.cov(cloud.T))

    cloud = jax.random.multivariate_normal(jax.random.key(0), first.mean, first.cov, (20_000,))
    keys = jax.random.split(jax.random.key(1), len(commands))
    return jax.lax.scan(step, (first, cloud), (commands, grounds, keys))[1]


def monte_carlo(model, log, closed_loop, slowest):
    """Both covariances after 0.5, 2 and 5 s, from ten starts along the log."""
    track = Track(model.system, log, model.dt)
    starts = track.starts(1.0, 0.5, 5.0, with_truth=True)
    moving = starts[track.truth(starts, np.linspace(0, 5, 20))[..., 3].min(axis=1) > slowest]
    windows, _ = track.windows(thinned(moving, 10), 50)
    pairs = [propagated_and_sampled(model, take(windows, index), closed_loop) for index in range(10)]
    return np.array(pairs, np.float64)[:, :, [4, 19, 49]].swapaxes(0, 1)


@pytest.mark.parametrize("closed_loop", [False, True])
def test_with_small_noise_the_cars_covariance_is_monte_carlos_in_every_direction(
    rzr_model, rzr_log, closed_loop
):
    quiet = dataclasses.replace(rzr_model, noise=rzr_model.noise.scaled(0.01))
    covs, sampled = monte_carlo(quiet, rzr_log, closed_loop, slowest=3)
    np.testing.assert_allclose(np.sqrt(np.linalg.eigvals(np.linalg.solve(covs, sampled)).real), 1, atol=0.06)


@pytest.mark.parametrize("closed_loop", [False, True])
def test_with_the_learned_noise_the_ellipses_axes_are_near_monte_carlos(rzr_model, rzr_log, closed_loop):
    """Not in every window: where the tyres saturate, the cloud is no longer Gaussian."""
    covs, sampled = monte_carlo(rzr_model, rzr_log, closed_loop, slowest=-1)[..., :2, :2]
    misses = np.abs(np.sqrt(np.linalg.eigvalsh(sampled) / np.linalg.eigvalsh(covs)) - 1)
    assert np.median(misses) < 0.06
    assert np.quantile(misses, 0.75) < 0.25


def test_the_jacobians_agree_with_finite_differences(rzr_model):
    state, effort, ground = (
        jnp.array([0, 0, 0.7, 8, 0.4, 0.3]),
        jnp.array([0.4, 0, 0.1]),
        jnp.array([0.05, -0.1]),
    )
    model = jax.tree.map(jnp.asarray, rzr_model)
    past = Past(jnp.tile(state, (2, 1)), jnp.zeros(1), effort[None], ground[None], jnp.zeros((2, 1)))
    motion = jax.jit(lambda model: model.move(state, model.begin(past).mean_memory, effort, ground)[2])(model)
    linear, physics = (
        jax.jit(bd.BeliefModel.linearise)(model, motion),
        jax.jit(partial(model.system.step, dt=0.1)),
    )

    def slopes(step, size):
        return np.stack([(step(1e-3 * unit) - step(-1e-3 * unit)) / 2e-3 for unit in np.eye(size)], axis=1)

    by_state = slopes(lambda change: physics(state + change, effort, ground, motion.forces), 6)
    by_force = slopes(lambda change: physics(state, effort, ground, motion.forces + change), 4)
    np.testing.assert_allclose(linear.transition, by_state, atol=2e-3)
    np.testing.assert_allclose(0.1 * linear.force_jacobian, by_force, atol=3e-3)


def test_far_outside_the_training_data_the_compensation_fades_and_the_noise_grows(rzr_model):
    model = jax.tree.map(jnp.asarray, rzr_model)

    @jax.jit
    def at(speed):
        state, effort, ground = jnp.array([0, 0, 0, speed, 0, 0.0]), jnp.array([0.5, 0, 0]), jnp.zeros(2)
        belief = model.begin(
            Past(jnp.tile(state, (2, 1)), jnp.zeros(1), effort[None], ground[None], jnp.zeros((2, 1)))
        )
        _, _, motion = model.move(state, belief.mean_memory, effort, ground)
        return jnp.linalg.norm(motion.forces), model.noise_amplitudes(belief.noise_memory, motion)[1]

    (edge_forces, edge_noise), (far_forces, far_noise) = at(float(model.envelope.high[0])), at(80.0)
    assert far_forces < 0.05 * edge_forces
    assert (far_noise > 2.5 * edge_noise).all()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10_000), rank=st.integers(0, 6))
def test_cholesky_reproduces_any_covariance_singular_or_not(seed, rank):
    rng = np.random.default_rng(seed)
    root = rng.standard_normal((6, rank)) * 10 ** rng.uniform(-2, 1, (6, 1))
    cov = root @ root.T
    factor = np.array(jax.jit(cholesky)(cov.astype(np.float32)), np.float64)
    assert (np.triu(factor, 1) == 0).all()
    scale = np.sqrt(np.diag(cov)) + 1e-4
    np.testing.assert_allclose((factor @ factor.T - cov) / np.outer(scale, scale), 0, atol=2e-3)
