"""Separate streams of random numbers from the user's one seed."""

import numpy as np

from beliefdrive.errors import InputError


def generator(seed: int, purpose: str) -> np.random.Generator:
    """The same seed gives unrelated streams for different purposes."""
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    return np.random.default_rng([seed, *purpose.encode()])
