"""What a user is told about a malformed System."""

from typing import ClassVar

import jax.numpy as jnp
import pytest
from oscillator import Oscillator, oscillator_log

import beliefdrive as bd

LOG = oscillator_log(20, 0)


class Cart(bd.System):
    states = ("x", "v")
    controls = ("push",)
    forces: ClassVar = {"force": 1.0}

    def derivative(self, state, effort, ground, forces):
        return jnp.stack([state[1], effort[0] + forces[0]])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"controls": "push"}, "controls must be a tuple"),
        ({"controls": ()}, "at least one name"),
        ({"controls": ("x",)}, "'x' stands twice"),
        ({"forces": ("force",)}, "forces must give each force a positive size"),
        ({"forces": {"force": 0}}, "forces must give each force a positive size"),
        ({"__annotations__": {"states": tuple}, "states": ("x", "v")}, "states must have no annotation"),
        ({"drifting": {"mass": 0.1}}, "must name parameters, and .mass. is none"),
        ({"load_parameters": ("mass",)}, "load_parameters must name parameters"),
        ({"position": ("y",)}, "position names 'y', which is not one of: x, v"),
        ({"symmetry": bd.Symmetry(translations=("z",))}, "symmetry names 'z'"),
        ({"symmetry": bd.Symmetry(mirrored=frozenset({"left"}))}, "mirrored names 'left'"),
        ({"symmetry": bd.Symmetry(heading="x")}, "needs two translations"),
        ({"derivative": bd.System.derivative}, "define derivative or step"),
        ({"derivative": lambda self, state, *_: state[:1]}, r"derivative .* shape \(2,\), not .* \(1,\)"),
        ({"derivative": lambda self, state, *_: [state[1], state[0]]}, "use jnp.stack"),
        ({"step": lambda self, state, *_: state[0]}, "step must give"),
        ({"gains": lambda self, state: state}, r"gains .* shape \(1, 2\)"),
        ({"features": lambda self, state, effort: {"all": state}}, "the feature 'all'"),
    ],
)
def test_training_names_the_mistake(mistake, message):
    with pytest.raises(bd.InputError, match=f"Faulty: .*{message}"):
        bd.train(LOG, type(Cart)("Faulty", (Cart,), mistake)())


def test_a_class_is_not_taken_for_an_instance(tmp_path):
    with pytest.raises(bd.InputError, match=r"Oscillator\(\)"):
        bd.train(LOG, Oscillator)
    bd.BeliefModel.untrained(Oscillator(), 0.05, 1.0).save(tmp_path / "model.safetensors")
    with pytest.raises(bd.InputError, match="instance"):
        bd.load(tmp_path / "model.safetensors", system=Oscillator)
