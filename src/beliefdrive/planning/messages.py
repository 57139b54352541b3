"""What goes into a planning step, and what comes out."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike


class Command(NamedTuple):
    throttle: float
    """From 0 to 1; negative in reverse."""
    brake: float
    steer: float
    """From −1 to 1, left positive."""


@dataclass(frozen=True)
class Observation:
    """The vehicle's state at `time`, when it was measured. Velocities are in the body frame."""

    time: float
    x: float
    y: float
    yaw: float
    vx: float
    vy: float
    yaw_rate: float
    roll: float | None = None
    pitch: float | None = None
    steer_measured: float | None = None
    applied: Command | None = None
    """The command that was really being sent at `time`, where that may differ from the plan's."""
    covariance: ArrayLike | None = None
    """The estimator's, over (x, y, yaw) or over (x, y, yaw, vx, vy, yaw_rate)."""


@dataclass(frozen=True)
class Schedule:
    """Commands over time: each channel runs straight between its own knots. Past `end` it brakes."""

    begin: float
    end: float
    knots: Float[np.ndarray, "steps 3"]
    """Seconds after `begin`."""
    values: Float[np.ndarray, "steps 3"]
    last_steer: float
    """What was being sent at `begin`. The steering leaves it no faster than `steer_rate`."""
    steer_rate: float
    steer_limit: float

    @classmethod
    def braking(cls, begin: float, steer: float, steer_limit: float) -> "Schedule":
        return cls(begin, math.inf, np.zeros((1, 3)), np.array([[0.0, 1.0, steer]]), steer, 0.0, steer_limit)

    def at(self, times: Float[np.ndarray, " n"]) -> Float[np.ndarray, "n 3"]:
        # At a time that is not a number the steering stays and the brake is on.
        since = np.nan_to_num(np.clip(times - self.begin, 0, 1e6))
        throttle, brake, steer = (
            np.interp(since, *channel) for channel in zip(self.knots.T, self.values.T, strict=True)
        )
        steer = np.clip(
            steer, self.last_steer - self.steer_rate * since, self.last_steer + self.steer_rate * since
        )
        # Between a throttle knot and a brake knot both would be on; only their difference is sent.
        overlap, live = np.minimum(np.abs(throttle), brake), times <= self.end
        throttle, brake = throttle - np.sign(throttle) * overlap, brake - overlap
        return np.stack(
            [
                throttle * live,
                np.where(live, brake, 1.0),
                np.clip(steer, -self.steer_limit, self.steer_limit),
            ],
            axis=1,
        )


@dataclass(frozen=True)
class Plan:
    """What to send, and the tube as planned (with gains and c_σ): x, y and yaw at `start + offset`."""

    status: Literal["driving", "arrived", "blocked", "fault"]
    reason: str
    """Why it is not driving, or empty."""
    start: float
    offset: Float[np.ndarray, " steps"]
    mean: Float[np.ndarray, "steps 3"]
    cov: Float[np.ndarray, "steps 3 3"]
    schedule: Schedule = field(repr=False)

    def command_at(self, time: float) -> Command:
        """What to send at `time`. It is always finite and within the limits; past the plan's end it brakes."""
        return Command(*self.schedule.at(np.array([time], np.float64))[0].tolist())
