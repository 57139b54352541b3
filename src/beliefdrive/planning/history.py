"""The last seconds of observations and commands, from which the next rollouts start."""

import math
from collections import deque

import numpy as np
from jaxtyping import Float

from beliefdrive.belief.window import HISTORY, Past, steps_in
from beliefdrive.logs.series import held_means
from beliefdrive.planning.messages import Observation, Schedule
from beliefdrive.systems.car import Car
from beliefdrive.systems.system import MAX_DELAY

_COMMAND_PERIOD = 0.0125
"""How finely the plans' commands are recorded."""
_KEPT = 2 * HISTORY + MAX_DELAY


class History:
    """It begins with one observation. Times are seconds since then, and yaw does not wrap."""

    def __init__(self, car: Car, dt: float, first: Observation) -> None:
        self._car, self._dt, self._epoch = car, dt, first.time
        self._delays = np.maximum(
            np.array([car.pedal_delay, car.pedal_delay, car.steer_delay], np.float64), 0
        )
        self._rows: deque[list[float]] = deque()
        self._sent_until = 0.0
        self._sent_at, self._sent = (
            np.zeros(1),
            np.array([first.applied or (0.0, 0.0, self._steer_guess(first))]),
        )
        self.observe(first)

    @property
    def delays(self) -> Float[np.ndarray, "3"]:
        """From each command to its effect. A reading that trailed its effect in the logs counts as none."""
        return self._delays

    @property
    def last_sent(self) -> Float[np.ndarray, "3"]:
        return self._sent[-1]

    def record_sent(self, schedule: Schedule | None, now: float) -> None:
        """Take it that `schedule` was followed until `now`."""
        until = now - self._epoch
        if schedule is not None and until > self._sent_until:
            count = math.ceil((until - self._sent_until) / _COMMAND_PERIOD)
            times = np.linspace(self._sent_until, until, count + 1)
            kept = slice(
                max(np.searchsorted(self._sent_at, until - _KEPT) - 1, 0),
                -1 if self._sent_at[-1] >= times[0] else None,
            )
            self._sent_at = np.concatenate([self._sent_at[kept], times])
            self._sent = np.concatenate([self._sent[kept], schedule.at(self._epoch + times)])
        self._sent_until = until

    def observe(self, seen: Observation) -> None:
        time, yaw = seen.time - self._epoch, seen.yaw
        if self._rows:
            previous = self._rows[-1]
            if time <= previous[0]:
                return
            yaw = previous[3] + math.remainder(yaw - previous[3], math.tau)
            if seen.applied is not None:
                self._correct_sent(np.array(seen.applied), previous[0], time)
        else:
            yaw = math.remainder(yaw, math.tau)
        optional = [
            math.nan if value is None else value for value in (seen.roll, seen.pitch, seen.steer_measured)
        ]
        self._rows.append([time, seen.x, seen.y, yaw, seen.vx, seen.vy, seen.yaw_rate, *optional])
        while len(self._rows) > 1 and self._rows[1][0] <= time - HISTORY - self._dt:
            self._rows.popleft()

    def inputs(self, steps: int, now: float) -> tuple[Past, np.ndarray, np.ndarray]:
        """The past of the newest observation, with that at x = y = 0 and NaN for an attitude not observed.

        Also, for each step after it, the part of the command that is on its way already, and the share
        of the step that a command sent from `now` on still reaches.
        """
        rows, past = np.array(self._rows), steps_in(HISTORY, self._dt)
        rows[:, 1:3] -= rows[-1, 1:3]
        grid = rows[-1, 0] + self._dt * np.arange(-past, steps + 1)
        seen = np.stack([np.interp(grid[: past + 1], rows[:, 0], column) for column in rows.T[1:]], axis=1)

        # When each step's command was sent. What is yet to be sent counts as zero here.
        sent_at = grid - self._delays[:, None]
        until = now - self._epoch
        time, values = (
            np.append(np.minimum(self._sent_at, until), until),
            np.vstack([self._sent, np.zeros(3)]),
        )
        acting = np.diagonal(held_means(time, values, sent_at), axis1=0, axis2=2)
        free_share = np.clip((sent_at[:, past + 1 :].T - until) / self._dt, 0, 1)

        before = (
            seen[:, :6],
            grid[:past] >= rows[0, 0] - 1e-6,
            acting[:past],
            (seen[:-1, 6:8] + seen[1:, 6:8]) / 2,
            seen[:, 8 : 8 + len(self._car.sensors)],
        )
        return (
            Past(*(part.astype(np.float32) for part in before)),
            acting[past:].astype(np.float32),
            free_share.astype(np.float32),
        )

    def _correct_sent(self, applied: np.ndarray, since: float, time: float) -> None:
        """Where the vehicle got something else than was planned, such as from a driver, believe the vehicle."""
        believed = self._sent[max(np.searchsorted(self._sent_at, time, side="right") - 1, 0)]
        recent = self._sent[self._sent_at >= 2 * since - time]
        low, high = (
            np.minimum(recent.min(axis=0, initial=1), believed),
            np.maximum(recent.max(axis=0, initial=-1), believed),
        )
        overridden = (applied < low - 0.05) | (applied > high + 0.05)
        self._sent[np.ix_(self._sent_at > since, overridden)] = applied[overridden]

    def _steer_guess(self, seen: Observation) -> float:
        """The steering that the vehicle has, for want of any command."""
        if seen.steer_measured is not None:
            return float(np.clip(seen.steer_measured, -1, 1))
        vehicle = self._car.vehicle
        curvature = seen.yaw_rate * seen.vx / (seen.vx**2 + (0.2 * self._car.speed_scale) ** 2)
        return float(np.clip(math.atan(curvature * vehicle.wheelbase) / vehicle.max_steer, -1, 1))
