"""Finding a course by its name or its file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from beliefdrive.errors import InputError
from beliefdrive.files import PathLike
from beliefdrive.sim.builtin import BUILT_IN
from beliefdrive.sim.course import Course
from beliefdrive.sim.course_file import read_course
from beliefdrive.sim.landscape import resized
from beliefdrive.sim.seeds import generator
from beliefdrive.systems.vehicle import RZR, Vehicle

_WIDEST = 0.7
"""The widest body that built-in courses are drawn for, in wheelbases. For a wider one they grow."""


def load_course(source: PathLike, seed: int = 0, vehicle: Vehicle = RZR) -> Course:
    """A built-in course, scaled to the vehicle, or a course file. The seed draws whatever is random."""
    rng = generator(seed, "course")
    if isinstance(source, str) and source in BUILT_IN:
        ground, route, passage = BUILT_IN[source](rng)
        size = max(vehicle.wheelbase, vehicle.dimensions.width / _WIDEST) / RZR.wheelbase
        course = Course.on(resized(ground, size), source, size * np.array(route))
        return replace(course, passage=size * np.array(passage))
    path = Path(source)
    if not path.suffix and not path.is_file():
        raise InputError(f"Unknown course '{source}'. Give a TOML file or one of: {', '.join(BUILT_IN)}.")
    return read_course(path, rng, vehicle)
