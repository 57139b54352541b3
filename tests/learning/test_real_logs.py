import pytest

import beliefdrive as bd


@pytest.mark.parametrize(
    ("name", "horizon", "baseline"), [("dart", 2, 0.211), ("indy", 5, 2.540), ("viking", 5, 1.843)]
)
def test_the_defaults_beat_the_best_baseline(real_data, name, horizon, baseline):
    folder = real_data / "logs" / name
    model = bd.train(sorted(folder.glob("train*.csv")), folder / "vehicle.toml")
    scores = bd.evaluate(model, folder / "test.csv")
    assert scores.horizon == horizon
    assert scores.error < baseline
    assert scores.coverage > 0.8
