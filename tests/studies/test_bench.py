import os
import sys
import threading

import pytest

import beliefdrive as bd
from beliefdrive.errors import InputError
from beliefdrive.kernel.screening import Unscreened
from beliefdrive.studies.bench import Bench, Size, Timing, run_bench
from beliefdrive.studies.bench_run import Circling, on_one_core, watching_rollouts

linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def test_every_size_is_reported_and_the_first_stands_at_the_top():
    cpu, xla = Timing(10.0, 12.0, 97.7, 0.15, 310.0, 18.0), Timing(80.0, 90.0, 781.3, None, None, None)
    bench = Bench(2, [Size(2048, 50, {"cpu": cpu, "xla": xla}), Size(256, 250, {"cpu": cpu})])
    summary = bench.summary()
    assert (summary["samples"], summary["steps"], summary["cores"], summary["speedup"]) == (2048, 50, 2, 8)
    assert [(size["steps"], size["speedup"]) for size in summary["sizes"]] == [(50, 8), (250, None)]
    assert bench.table().rows[:2] == [
        ["cpu", "2048 × 50", "10.00", "12.00", "97.7", "15%", "310", "1.80×"],
        ["xla", "2048 × 50", "80.00", "90.00", "781.3", "-", "-", "-"],
    ]


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        ({"samples": [20, 0]}, "samples"),
        ({"horizons": [1, -1]}, "horizon"),
        ({"engines": ["cpu", "gpu"]}, "engine"),
        ({"cycles": 4}, "cycles"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_timed(rzr_model, mistake, named):
    with pytest.raises(InputError, match=named):
        run_bench(rzr_model, progress=lambda *_: pytest.fail("work began"), **mistake)


def test_of_a_steps_kernels_only_the_samples_rollout_is_watched(rzr_model):
    drive, call = Circling(rzr_model, bd.PlannerConfig(samples=20)), Unscreened.__call__
    drive.step()
    with watching_rollouts() as rollouts:
        assert drive.step().status == "driving"
    assert [rollout.result.costs.shape for rollout in rollouts] == [(20,)]
    assert Unscreened.__call__ is call


@linux
def test_other_threads_are_held_to_one_core_too_and_then_let_go():
    allowed, done = os.sched_getaffinity(0), threading.Event()
    (other := threading.Thread(target=done.wait, daemon=True)).start()
    with on_one_core():
        assert os.sched_getaffinity(other.native_id) == os.sched_getaffinity(0) == {min(allowed)}
    assert os.sched_getaffinity(other.native_id) == os.sched_getaffinity(0) == allowed
    done.set()
