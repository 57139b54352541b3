"""How the RZR's figures carry over to a vehicle of another size."""

import math
from typing import NamedTuple

from beliefdrive.systems.vehicle import RZR, Vehicle


class Scale(NamedTuple):
    """Ratios to the RZR under Froude scaling, which keeps gravity and so every acceleration."""

    length: float
    time: float
    speed: float
    mass: float


def scale_of(vehicle: Vehicle) -> Scale:
    length = vehicle.wheelbase / RZR.wheelbase
    return Scale(length, time=math.sqrt(length), speed=math.sqrt(length), mass=vehicle.mass / RZR.mass)
