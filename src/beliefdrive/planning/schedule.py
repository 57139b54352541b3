"""Commands over time, and the limits that hold for them whatever was planned."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from jaxtyping import Float

Channels = Float[np.ndarray, " controls"]
Rows = Float[np.ndarray, "n controls"]

_LONGEST = 1e6
"""Seconds. Later times count as this, so that a rate times a time stays finite."""


@dataclass(frozen=True)
class CommandRules:
    low: Channels
    high: Channels
    rate: Channels
    """The fastest change per second, which may be infinite."""
    rest: Channels
    """What to send for want of a plan. NaN leaves a channel as it was planned."""
    named: Callable[..., Any]
    """Makes the command that users see from its channels."""
    reconciled: Callable[[Rows], Rows] = np.asarray
    """Settles conflicts between channels that interpolation has caused."""

    def resting(self, commands: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(self.rest), commands, self.rest)


@dataclass(frozen=True)
class Schedule:
    """Each channel runs straight between its own knots. Past `end` the command is the resting one."""

    begin: float
    end: float
    knots: Rows
    """Seconds after `begin`."""
    values: Rows
    last: Channels
    """What was being sent at `begin`. The rates count from it."""
    rules: CommandRules

    @classmethod
    def resting(cls, begin: float, last: Channels, rules: CommandRules) -> Self:
        return cls(begin, math.inf, np.zeros((1, len(last))), rules.resting(last)[None], last, rules)

    def at(self, times: Float[np.ndarray, " n"]) -> Rows:
        rules = self.rules
        # fmax takes a time that is not a number as `begin`, and the comparison takes it as past the end.
        since = np.minimum(np.fmax(times - self.begin, 0), _LONGEST)
        rows = np.empty((len(times), len(self.last)))
        for channel, (last, rate) in enumerate(zip(self.last.tolist(), rules.rate.tolist(), strict=True)):
            planned = np.interp(since, self.knots[:, channel], self.values[:, channel])
            if rate < math.inf:
                planned = np.minimum(np.maximum(planned, last - rate * since), last + rate * since)
            rows[:, channel] = planned
        rows = np.where((times <= self.end)[:, None], rows, rules.resting(rows))
        return np.minimum(np.maximum(rules.reconciled(rows), rules.low), rules.high)

    def channels_at(self, time: float) -> Channels:
        return self.at(np.array([time], np.float64))[0]
