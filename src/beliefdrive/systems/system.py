"""The interface between a machine's physics and everything that learns or plans with it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

State = Float[Array, " states"]
Command = Float[Array, " controls"]
Actuators = Float[Array, " actuators"]
Effort = Float[Array, " controls"]
"""What the actuators really deliver, one value for each control."""
Ground = Float[Array, " ground"]
Forces = Float[Array, " forces"]

MAX_DELAY = 1.0
"""The longest time in seconds by which an effect may trail its logged command."""
MAX_LEAD = 1.5
"""The longest time in seconds by which a logged reading of a control may trail its effect."""


@dataclass(frozen=True)
class Symmetry:
    """The changes to a log that leave the dynamics as they are."""

    translations: tuple[str, ...] = ()
    """States that can be shifted freely, such as a position."""
    heading: str | None = None
    """An angle that can be turned freely, taking the first two translations round with it."""
    mirrored: frozenset[str] = frozenset()
    """The states, forces and features that change sign when left and right are swapped."""

    @property
    def free(self) -> frozenset[str]:
        """The states that the dynamics do not depend on."""
        return frozenset({*self.translations, *filter(None, [self.heading])})


class Sensor(NamedTuple):
    """A log column that measures one actuator state, and the control that moves that state."""

    column: str
    actuator: int
    control: int


class System(eqx.Module):
    """A machine's physics, as plain JAX functions of one sample.

    A subclass names its states, controls and forces, declares its fitted fields with `parameter`, and
    defines `derivative` (or `step`, where its dynamics are stiff). The rest has defaults.
    """

    states: ClassVar[tuple[str, ...]]
    """The log columns that the belief covers."""
    controls: ClassVar[tuple[str, ...]]
    forces: ClassVar[Mapping[str, float]]
    """Where compensation and structured noise enter, each with the largest correction that is plausible.

    Write it as `forces: ClassVar = {"push": 2.0}`.
    """
    ground: ClassVar[tuple[str, ...]] = ()
    """Inputs that a map gives ahead of time. A log without them reads as zero."""
    position: ClassVar[tuple[str, ...]] = ()
    """The states whose joint error is scored. Empty means all."""
    outputs: ClassVar[tuple[str, ...]] = ()
    """The states that a prediction reports. Empty means all."""
    angles: ClassVar[tuple[str, ...]] = ()
    """States that a log may wrap at ±π."""
    optional_controls: ClassVar[tuple[str, ...]] = ()
    """Controls that read as zero in a log without them."""
    ranges: ClassVar[Mapping[str, tuple[float, float]]] = {}
    """What the columns of controls and ground may hold. A log far outside has other units."""
    symmetry: ClassVar[Symmetry] = Symmetry()
    drifting: ClassVar[Mapping[str, float]] = {}
    """Parameters that differ from day to day, for the planner's self-check to follow.

    Each has its standard deviation: as a share where the parameter is positive, and else in its unit.
    """
    load_parameters: ClassVar[tuple[str, ...]] = ()
    """Those of `drifting` that are forces per mass, so that a load lowers them together."""
    grip_parameters: ClassVar[tuple[str, ...]] = ()
    """Those that go with the ground's friction, which the self-check may lower together to a sixth."""

    # Dynamics

    def derivative(self, state: State, effort: Effort, ground: Ground, forces: Forces) -> State:
        """ẋ = M⁻¹ X(x) [F(x, u) + ζ] + D(x), with `forces` as ζ."""
        raise NotImplementedError(f"{type(self).__name__} must define derivative or step.")

    def step(self, state: State, effort: Effort, ground: Ground, forces: Forces, dt: float) -> State:
        """The state after `dt`, by the midpoint rule."""
        halfway = state + 0.5 * dt * self.derivative(state, effort, ground, forces)
        return state + dt * self.derivative(halfway, effort, ground, forces)

    def features(self, state: State, effort: Effort) -> dict[str, Array]:
        """What the networks see. None of it may change under the symmetry's shifts and turns."""
        own = {name: state[i] for i, name in enumerate(self.states) if name not in self.symmetry.free}
        return own | {name: effort[i] for i, name in enumerate(self.controls)}

    def gains(self, state: State) -> Float[Array, "controls states"]:
        """K, where replanning is expected to answer a body-frame deviation e with the effort −K e."""
        return jnp.zeros((len(self.controls), len(self.states)))

    def slowed(self, delay: Array | float) -> Self:
        """The system whose `gains` allow for `delay` more seconds between a deviation and its answer."""
        return self

    # Actuators

    def delays(self) -> Float[Array, " controls"]:
        """The seconds from each logged command to its effect, between −MAX_LEAD and MAX_DELAY."""
        return jnp.zeros(len(self.controls))

    def settled(self, command: Command) -> Actuators:
        """The actuator states after `command` has been held for long."""
        return jnp.zeros(0)

    def actuate(self, actuators: Actuators, command: Command, dt: float) -> tuple[Actuators, Effort]:
        """The actuator states after `dt`, and the mean effort over that time."""
        return actuators, command

    # Logs

    @property
    def columns(self) -> tuple[str, ...]:
        """The log column that each control is read from."""
        return self.controls

    @property
    def sensors(self) -> tuple[Sensor, ...]:
        return ()

    def reading(self, columns: Collection[str]) -> Self:
        """This system as it must be set to follow a log with these columns."""
        return self

    def underway(self, states: Float[np.ndarray, "n states"]) -> np.ndarray:
        """Which of these states start a window that is worth scoring."""
        return np.ones(len(states), bool)

    def coast(
        self, states: Float[np.ndarray, "n states"], offsets: Float[np.ndarray, " steps"]
    ) -> Float[np.ndarray, "n steps states"]:
        """The guess that needs no model, which scores are shown beside. By default nothing changes."""
        return np.repeat(states[:, None], len(offsets), axis=1)

    # Training and storage

    @property
    def default_dt(self) -> float:
        return 0.05

    @property
    def fixed(self) -> frozenset[str]:
        """The parameters that are known, and so not fitted."""
        return frozenset()

    def settings(self) -> dict[str, Any]:
        """All that defines this system besides its class and its arrays, as JSON values."""
        return {}

    def indices(self, names: Collection[str]) -> list[int]:
        """Where the named states stand. No names means all."""
        return [self.states.index(name) for name in names or self.states]
