import pytest

import beliefdrive as bd


@pytest.mark.parametrize(
    ("name", "horizon", "bicycle"), [("dart", 2, 0.690), ("indy", 5, 4.153), ("viking", 5, 1.843)]
)
def test_the_defaults_beat_the_fitted_bicycle(real_data, name, horizon, bicycle):
    folder = real_data / "logs" / name
    model = bd.train(sorted(folder.glob("train*.csv")), folder / "vehicle.toml")
    scores = bd.evaluate(model, folder / "test.csv")
    assert scores.horizon == horizon
    assert scores.error < bicycle
    assert scores.coverage > 0.8
