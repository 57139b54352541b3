"""From the history to a belief: at its end for the rollouts, or earlier and replayed for the self-check."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from beliefdrive.belief.correction import Correction, corrected
from beliefdrive.belief.covariance import Square
from beliefdrive.belief.model import Belief, BeliefModel
from beliefdrive.belief.window import HISTORY, Past, steps_in
from beliefdrive.kernel.packing import packed
from beliefdrive.planning.compiling import compiled
from beliefdrive.planning.history import History
from beliefdrive.planning.rollout import Task
from beliefdrive.planning.schedule import Channels
from beliefdrive.planning.self_check import SelfCheck, Trials
from beliefdrive.systems.frames import LocalFrames, body_axes
from beliefdrive.systems.system import Command, Ground, State


class Trial(NamedTuple):
    past: Past
    shift: State
    """From the past's frame to the task's."""
    commands: Float[Array, "replayed controls"]
    """As they acted on each step after the past."""
    ground: Float[Array, "replayed ground"]
    """NaN where it was not observed, as in the past."""
    correction: Correction


class Replayed(NamedTuple):
    start: Belief
    """At the end of the past."""
    mean: State
    """After the commands, open loop."""
    cov: Square
    """Of a reading there."""


class Hindsight:
    """One kernel serves both uses, since compiling it takes far longer than a needless replay."""

    def __init__(
        self, model: BeliefModel, task: Task, history: History, check: SelfCheck, engine: str
    ) -> None:
        system, self._system, self._model = model.system, model.system, packed(model)
        self._past, self._replayed = steps_in(HISTORY, model.dt), check.steps
        self._idle = [
            np.zeros((1, check.steps, len(names)), np.float32) for names in (system.controls, system.ground)
        ]
        origin, delays = np.zeros(len(system.states)), np.zeros(len(system.controls))
        example = self._trials(history, origin, delays, check.trials())[0]
        self._kernel = compiled(_replay, (self._model, task), example, engine)
        # XLA compiles for each size of batch.
        self._kernel((self._model, task), example)

    def belief(self, past: Past, task: Task, shift: np.ndarray, correction: Correction) -> Belief:
        """At the end of `past`, moved by `shift` into the task's frame."""
        shift = shift.astype(np.float32)
        batch = Correction._make(np.asarray(part, np.float32)[None] for part in correction)
        trial = Trial._make((Past._make(part[None] for part in past), shift[None], *self._idle, batch))
        belief = jax.tree.map(lambda leaf: leaf[0], self._kernel((self._model, task), trial).start)
        return belief._replace(mean=belief.mean + shift)

    def misses(
        self, history: History, task: Task, origin: np.ndarray, delays: Channels, trials: Trials
    ) -> tuple[np.ndarray, np.ndarray]:
        """By how much each trial's replay misses the newest reading, and its covariance, along the body."""
        batch, reached = self._trials(history, origin, delays, trials)
        replayed = self._kernel((self._model, task), batch)
        axes = LocalFrames(self._system, np.array([reached], np.float64)).axes[0]
        return (reached - replayed.mean) @ axes, axes.T @ replayed.cov @ axes

    def _trials(
        self, history: History, origin: np.ndarray, delays: Channels, trials: Trials
    ) -> tuple[Trial, Array]:
        split, steps = self._past, self._past + self._replayed
        added, which = np.unique(trials.delays, return_inverse=True)
        commands = np.stack([history.commands(steps, 0, np.maximum(delays + more, 0))[0] for more in added])[
            which
        ]
        seen = history.readings(steps, commands[0])

        def each(part: Any) -> Any:
            return np.broadcast_to(np.asarray(part, np.float32), (len(which), *part.shape))

        states, measured = (each(part[: split + 1]) for part in (seen.states, seen.measured))
        past = Past._make(
            (states, each(seen.known[:split]), commands[:, :split], each(seen.ground[:split]), measured)
        )
        after = commands[:, split:], each(seen.ground[split:])
        return Trial._make((past, each(history.place - origin), *after, trials.corrections)), seen.states[-1]


def _replay(shared: tuple[BeliefModel, Task], trial: Trial) -> Replayed:
    """Its results are in the past's frame."""
    model, task, past = corrected(shared[0], trial.correction), shared[1], trial.past

    def ground_at(place: tuple[State, Ground]) -> Ground:
        state, seen = place
        return jnp.where(jnp.isnan(seen), task.ground(state + trial.shift), seen)

    def step(belief: Belief, inputs: tuple[Command, Ground]) -> tuple[Belief, None]:
        return model.advance(belief, inputs[0], ground_at((belief.mean, inputs[1]))), None

    if model.system.ground:
        past = past._replace(ground=jax.lax.map(ground_at, (past.states[:-1], past.ground)))
    start = model.begin(past)
    end, _ = jax.lax.scan(step, start, (trial.commands, trial.ground))
    return Replayed(start, end.mean, end.cov + model.noise.start_cov(body_axes(model.system, end.mean)))
