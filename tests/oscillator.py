"""A linear system, whose belief has a closed form, and logs of it from an exact simulation."""

import jax.numpy as jnp
import numpy as np
from scipy.linalg import expm

import beliefdrive as bd

STIFFNESS, DAMPING, GAIN, NOISE = 4.0, 0.8, 3.0, 0.3


class Oscillator(bd.System):
    """ẍ = gain push − stiffness x − damping ẋ + force"""

    states = ("x", "v")
    controls = ("push",)
    forces = {"force": 1.0}  # noqa: RUF012
    position = ("x",)

    stiffness: float = bd.parameter(2.0, 0.1, 50.0)
    damping: float = bd.parameter(2.0, 0.01, 20.0)
    gain: float = bd.parameter(1.0, 0.1, 20.0)

    def derivative(self, state, effort, ground, forces):
        x, v = state
        return jnp.stack([v, self.gain * effort[0] - self.stiffness * x - self.damping * v + forces[0]])

    def gains(self, state):
        return jnp.array([[2.0, 1.0]])


def continuous(stiffness=STIFFNESS, damping=DAMPING):
    return np.array([[0, 1], [-stiffness, -damping]])


def exact_step(a, density, dt):
    """Van Loan's Φ and ∫ Φ(s) Q Φ(s)ᵀ ds."""
    block = expm(np.block([[-a, density], [np.zeros_like(a), a.T]]) * dt)
    transition = block[2:, 2:].T
    return transition, transition @ block[:2, 2:]


def oscillator_log(seconds, seed, gain=GAIN, dt=0.025):
    rng, a = np.random.default_rng(seed), continuous()
    rows = round(seconds / dt)
    transition, noise = exact_step(a, np.diag([0, NOISE**2]), dt)
    response = np.linalg.solve(a, (transition - np.eye(2)) @ [0, gain])
    push = np.repeat(rng.uniform(-1, 1, rows // 16 + 1), 16)[:rows]
    kicks, states = rng.multivariate_normal([0, 0], noise, rows), np.zeros((rows, 2))
    for k in range(rows - 1):
        states[k + 1] = transition @ states[k] + response * push[k] + kicks[k]
    return bd.Log(f"swing {seed}", dt * np.arange(rows), {"x": states[:, 0], "v": states[:, 1], "push": push})
