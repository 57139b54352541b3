"""Time and peak memory of the commands on 5 minutes, one hour and ten hours of simulated logs."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import beliefdrive as bd
from beliefdrive.tables import Table


def measure(label: str, *arguments: object) -> list[str]:
    began = time.perf_counter()
    command = [sys.executable, "-m", "beliefdrive", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed")
    return [label, f"{time.perf_counter() - began:.0f}", f"{usage.ru_maxrss / 2**20:.2f}"]


with tempfile.TemporaryDirectory() as name:
    folder, hour = Path(name), bd.collect(60)
    # Ten hours are the hour's drives ten times over: what the files hold does not change the work.
    paths = [folder / f"{copy}_{log.name}.csv" for copy in range(10) for log in hour]
    for path, log in zip(paths, hour * 10, strict=True):
        bd.write_log(log, path)
    del hour, log
    options = ("--vehicle", "rzr", "--out", folder / "m.safetensors")
    rows = [
        measure("train, 5 minutes", "train", *paths[:4], *options),
        measure(f"train, ten hours in {len(paths)} files", "train", *paths, *options),
        measure("evaluate, one hour", "evaluate", "rzr", *paths[: len(paths) // 10]),
        measure("evaluate, ten hours", "evaluate", "rzr", *paths),
    ]
print(Table("Long logs", ["job", "seconds", "peak GB"], rows))
