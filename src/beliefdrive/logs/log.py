"""A driving log in memory."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Log:
    """Named channels on one strictly rising clock, all float64 and in SI units."""

    name: str
    time: NDArray[np.float64]
    channels: Mapping[str, NDArray[np.float64]]
