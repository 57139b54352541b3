"""Candidate action sequences: the last plan or a simple manoeuvre, plus coloured noise."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, UInt32

_FREQUENCIES = 16
_MANOEUVRE_SHARE = 0.25
_AFRESH_SHARE = 1 / 3
"""Of the manoeuvres. The others take over some of the actions at some later step."""
_TAKEOVER_CHANCE = 0.6
_EARLY_BIAS = 1.5
"""The power on a uniform draw that makes early takeovers likelier than late ones."""
_OVERREACH = 1.15
_FINEST_NOISE = 0.003
"""Noise sizes are spread evenly in ratio from this to 1, to polish a plan and to leave it in one cycle.

Holding a line at speed takes steering as fine as a thousandth of full lock.
"""


class ActionSpace(NamedTuple):
    low: Float[np.ndarray, " actions"]
    high: Float[np.ndarray, " actions"]
    noise: Float[np.ndarray, " actions"]
    """The largest standard deviation of the noise."""
    stops: Float[np.ndarray, "stops actions"]
    """Actions that bring the system to rest when held. NaN keeps the last plan's action."""
    cost_unit: float | None = 1.0
    """The size of a difference in cost that clearly matters. None takes it from each cycle's samples."""


class Sample(NamedTuple):
    """How one sample differs from the last plan. Only its noise changes from cycle to cycle."""

    number: UInt32[Array, ""]
    onset: Float[Array, " actions"]
    """The step from which each action is `held` in place of the last plan's."""
    held: Float[Array, " actions"]
    noise: Float[Array, " actions"]
    reverses: Bool[Array, ""]
    """Whether it changes the direction of travel, in cycles where that is allowed."""
    lot: Float[Array, ""]
    """From 0 to 1. By it a task decides how this sample adapts the last plan; at 0 it does not."""


def draw_samples(count: int, steps: int, space: ActionSpace, rng: np.random.Generator) -> Sample:
    """A batch of samples. The first two are the last plan, as it stands and adapted."""
    shape = (count, len(space.low))
    noise = space.noise * _FINEST_NOISE ** rng.random(shape)
    manoeuvre = rng.random((count, 1)) < _MANOEUVRE_SHARE
    afresh = manoeuvre & (rng.random((count, 1)) < _AFRESH_SHARE)
    takes_over = manoeuvre & (rng.random(shape) < _TAKEOVER_CHANCE)
    later = np.where(takes_over, np.floor(steps * rng.random(shape) ** _EARLY_BIAS), steps)
    # Cubing puts most held actions near zero, and clipping puts many at a limit.
    size = (_OVERREACH * rng.uniform(-1, 1, shape)) ** 3
    held = np.clip(size * np.maximum(space.high, -space.low), space.low, space.high)
    onset, reverses = np.where(afresh, 0, later), afresh[:, 0] & (rng.random(count) < 0.5)
    lot = rng.random(count, np.float32)
    onset[:2], noise[:2], reverses[:2], lot[:2] = steps, 0, False, 0.5 * np.arange(count)[:2]
    floats = (part.astype(np.float32) for part in (onset, held, noise))
    # Samples that are alike go side by side, where they read the same cache lines of the map.
    number, sizes = np.arange(count, dtype=np.uint32), np.floor(np.log2(noise + _FINEST_NOISE**2) / 2)
    order = np.lexsort((lot, *sizes.T, *(onset < steps).T, number >= 2))
    return Sample._make(part[order] for part in (number, *floats, reverses, lot))


def noise_basis(steps: int) -> Float[np.ndarray, "steps frequencies"]:
    """Cosines whose power falls as 1 / f, scaled so that unit coefficients give unit variance on average."""
    frequency = np.arange(_FREQUENCIES)
    basis = np.cos(np.pi * frequency * (np.arange(steps)[:, None] + 0.5) / steps) / np.sqrt(frequency + 2)
    return (basis / np.sqrt(np.mean(np.sum(basis**2, axis=1)))).astype(np.float32)


def noise_coefficients(key: np.uint32, sample: Sample) -> Float[Array, "frequencies actions"]:
    """Gaussian coefficients that depend on the key and the sample alone, so every engine draws the same."""
    shape = (_FREQUENCIES, len(sample.noise))
    counters = np.arange(np.prod(shape), dtype=np.uint32).reshape(shape) * np.uint32(0x9E3779B9)
    bits = _scramble(_scramble(_scramble(sample.number) ^ key) + counters)
    # Box-Muller, from the two halves of each word.
    radius = ((bits >> 16).astype(jnp.float32) + 0.5) * 2.0**-16
    angle = (bits & 0xFFFF).astype(jnp.float32) * (2 * np.pi * 2.0**-16)
    return sample.noise * jnp.sqrt(-2 * jnp.log(radius)) * jnp.cos(angle)


def _scramble(bits: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    """A bijection in which each bit moves every other. The multipliers are MurmurHash3's."""
    for shift, multiplier in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = (bits ^ (bits >> shift)) * np.uint32(multiplier)
    return bits ^ (bits >> 16)
