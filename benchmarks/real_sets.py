"""The three real sets, found through BELIEFDRIVE_DATA."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import beliefdrive as bd


class RealSet(NamedTuple):
    name: str
    vehicle: Path
    train: list[bd.Log]
    test: Path


def real_sets() -> list[RealSet]:
    if "BELIEFDRIVE_DATA" not in os.environ:
        sys.exit("Set BELIEFDRIVE_DATA to the folder that holds logs/ and terrain/.")
    folders = [Path(os.environ["BELIEFDRIVE_DATA"], "logs", name) for name in ("dart", "indy", "viking")]
    return [
        RealSet(
            f.name, f / "vehicle.toml", list(map(bd.read_log, sorted(f.glob("train*.csv")))), f / "test.csv"
        )
        for f in folders
    ]


def subset(log: bd.Log, rows: np.ndarray | slice = np.s_[:], keep: Callable[[str], bool] = bool) -> bd.Log:
    return bd.Log(log.name, log.time[rows], {name: v[rows] for name, v in log.channels.items() if keep(name)})
