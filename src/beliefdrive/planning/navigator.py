"""Keeps the maps that rollouts read in step with the terrain, the route and the vehicle's place on it."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from beliefdrive.planning.body import Body
from beliefdrive.planning.grids import Grid
from beliefdrive.planning.legs import Leg, LegsAhead, margin_for, solve_leg
from beliefdrive.planning.route import Point, Route
from beliefdrive.terrain import Terrain
from beliefdrive.terrain.hazards import Hazards, survey

_SURVEYED_WHOLE = 4_000_000
"""Of a terrain with more cells than this, only the part around the legs ahead is surveyed."""


class Maps(NamedTuple):
    """An immutable snapshot, in a frame whose origin is near the vehicle and whose axes are the terrain's."""

    surface: Grid
    clearance: Grid
    legs: LegsAhead


class Navigator:
    def __init__(self, terrain: Terrain, body: Body) -> None:
        self._body = body
        self._worker = ThreadPoolExecutor(1, "beliefdrive-legs")
        self.route: Route | None = None
        self._joined: Route | None = None
        """The route from where the vehicle joined it."""
        self._leg = 0
        self._legs: list[Future[Leg]] = []
        self.set_terrain(terrain)

    def set_terrain(self, terrain: Terrain) -> None:
        self.terrain = terrain
        self._surveyed: Terrain | None = None
        if terrain.elevation.size <= _SURVEYED_WHOLE:
            self._survey(terrain)
        self._forget_legs()

    def set_route(self, route: Route) -> None:
        self.route = route
        self.rejoin()

    def rejoin(self) -> None:
        """Find the vehicle's place on the whole route afresh at the next update."""
        self._joined = None

    @property
    def legs_to_goal(self) -> int:
        """How many legs follow the present one."""
        return self._joined.legs - 1 - self._leg if self._joined else 0

    def update(self, position: Point, reach: float, speed: float) -> Maps:
        """The maps for a vehicle on the terrain at `position`, whose rollouts go as far as `reach`."""
        if self._joined is None:
            given = self.route or Route.checked([position], self._body, None, None, None)
            self._joined, self._leg = given.joined_from(position, self._body), 0
            self._forget_legs()
        route = self._joined
        if self._legs and not self._legs[0].result().covers(position):
            self._forget_legs()
        if not self._legs:
            self._cover(route, position, reach)
            self._request(route, position, speed)
        while math.dist(position, self._legs[0].result().end) < self._legs[0].result().pass_radius:
            self._ensure(route, 2, speed)
            self._leg, self._legs = self._leg + 1, self._legs[1:]
            if self._cover(route, position, reach):
                self._request(route, position, speed)

        needed = self._count_within(route, position, reach)
        # Fields further on are solved beside the control loop, so that they are ready when they are needed.
        self._ensure(route, self._count_within(route, position, 2 * reach) + 1, speed)
        legs = [future.result() for future in self._legs[:needed]]
        if len(legs) != len(self._packed) or any(a is not b for a, b in zip(legs, self._packed, strict=True)):
            self._packed, self._maps = (
                legs,
                Maps(self._surface, self._clearance, LegsAhead.of(legs, self.origin)),
            )
        return self._maps

    def _count_within(self, route: Route, position: Point, distance: float) -> int:
        """How many legs begin within `distance` of `position`, along the route."""
        count, place = 1, position
        for waypoint in route.points[self._leg + 1 : -1]:
            distance, place = distance - math.dist(place, waypoint), waypoint
            if distance < 0 or not self.terrain.contains(*waypoint):
                break
            count += 1
        return count

    def _request(self, route: Route, position: Point, speed: float) -> None:
        self._legs = [
            self._worker.submit(solve_leg, route, self._leg, position, self._hazards, self._body, speed)
        ]

    def _ensure(self, route: Route, count: int, speed: float) -> None:
        hazards, body = self._hazards, self._body

        def following(index: int, previous: Future[Leg]) -> Leg:
            return solve_leg(route, index, previous.result().end, hazards, body, speed)

        while len(self._legs) < min(count, route.legs - self._leg):
            self._legs.append(self._worker.submit(following, self._leg + len(self._legs), self._legs[-1]))

    def _forget_legs(self) -> None:
        for future in reversed(self._legs):
            future.cancel()
        self._legs = []
        self._packed: list[Leg] = []

    def _cover(self, route: Route, position: Point, reach: float) -> bool:
        """Survey the terrain around this leg and those near its end, unless that is done. True if it did."""
        if self._surveyed is self.terrain:
            return False
        end = route.points[self._leg + 1]
        margin = 2 * reach + 2 * margin_for(math.dist(position, end), self._body)
        wanted = np.concatenate([np.minimum(position, end) - margin, np.maximum(position, end) + margin])
        wanted = np.clip(wanted, np.tile(self.terrain.bounds[:2], 2), np.tile(self.terrain.bounds[2:], 2))
        if self._surveyed is not None and self._surveyed.contains(wanted[::2], wanted[1::2]).all():
            return False
        self._survey(self.terrain.crop(*(wanted + margin * np.array([-1, -1, 1, 1]))))
        self._forget_legs()
        return True

    def _survey(self, terrain: Terrain) -> None:
        hazards = survey(terrain, self._body.ability)
        left, bottom, right, top = terrain.bounds
        self.origin: Point = np.array([left + right, bottom + top]) / 2
        corner = hazards.origin - self.origin
        self._surface = Grid.of(hazards.surface, corner, hazards.resolution)
        self._clearance = Grid.of([hazards.clearance], corner, hazards.resolution)
        self._hazards: Hazards = hazards
        self._surveyed = terrain
