"""Finding the mistakes in a user's System before they turn into errors deep inside JAX."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from numbers import Real
from typing import Any

import jax
import numpy as np

from beliefdrive.errors import InputError
from beliefdrive.systems.system import System

_PARAMETER_LISTS = ("drifting", "load_parameters", "grip_parameters")
_NAME_LISTS = ("states", "controls", "ground", "position", "outputs", "angles", "optional_controls")


def check_system(system: System) -> None:
    """Raise an InputError that names the first thing wrong with the system's names or shapes."""
    try:
        _check_declarations(system)
        features = _check_shapes(system)
        _check_references(system, features)
    except InputError as error:
        raise InputError(f"{type(system).__name__}: {error}") from error


def _check_declarations(system: System) -> None:
    for field in dataclasses.fields(system):
        if field.name in (*_NAME_LISTS, *_PARAMETER_LISTS, "forces", "symmetry"):
            raise InputError(f"{field.name} must have no annotation, or else ClassVar.")
    for attribute in _NAME_LISTS:
        names = getattr(system, attribute, None)
        if not (isinstance(names, tuple) and all(isinstance(name, str) for name in names)):
            raise InputError(f'{attribute} must be a tuple of names, such as ("a",), not {names!r}.')
    if not (system.states and system.controls):
        raise InputError("states and controls each need at least one name.")
    columns = (*system.states, *system.controls, *system.ground)
    if twice := [name for name in columns if columns.count(name) > 1]:
        raise InputError(f"'{twice[0]}' stands twice among the states, controls and ground.")
    forces = getattr(system, "forces", None)
    sizes = list(forces.values()) if isinstance(forces, Mapping) else []
    if not (sizes and all(isinstance(size, Real) and 0 < float(size) < np.inf for size in sizes)):
        raise InputError(f'forces must give each force a positive size, as {{"push": 2.0}}, not {forces!r}.')
    fitted = [field.name for field in dataclasses.fields(system) if "bounds" in field.metadata]
    for attribute in _PARAMETER_LISTS:
        for name in getattr(system, attribute):
            if name not in fitted:
                raise InputError(f"{attribute} must name parameters, and '{name}' is none.")


def _check_shapes(system: System) -> list[str]:
    """Trace each method on blank values. Returns the features' names."""
    groups = (system.states, system.controls, system.ground, system.forces)
    state, effort, ground, forces = (jax.ShapeDtypeStruct((len(group),), np.float32) for group in groups)

    def traced(name: str, shape: tuple[int, ...], method: Callable[..., Any], *arguments: Any) -> None:
        _expect(name, jax.eval_shape(lambda *values: method(*values), *arguments), shape)

    dt = system.default_dt
    if type(system).step is System.step:
        if type(system).derivative is System.derivative:
            raise InputError("define derivative or step.")
        traced("derivative", state.shape, system.derivative, state, effort, ground, forces)
    traced("step", state.shape, lambda *values: system.step(*values, dt), state, effort, ground, forces)  # type: ignore[call-arg]
    traced("gains", effort.shape + state.shape, system.gains, state)
    traced("delays", effort.shape, system.delays)
    actuators = jax.eval_shape(lambda command: system.settled(command), effort)
    moved, delivered = jax.eval_shape(
        lambda now, command: system.actuate(now, command, dt), actuators, effort
    )
    _expect("actuate's first result", moved, actuators.shape)
    _expect("actuate's second result", delivered, effort.shape)
    features = jax.eval_shape(lambda now, acting: system.features(now, acting), state, effort)
    if not isinstance(features, dict):
        raise InputError("features must return a dict of numbers by name.")
    for name, value in features.items():
        _expect(f"the feature '{name}'", value, ())
    return list(features)


def _expect(name: str, result: Any, shape: tuple[int, ...]) -> None:
    if (found := getattr(result, "shape", None)) != shape:
        given = f"a {type(result).__name__} (use jnp.stack)" if found is None else f"one of shape {found}"
        raise InputError(f"{name} must give an array of shape {shape}, not {given}.")


def _check_references(system: System, features: list[str]) -> None:
    symmetry, states = system.symmetry, system.states
    references: dict[str, tuple[Collection[str], Collection[str]]] = {
        "position": (system.position, states),
        "outputs": (system.outputs, states),
        "angles": (system.angles, states),
        "optional_controls": (system.optional_controls, system.controls),
        "the symmetry": (symmetry.free, states),
        "the symmetry's mirrored": (
            symmetry.mirrored,
            (*states, *system.controls, *system.forces, *features),
        ),
        "fixed": (system.fixed, [field.name for field in dataclasses.fields(system)]),
    }
    for where, (names, known) in references.items():
        if unknown := sorted(set(names) - set(known)):
            choices = ", ".join(dict.fromkeys(known))
            raise InputError(f"{where} names '{unknown[0]}', which is not one of: {choices}.")
    if symmetry.heading is not None and len(symmetry.translations) < 2:
        raise InputError("a symmetry with a heading needs two translations for it to turn.")
