"""Running the folds of a training stage side by side, with one progress bar and a prompt stop."""

import itertools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

from beliefdrive.progress import Progress

Result = TypeVar("Result")
Tick = Callable[[], None]
"""Called by a job after each unit of its work."""


def side_by_side(
    job: Callable[[int, Tick], Result], jobs: Sequence[int], ticks_each: int, stage: str, progress: Progress
) -> list[Result]:
    """Run `job` for each of `jobs`, on threads: one small XLA program cannot keep several cores busy."""
    counter, stopped = itertools.count(1), threading.Event()

    def tick() -> None:
        if stopped.is_set():
            raise CancelledError
        progress(stage, min(next(counter) / (len(jobs) * ticks_each), 0.99))

    progress(stage, 0.0)
    with ThreadPoolExecutor(min(len(jobs), os.cpu_count() or 1)) as pool:
        try:
            results = list(pool.map(lambda index: job(index, tick), jobs))
        finally:
            stopped.set()
    progress(stage, 1.0)
    return results
