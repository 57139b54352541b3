"""Whether an observation can be planned from."""

import math

import numpy as np

from beliefdrive.belief.window import HISTORY
from beliefdrive.planning.messages import Observation

_LARGEST = {
    "time": 1e11,
    "x": 1e8,
    "y": 1e8,
    "yaw": 1e6,
    "vx": 200.0,
    "vy": 200.0,
    "yaw_rate": 100.0,
    "roll": math.pi,
    "pitch": math.pi,
    "steer_measured": 2.0,
}
_OPTIONAL = ("roll", "pitch", "steer_measured")


def fault_in(seen: Observation, now: float) -> str:
    """What is wrong with `seen` at the time `now`, or nothing."""
    for name, largest in _LARGEST.items():
        value = getattr(seen, name)
        if not (name in _OPTIONAL if value is None else abs(value) <= largest):
            return f"The observation's {name} is {value}."
    if not abs(now - seen.time) <= HISTORY:
        return f"The observation is {now - seen.time:g} s old."
    if seen.applied is not None and not all(abs(value) <= 1.001 for value in seen.applied):
        return f"The applied command is {seen.applied}."
    if seen.covariance is not None:
        cov = np.asarray(seen.covariance, np.float64)
        if cov.shape not in ((3, 3), (6, 6)) or not (np.abs(cov) < 1e12).all():
            return "The observation's covariance is not a finite 3 by 3 or 6 by 6 matrix."
        if np.linalg.eigvalsh(cov)[0] < -1e-6 * np.trace(cov):
            return "The observation's covariance has a negative variance."
    return ""
