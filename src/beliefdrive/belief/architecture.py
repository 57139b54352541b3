"""The shape of a belief model: its networks' sizes, and where their corrections enter."""

from typing import Literal, NamedTuple

import jax
import msgspec
import numpy as np

from beliefdrive.belief.ilstm import Sizes
from beliefdrive.errors import InputError
from beliefdrive.systems.system import System


class Architecture(msgspec.Struct, frozen=True, kw_only=True):
    mean: Sizes = Sizes(initialiser=16, predictor=8, head=16)
    noise: Sizes = Sizes(initialiser=8, predictor=4, head=8)
    actuator: Sizes = Sizes(initialiser=4, predictor=2, head=4)
    space: Literal["force", "state"] = "force"
    """Whether corrections and structured noise act on the system's forces, or on its states' rates."""
    physics: bool = True
    """Without it, a linear map of the features stands in for the system's dynamics."""

    def __post_init__(self) -> None:
        if not self.physics and self.space != "state":
            raise InputError('A model without physics has no forces to correct: it needs space="state".')

    def force_names(self, system: System) -> tuple[str, ...]:
        if self.space == "force":
            return tuple(system.forces)
        return tuple(name for name in system.states if not self.physics or name not in system.symmetry.free)


class MirrorSigns(NamedTuple):
    """What swapping left and right multiplies a network's inputs and outputs by."""

    recalled: np.ndarray
    features: np.ndarray
    forces: np.ndarray


def mirror_signs(system: System, architecture: Architecture) -> MirrorSigns:
    features = feature_names(system)
    groups = ([*features, *system.states, "known"], features, architecture.force_names(system))
    mirrored = system.symmetry.mirrored
    return MirrorSigns(
        *(np.array([-1 if name in mirrored else 1 for name in names], np.float32) for names in groups)
    )


def feature_names(system: System) -> list[str]:
    names: list[str] = []
    blank = [jax.ShapeDtypeStruct((len(group),), np.float32) for group in (system.states, system.controls)]
    jax.eval_shape(lambda state, effort: names.extend(system.features(state, effort)), *blank)
    return names
