"""When a drive is over, and how it ended. Judged on the truth, never on what the planner believes."""

import math

from beliefdrive.sim.course import Course
from beliefdrive.sim.plant import Plant
from beliefdrive.sim.run import Outcome
from beliefdrive.sim.scale import scale_of
from beliefdrive.systems.vehicle import Vehicle

# In lengths of the vehicle.
GOAL_RADIUS = 1.25
WAYPOINT_RADIUS = 8.0
REAL_MOVEMENT = 0.25

STUCK_SECONDS = 10.0
SPARE_SECONDS = 30.0
SLOWEST_SPEED = 1.5
"""The mean speed along the route that the time limit allows the RZR, in m/s."""


class Referee:
    """Follows one drive along one course, whose route was given `since` seconds into the drive."""

    def __init__(self, course: Course, vehicle: Vehicle, since: float = 0.0) -> None:
        self._course, self._length = course, vehicle.dimensions.length
        self._time_limit = since + SPARE_SECONDS + course.length / (SLOWEST_SPEED * scale_of(vehicle).speed)
        self._last_moved, self._moved_to = since, course.start[:2]
        self._ahead, self._way = course.route[1:].tolist(), course.length
        self.done = 0.0
        """The share of the route that lies behind, for showing progress. It never falls."""

    def judge(self, plant: Plant, arrived: bool) -> Outcome | None:
        """The outcome, or None while the drive goes on. `arrived` is what the planner says."""
        state, ahead = plant.state(), self._ahead
        position = (state.x, state.y)
        if math.dist(position, self._moved_to) > REAL_MOVEMENT * self._length:
            self._last_moved, self._moved_to = state.time, position
        while len(ahead) > 1 and math.dist(position, ahead[0]) < WAYPOINT_RADIUS * self._length:
            del ahead[0]
        remaining = sum(map(math.dist, [position, *ahead], ahead))
        self.done = max(self.done, 1 - remaining / self._way)

        if plant.collided:
            return "collision"
        if plant.rolled_over:
            return "rollover"
        if arrived and len(ahead) == 1 and remaining < GOAL_RADIUS * self._length:
            return "goal"
        if state.time - self._last_moved > STUCK_SECONDS or not self._course.terrain.contains(*position):
            return "stuck"
        return "timeout" if state.time > self._time_limit else None
