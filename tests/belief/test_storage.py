import dataclasses
import json

import jax
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from oscillator import Oscillator

import beliefdrive as bd


def same(a, b):
    return jax.tree.structure(a) == jax.tree.structure(b) and jax.tree.all(jax.tree.map(np.array_equal, a, b))


def test_a_file_of_format_1_opens_whole_and_predicts_well(rzr_model_path, rzr_log, tmp_path):
    model = bd.load(rzr_model_path)
    model.save(tmp_path / "again.safetensors")
    assert same(bd.load(tmp_path / "again.safetensors"), model)
    assert len(jax.tree.leaves(model)) >= len(safetensors.numpy.load_file(rzr_model_path))
    scores = bd.evaluate(model, rzr_log)
    assert scores.error < 0.25 * scores.curves.baseline_error[-1]


def test_the_shipped_model_is_the_rzrs():
    assert bd.load("rzr").system.vehicle.mass == 1447


@settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(place=st.floats(0, 0.9999), bit=st.integers(0, 7), cut=st.booleans())
def test_damage_anywhere_is_refused_or_harmless(rzr_model_path, rzr_model, tmp_path, place, bit, cut):
    content = bytearray(rzr_model_path.read_bytes())
    index = int(place * len(content))
    content[index] ^= 1 << bit
    (tmp_path / "m.safetensors").write_bytes(content[:index] if cut else content)
    try:
        loaded = bd.load(tmp_path / "m.safetensors")
    except bd.InputError as error:
        assert "m.safetensors" in str(error)
    else:
        assert same(loaded, rzr_model)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [(None, "not a beliefdrive model"), ({"beliefdrive": json.dumps({"format_version": 99})}, "version 99")],
)
def test_foreign_and_future_files_are_named_as_such(tmp_path, metadata, message):
    safetensors.numpy.save_file({"w": np.zeros(2)}, tmp_path / "m.safetensors", metadata)
    with pytest.raises(bd.InputError, match=message):
        bd.load(tmp_path / "m.safetensors")


def test_a_model_with_nan_is_not_saved_over_a_good_one(rzr_model, tmp_path):
    path = tmp_path / "m.safetensors"
    rzr_model.save(path)
    with pytest.raises(bd.TrainingError):
        dataclasses.replace(rzr_model, surprise_scale=np.full(6, np.nan)).save(path)
    assert same(bd.load(path), rzr_model)


def test_a_users_system_is_passed_in_and_checked(tmp_path, rzr_model_path):
    class Other(Oscillator):
        states = ("angle", "rate")

    path = tmp_path / "m.safetensors"
    bd.BeliefModel.untrained(Oscillator(stiffness=7.0), 0.05, 1.0).save(path)
    assert bd.load(path, system=Oscillator()).system.stiffness == 7
    with pytest.raises(bd.InputError, match="system="):
        bd.load(path)
    with pytest.raises(bd.InputError, match="states"):
        bd.load(path, system=Other())
    with pytest.raises(bd.InputError, match="kind"):
        bd.load(rzr_model_path, system=Oscillator())


def test_a_variant_without_initialiser_or_physics_round_trips(tmp_path):
    architecture = bd.Architecture(mean=bd.Sizes(0, 4, 4), space="state", physics=False)
    model = bd.BeliefModel.untrained(Oscillator(), 0.05, 1.0, architecture)
    model.save(tmp_path / "m.safetensors")
    assert same(bd.load(tmp_path / "m.safetensors", system=Oscillator()), model)
