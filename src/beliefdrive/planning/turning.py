"""What it costs to turn toward a point. A cost-to-go field knows nothing of headings."""

import math
from types import ModuleType
from typing import Any

_SWERVE_WEIGHT = 1.2
_DETOUR_WEIGHT = 1.6
"""Above 1, so that a vehicle gains by turning round however little of the turn fits into its horizon."""
_ROUNDING = 0.01


def turning_cost(xp: ModuleType, ahead: Any, aside: Any, radius: Any, slack: Any) -> Any:
    """In metres, for getting within `slack` of a point `ahead` and `aside`. `xp` is NumPy or JAX's.

    The way there is an arc of `radius` and then a straight. A point inside that arc's circle takes a
    straight first, until it lies on the circle.
    """
    aside = xp.maximum(xp.abs(aside) - slack, 0)
    ahead = xp.maximum(ahead, xp.minimum(ahead + slack, 0))
    distance = xp.sqrt(ahead**2 + aside**2)
    tangent_squared = distance**2 - 2 * aside * radius

    tangent = xp.sqrt(xp.maximum(tangent_squared, 0))
    arc = xp.arctan2(ahead, radius - aside) - xp.arctan2(tangent, radius)
    outside = tangent + radius * xp.where(arc < -_ROUNDING, arc + math.tau, arc)
    half_chord = xp.sqrt(xp.maximum(aside * (2 * radius - aside), 0))
    inside = ahead + half_chord + radius * (math.tau - xp.arctan2(half_chord, radius - aside))

    detour = xp.where(tangent_squared < 0, inside, outside) - distance
    # The detour grows only with the cube of a small angle, which would hardly straighten a plan's end.
    swerve = radius * (distance - ahead) / (distance + slack)
    return _DETOUR_WEIGHT * detour + _SWERVE_WEIGHT * swerve
