import ctypes.util
import shutil
from typing import NamedTuple

import llvmlite.binding as llvm
import numpy as np
import pytest
from kernel.agreement import drive
from kernel.stand_in import StandIn

from beliefdrive.errors import InputError
from beliefdrive.kernel import ENGINES, build, disk
from beliefdrive.kernel.driver import Device
from beliefdrive.kernel.packing import unpacking
from beliefdrive.planning import compiling, mppi


@pytest.fixture(scope="module", autouse=True)
def really_compile():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(disk.VARIABLE, "off")
        yield


@pytest.fixture(scope="session")
def driver_stand_in(tmp_path_factory):
    """None where NVIDIA's driver is installed, since a process can load only one."""
    if ctypes.util.find_library("cuda"):
        return None
    if not shutil.which("cc"):
        pytest.skip("the stand-in for NVIDIA's driver needs a C compiler")
    return StandIn(tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="module")
def gpu(driver_stand_in):
    """A card if there is a driver, and otherwise the stand-in."""
    if driver_stand_in is None:
        try:
            Device()
        except InputError as error:
            pytest.skip(str(error))
        yield None
        return
    emit_assembly = llvm.TargetMachine.emit_assembly

    def remembering(machine, module):
        source, ptx = str(module), emit_assembly(machine, module)
        driver_stand_in.sources[ptx] = source
        return ptx

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(llvm.TargetMachine, "emit_assembly", remembering)
        patch.setattr(driver_stand_in, "present", True)
        yield driver_stand_in
    assert not driver_stand_in.faults, driver_stand_in.faults[0]


@pytest.fixture
def stand_in(gpu):
    return gpu or pytest.skip("this looks inside the stand-in, and NVIDIA's driver is installed")


@pytest.fixture
def card(gpu):
    if gpu:
        pytest.skip("there is no NVIDIA GPU")


@pytest.fixture(scope="module", params=[*ENGINES, "cuda"])
def engine(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


class Rollout(NamedTuple):
    function: object
    shared: object
    samples: object
    expected: tuple

    def assert_matches(self, results):
        for actual, expected in zip(results, self.expected, strict=True):
            np.testing.assert_allclose(actual, expected, rtol=2e-3, atol=2e-3)


@pytest.fixture(scope="session")
def planner_rollout(rzr_model):
    """What a planner scores in a real step, with XLA's results."""
    calls = []

    def recording(score, weigh, example, samples, *rest):
        average = compiling.averager(score, weigh, example, samples, *rest)
        return lambda shared: calls.append((unpacking(score), shared, samples)) or average(shared)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mppi, "averager", recording)
        drive(rzr_model, "cpu", samples=45)
    function, shared, samples = calls[-1]
    expected = build(function, shared, samples, "xla")(shared, samples)
    assert np.isfinite(expected[0]).all() and np.ptp(expected[0]) > 1
    return Rollout(function, shared, samples, expected)
