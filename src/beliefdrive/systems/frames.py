"""Moving states between the log's frame and the body's, as a system's symmetry allows."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from beliefdrive.systems.system import State, System


def body_axes(system: System, state: State) -> Float[Array, "states states"]:
    """R, which turns a deviation along the body's axes into a deviation of the state."""
    axes = jnp.eye(len(system.states))
    if system.symmetry.heading is None:
        return axes
    x, y, heading = _plane(system)
    cos, sin = jnp.cos(state[heading]), jnp.sin(state[heading])
    return axes.at[x, x].set(cos).at[x, y].set(-sin).at[y, x].set(sin).at[y, y].set(cos)


class LocalFrames:
    """One frame for each of `anchors`, in which that state's position and heading are zero.

    The arithmetic is float64, so that UTM positions lose nothing before they become float32.
    """

    def __init__(self, system: System, anchors: Float[np.ndarray, "n states"]) -> None:
        self._origins = (anchors * [name in system.symmetry.free for name in system.states])[:, None]
        self.axes = np.tile(np.eye(len(system.states)), (len(anchors), 1, 1))
        if system.symmetry.heading is not None:
            x, y, heading = _plane(system)
            self.axes[:, x, x] = self.axes[:, y, y] = np.cos(anchors[:, heading])
            self.axes[:, y, x] = np.sin(anchors[:, heading])
            self.axes[:, x, y] = -self.axes[:, y, x]

    def enter(self, states: Float[np.ndarray, "n steps states"]) -> Float[np.ndarray, "n steps states"]:
        return ((states - self._origins) @ self.axes).astype(np.float32)

    def leave(
        self, mean: Float[np.ndarray, "n steps states"], cov: Float[np.ndarray, "n steps states states"]
    ) -> tuple[Float[np.ndarray, "n steps states"], Float[np.ndarray, "n steps states states"]]:
        inverse = self.axes.swapaxes(1, 2)
        cov = self.axes[:, None] @ cov @ inverse[:, None]
        return mean @ inverse + self._origins, (cov + cov.swapaxes(-1, -2)) / 2


def _plane(system: System) -> list[int]:
    # Not `system.indices`: the planner comes here in its loop, and Equinox is slow to bind a method.
    symmetry = system.symmetry
    return [system.states.index(name) for name in (*symmetry.translations[:2], str(symmetry.heading))]
