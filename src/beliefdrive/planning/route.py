"""A route: straight legs to be taken in order, and the goal at their end."""

import math
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from beliefdrive.errors import InputError
from beliefdrive.planning.body import Body

Point = Float[np.ndarray, "2"]
Points = Float[np.ndarray, "n 2"]

MAX_POINTS = 100_000
_JOIN_WITHIN = 4.0
"""In wheelbases. A vehicle this near a leg is on it."""


@dataclass(frozen=True)
class Route:
    points: Points
    tolerance: float
    """How near the last point counts as there."""
    heading: float | None
    corridor: float
    """The width to keep within, which may be infinite."""

    @classmethod
    def checked(
        cls,
        points: ArrayLike,
        body: Body,
        tolerance: float | None,
        heading: float | None,
        corridor: float | None,
    ) -> "Route":
        try:
            array = np.array(points, np.float64)
        except (TypeError, ValueError):
            array = np.zeros(0)
        if array.ndim != 2 or array.shape[1] != 2 or len(array) == 0 or not (np.abs(array) < 1e8).all():
            raise InputError("A goal is a finite point (x, y), and a route is a list of one or more of them.")
        if len(array) > MAX_POINTS:
            raise InputError(f"The route has {len(array):,} points, and the limit is {MAX_POINTS:,}.")
        if not (tolerance is None or 0 < tolerance < math.inf) or not math.isfinite(heading or 0.0):
            raise InputError("A goal's tolerance must be positive, and its heading finite.")
        if corridor is not None and not corridor >= body.size.width:
            raise InputError(
                f"A corridor of {corridor} m is narrower than the vehicle ({body.size.width:g} m)."
            )

        array = _simplified(array, body.size.wheelbase / 12)
        if heading is not None and len(array) == 1:
            # A straight last leg, long enough to line up on.
            approach = 3 * body.turning_radius * np.array([math.cos(heading), math.sin(heading)])
            array = np.stack([array[0] - approach, array[0]])
        return cls(array, tolerance or body.size.wheelbase / 3, heading, corridor or math.inf)

    def joined_from(self, position: Point, body: Body) -> "Route":
        """The rest of the route from the first leg that is near `position`; else with a leg to its start."""
        distances = np.abs(offsets(position[None], self.points[:-1], self.points[1:])[0])
        near = np.flatnonzero(distances < _JOIN_WITHIN * body.size.wheelbase)
        if len(near) == 0:
            return replace(self, points=np.concatenate([position[None], self.points]))
        first = near[0]
        while first + 1 < len(distances) and distances[first + 1] < distances[first] - body.size.width:
            first += 1
        return replace(self, points=self.points[first:])

    @property
    def legs(self) -> int:
        return len(self.points) - 1

    def pass_radius(self, leg: int, body: Body) -> float:
        """How near the end of `leg` the next begins: close at a hairpin, early where the route runs on."""
        before, after = np.diff(self.points[leg : leg + 3], axis=0)
        turn = abs(math.atan2(before[0] * after[1] - before[1] * after[0], before @ after))
        wheelbases = np.clip(1.2 / max(math.sin(turn / 2), 1e-3), 1.5, 5.0)
        return float(min(wheelbases * body.size.wheelbase, max(self.corridor / 2, body.size.wheelbase)))


def offsets(points: Points, starts: Points, ends: Points) -> Float[np.ndarray, "points segments"]:
    """The distance from each point to each segment, positive on its left."""
    (along_x, along_y), x, y = (ends - starts).T, points[:, :1] - starts[:, 0], points[:, 1:] - starts[:, 1]
    share = np.clip((x * along_x + y * along_y) / np.maximum(along_x**2 + along_y**2, 1e-12), 0, 1)
    return np.copysign(np.hypot(x - share * along_x, y - share * along_y), along_x * y - along_y * x)


def _simplified(points: Points, tolerance: float) -> Points:
    """Douglas-Peucker: drop the points that the line passes within `tolerance` anyway."""
    keep = np.zeros(len(points), bool)
    keep[[0, -1]] = True
    spans = [(0, len(points) - 1)]
    while spans:
        first, last = spans.pop()
        distances = np.abs(offsets(points[first + 1 : last], points[[first]], points[[last]])[:, 0])
        if distances.max(initial=0) > tolerance:
            # Of near ties the middle one, or a zigzag would take quadratic time.
            far = np.flatnonzero(distances >= 0.999 * distances.max())
            farthest = first + 1 + far[len(far) // 2]
            keep[farthest] = True
            spans += [(first, farthest), (farthest, last)]
    return points[keep]
