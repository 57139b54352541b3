import os
from pathlib import Path

import pytest

import beliefdrive as bd

RZR_MODEL = Path(__file__).parent / "data" / "rzr_format_2.safetensors"

# The tests' references are hundreds of small XLA programs, which its older emitters compile in half the time.
os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")


def pytest_collection_modifyitems(items):
    """The examples and the manual take long. Run last, they would leave a worker idle."""
    items.sort(key=lambda item: item.path.parent != Path(__file__).parent)


@pytest.fixture(scope="session")
def rzr_model_path():
    """A model of the simulated RZR, from `beliefdrive collect` and `beliefdrive train` on their defaults."""
    return RZR_MODEL


@pytest.fixture(scope="session")
def rzr_model():
    return bd.load(RZR_MODEL)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("BELIEFDRIVE_DATA")
    if not folder:
        pytest.skip("BELIEFDRIVE_DATA does not name the folder of real logs and terrain")
    return Path(folder)


@pytest.fixture(scope="session")
def rzr_log():
    """A simulated drive that the stored model was not trained on."""
    return bd.collect(minutes=1, seed=7)[0]
