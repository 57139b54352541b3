import os
import signal
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from oscillator import DAMPING, GAIN, NOISE, STIFFNESS, Oscillator, continuous, exact_step, oscillator_log

import beliefdrive as bd

QUICK = {"horizon": 1.0, "recipe": bd.Recipe(steps=400)}


@pytest.fixture(scope="module")
def logs():
    return [oscillator_log(200, seed) for seed in range(2)]


@pytest.fixture(scope="module")
def model(logs):
    return bd.train(logs, Oscillator(), **QUICK)


def test_it_finds_a_linear_systems_parameters(model):
    found = (model.system.stiffness, model.system.damping, model.system.gain)
    assert found == pytest.approx((STIFFNESS, DAMPING, GAIN), rel=0.06)


def test_it_learns_the_true_uncertainty(model):
    scores = bd.evaluate(model, oscillator_log(1000, 9))
    deviation = np.sqrt([exact_step(continuous(), np.diag([0, NOISE**2]), t)[1][0, 0] for t in scores.offset])
    np.testing.assert_allclose(scores.curves.radius[3:], 1.96 * deviation[3:], rtol=0.2)
    assert scores.error == pytest.approx(np.sqrt(2 / np.pi) * deviation[-1], rel=0.1)
    assert (
        0.92
        < min(scores.coverage, scores.early_coverage)
        <= max(scores.coverage, scores.early_coverage)
        < 0.98
    )


def test_the_same_seed_gives_the_same_file(model, logs, tmp_path):
    files = []
    for index, each in enumerate(
        [model, *(bd.train(logs, Oscillator(), seed=seed, **QUICK) for seed in (0, 1))]
    ):
        each.save(tmp_path / str(index))
        files.append((tmp_path / str(index)).read_bytes())
    assert files[0] == files[1] != files[2]


def test_a_model_adapts_to_a_changed_system_from_little_data(model):
    adapted = bd.train(oscillator_log(20, 3, gain=2 * GAIN), start_from=model, recipe=QUICK["recipe"])
    test = oscillator_log(200, 4, gain=2 * GAIN)
    before, after = bd.evaluate(model, test), bd.evaluate(adapted, test)
    unchanged = bd.evaluate(model, oscillator_log(200, 4)).error
    assert before.error > 3 * unchanged and after.error < 1.25 * unchanged
    assert before.coverage < 0.6 and after.coverage > 0.85


def test_a_channel_that_never_changes_trains_and_is_named():
    log = oscillator_log(100, 0, gain=0)
    model = bd.train(bd.Log("idle", log.time, {**log.channels, "push": 0 * log.time}), Oscillator(), **QUICK)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(model))
    assert model.system.gain == pytest.approx(1.0, rel=1e-3)
    assert "'push' never changes" in model.notes[0]


@pytest.mark.parametrize("stage", ["Fitting the physics", "Learning the noise"])
def test_ctrl_c_keeps_a_calibrated_model(logs, stage):
    sent = []

    def interrupt(now, done):
        if now == stage and done > 0 and not sent:
            sent.append(now)
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.2)

    with pytest.raises(bd.TrainingInterrupted) as caught:
        bd.train(logs, Oscillator(), progress=interrupt, **QUICK)
    scores = bd.evaluate(caught.value.model, oscillator_log(300, 9))
    assert scores.error < 0.3 * scores.curves.baseline_error[-1]
    assert scores.coverage > 0.8
    assert "interrupted" in caught.value.model.notes[-1]


def test_physics_that_diverges_is_an_error(logs):
    class Exploding(Oscillator):
        def derivative(self, state, effort, ground, forces):
            return jnp.exp(100 * self.gain + state)

    with pytest.raises(bd.TrainingError, match="diverges"):
        bd.train(logs, Exploding(), **QUICK)


def test_physics_that_the_fused_kernel_lacks_trains_on_xla(logs):
    class Solving(Oscillator):
        def derivative(self, state, effort, ground, forces):
            return jnp.linalg.solve(jnp.eye(2) + 0 * state, super().derivative(state, effort, ground, forces))

    model = bd.train(logs[0], Solving(), horizon=0.5, recipe=bd.Recipe(steps=20))
    assert model.system.gain == pytest.approx(GAIN, rel=0.06)


@pytest.mark.parametrize("seconds", [0.05, 3])
def test_a_short_log_is_refused(seconds):
    with pytest.raises(bd.InputError, match="too short"):
        bd.train(oscillator_log(seconds, 0), Oscillator(), **QUICK)
