"""A small belief rollout with every ingredient of the planner's, on both engines."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from kernel.agreement import assert_same, normal

from beliefdrive.kernel import Table, build

STEPS, HIDDEN, SIDE = 12, 8, 20


class Lstm(eqx.Module):
    weights: np.ndarray
    bias: np.ndarray
    head: np.ndarray

    def __call__(self, features, memory):
        hidden, cell = memory
        i, f, g, o = jnp.split(self.weights @ jnp.concatenate([features, hidden]) + self.bias, 4)
        cell = jax.nn.sigmoid(f) * cell + jax.nn.sigmoid(i) * jnp.tanh(g)
        hidden = jax.nn.sigmoid(o) * jnp.tanh(cell)
        return self.head @ hidden, (hidden, cell)


def noise(index, seed):
    bits = (index.astype(jnp.uint32) * 8 + jnp.arange(8, dtype=jnp.uint32)) ^ seed
    for factor in (0x7FEB352D, 0x846CA68B):
        bits = (bits ^ (bits >> 16)) * jnp.uint32(factor)
    uniform = jax.lax.bitcast_convert_type((bits >> 9) | 0x3F800000, jnp.float32) - 1
    return jax.lax.erf_inv(1.998 * uniform - 0.999).reshape(4, 2)


def physics(state, control, force, shared):
    _, _, yaw, speed = state
    drive = jnp.exp(shared["log_drive"]) * control[0] + force[0] - 0.1 * speed * jnp.sqrt(speed**2 + 0.01)
    turn = speed * jnp.tan(0.4 * control[1]) / 3 + force[1]
    return state + shared["dt"] * jnp.stack([speed * jnp.cos(yaw), speed * jnp.sin(yaw), turn, drive])


def height(table, point):
    corner = jnp.floor(point[:2])
    column, row = corner.astype(jnp.int32)
    u, v = point[:2] - corner
    low, high = (table.read((row + up) * SIDE + column, 2) for up in (0, 1))
    return ((1 - v) * low + v * high) @ jnp.stack([1 - u, u])


def rollout(shared, sample):
    controls = jnp.clip(sample["plan"] + shared["colour"] @ noise(sample["index"], shared["seed"]), -1, 1)

    def step(carry, inputs):
        state, covariance, memory, total = carry
        control, discount = inputs
        force, memory = shared["network"](jnp.concatenate([state[3:], control]), memory)
        a, g = jax.jacfwd(physics, (0, 2))(state, control, force, shared)
        covariance = a @ covariance @ a.T + g @ g.T
        covariance = jnp.triu(covariance) + jnp.triu(covariance, 1).T
        state = physics(state, control, force, shared)
        spread = jnp.diag(jnp.sqrt(jnp.diag(covariance)))
        costs = jax.vmap(lambda point: height(shared["map"], point))(state + jnp.vstack([spread, -spread]))
        return (state, covariance, memory, total + discount * costs.max()), state

    start = (sample["state"], 0.01 * jnp.eye(4), (jnp.zeros(HIDDEN), jnp.zeros(HIDDEN)), 0.0)
    (_, covariance, _, total), states = jax.lax.scan(step, start, (controls, shared["discount"]))
    return {"cost": total, "controls": controls, "states": states, "covariance": covariance}


def make_shared(seed):
    weights = (normal(4 * HIDDEN, 3 + HIDDEN), normal(4 * HIDDEN), normal(2, HIDDEN))
    return {
        "network": Lstm(*(0.3 * array + 0.01 * seed for array in weights)),
        "map": Table(normal(SIDE * SIDE, seed=seed)),
        "colour": 0.2 * normal(STEPS, 4, seed=seed),
        "discount": jnp.linspace(1, 0.5, STEPS),
        "log_drive": 1.0 + seed,
        "dt": 0.1,
        "seed": np.uint32(seed),
    }


def make_samples(count):
    state = normal(count, 4) + np.array([10, 10, 0, 3], np.float32)
    state[1::7, 0] = np.nan
    state[2::7, 1] = -50  # off the map
    state[3::7, 1] = np.inf
    return {"index": np.arange(count, dtype=np.int32), "plan": 0.3 * normal(count, STEPS, 2), "state": state}


@pytest.fixture(scope="module")
def reference():
    return build(rollout, make_shared(0), make_samples(37), engine="xla")


@pytest.mark.parametrize("width", [1, 8, 16])
def test_rollout_agrees_with_xla_for_new_values_and_any_sample_count(reference, width):
    kernel = build(rollout, make_shared(0), make_samples(3), width=width)
    samples = make_samples(37)
    for seed in (0, 1):
        expected = reference(make_shared(seed), samples)
        assert np.isnan(expected["cost"][1]) and np.isfinite(expected["cost"][[0, 2]]).all()
        for count in (1, 16, 37):
            actual = kernel(make_shared(seed), jax.tree.map(lambda x, n=count: x[:n], samples))
            wanted = jax.tree.map(lambda x, n=count: x[:n], expected)
            assert_same(actual, wanted, rtol=1e-4, atol=1e-4)
