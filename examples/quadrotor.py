"""A system of your own: log a quadrotor in gusts, learn it, and fly it past a mast to a target."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

import beliefdrive as bd

DT, TARGET, MAST, MAST_RADIUS = 0.05, np.array([10.0, 0.0, 2.0]), np.array([5.0, 0.2]), 1.0
LOW, HOVER, HIGH = np.array([0.2, -0.5, -0.5]), np.array([0.45, 0.0, 0.0]), np.array([0.8, 0.5, 0.5])


class Quadrotor(bd.System):
    """v̇ = lift thrust n(roll, pitch) − g − drag v + gust, under an autopilot that holds tilt and heading."""

    states = ("x", "y", "z", "vx", "vy", "vz", "roll", "pitch")
    controls = ("thrust", "roll_command", "pitch_command")
    forces: ClassVar = {"gust_x": 2.0, "gust_y": 2.0, "gust_z": 2.0}
    position = ("x", "y", "z")
    symmetry = bd.Symmetry(translations=("x", "y", "z"))

    lift: Array = bd.parameter(15.0, 5.0, 50.0)
    drag: Array = bd.parameter(0.1, 0.01, 2.0)
    tilt_lag: Array = bd.parameter(0.3, 0.05, 1.0)

    def derivative(self, state: Array, effort: Array, ground: Array, forces: Array) -> Array:
        velocity, (roll, pitch) = state[3:6], state[6:]
        up = jnp.stack([jnp.sin(pitch) * jnp.cos(roll), -jnp.sin(roll), jnp.cos(pitch) * jnp.cos(roll)])
        acceleration = self.lift * effort[0] * up - jnp.array([0, 0, 9.81]) - self.drag * velocity + forces
        return jnp.concatenate([velocity, acceleration, (effort[1:] - state[6:]) / self.tilt_lag])


class World:
    """The truth. The model is told nothing of its wind, its quadratic drag or its lagging rotors."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.state, self.wind, self.thrust = np.zeros(8), np.zeros(3), 0.45

    def fly(self, command: np.ndarray, h: float = DT / 5) -> np.ndarray:
        for _ in range(round(DT / h)):
            self.wind += -h * self.wind + np.sqrt(2 * h) * self.rng.normal(0, (1.5, 1.5, 0.5))
            self.thrust += h / 0.03 * (command[0] - self.thrust)
            air, (roll, pitch) = self.state[3:6] - self.wind, self.state[6:]
            up = np.array([np.tan(pitch), -np.tan(roll) / np.cos(pitch), 1])
            push = 22 * self.thrust * up / np.linalg.norm(up) - (0.25 + 0.03 * np.linalg.norm(air)) * air
            tilting = (command[1:] - (roll, pitch)) / 0.15
            self.state += h * np.r_[self.state[3:6], push - (0, 0, 9.81), tilting]
        return self.state + self.rng.normal(0, 0.003, 8)


def log_flight(seed: int, rows: int = 1200) -> bd.Log:
    world = World(seed)
    held = HOVER + world.rng.normal(0, (0.09, 0.28, 0.28), (rows // 8, 3))
    commands = np.repeat(held.clip(LOW, HIGH), 8, axis=0)
    states = [np.zeros(8), *map(world.fly, commands[:-1])]
    columns = dict(zip(Quadrotor.states + Quadrotor.controls, np.hstack([states, commands]).T, strict=True))
    return bd.Log(f"flight {seed}", np.linspace(0, (rows - 1) * DT, rows), columns)


def cost(state: Array, command: Array) -> Array:
    distance = jnp.sqrt(jnp.sum((state[:3] - TARGET) ** 2) + 0.01)
    return distance + 0.1 * jnp.sum(state[3:6] ** 2) + 3 * jnp.sum((command - HOVER) ** 2)


def hazard(state: Array) -> Array:
    return 300 * jnp.maximum(MAST_RADIUS + 0.3 - jnp.sqrt(jnp.sum((state[:2] - MAST) ** 2)), 0)


def main() -> None:
    model = bd.train([log_flight(seed) for seed in range(5)], Quadrotor(), horizon=1.5, dt=DT)
    print(bd.evaluate(model, [log_flight(seed) for seed in (5, 6, 7)]).verdict)
    with TemporaryDirectory() as folder:
        model.save(Path(folder, "quadrotor.safetensors"))
        model = bd.load(Path(folder, "quadrotor.safetensors"), system=Quadrotor())

    controller = bd.Controller(model, cost=cost, hazard=hazard, limits=(LOW, HIGH), rest=HOVER)
    world, flown = World(seed=8), [np.zeros(8)]
    for time in DT * np.arange(200):
        flown.append(world.fly(np.array(controller.step(time, flown[-1]).command_at(time))))
    path = np.array(flown)[:, :3]
    clearance = np.linalg.norm(path[:, :2] - MAST, axis=1).min() - MAST_RADIUS
    miss = np.linalg.norm(path[-40:] - TARGET, axis=1).mean()
    print(f"On engine {controller.engine} it cleared the mast by {clearance:.2f} m", end=" ")
    print(f"and hovered {miss:.2f} m from the target.")


if __name__ == "__main__":
    main()
