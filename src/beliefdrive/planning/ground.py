"""The terrain, surveyed for one vehicle and laid out for the kernel."""

import math

import numpy as np

from beliefdrive.planning.body import Body
from beliefdrive.planning.grids import Grid
from beliefdrive.planning.legs import margin_for
from beliefdrive.planning.route import Point
from beliefdrive.terrain import Terrain
from beliefdrive.terrain.hazards import survey

SURVEYED_WHOLE = 4_000_000
"""Of a terrain with more cells than this, only the part around the present leg is surveyed."""


class SurveyedGround:
    """Its grids lie in a frame that has the terrain's axes and its origin at the middle of the survey."""

    def __init__(self, terrain: Terrain, body: Body) -> None:
        self.terrain, self._body = terrain, body
        self._part: Terrain | None = None
        if terrain.elevation.size <= SURVEYED_WHOLE:
            self._survey(terrain)

    def cover(self, position: Point, waypoint: Point, reach: float) -> bool:
        """Survey around the way from `position` to `waypoint`, unless that is done. True if it did."""
        if self._part is self.terrain:
            return False
        low, high = np.reshape(self.terrain.bounds, (2, 2))
        waypoint = np.clip(waypoint, low, high)
        margin = 2 * reach + 2 * margin_for(math.dist(position, waypoint), self._body)
        corners = [np.minimum(position, waypoint) - margin, np.maximum(position, waypoint) + margin]
        wanted = np.clip(corners, low, high)
        if self._part is not None and self._part.contains(*wanted.T).all():
            return False
        self._survey(self.terrain.crop(*(wanted[0] - margin), *(wanted[1] + margin)))
        return True

    def _survey(self, part: Terrain) -> None:
        self._part, self.hazards = part, survey(part, self._body.ability)
        self.origin: Point = np.reshape(part.bounds, (2, 2)).mean(axis=0)
        corner, resolution = self.hazards.origin - self.origin, self.hazards.resolution
        self.surface = Grid.of(self.hazards.surface, corner, resolution)
        self.clearance = Grid.of([self.hazards.clearance], corner, resolution)
