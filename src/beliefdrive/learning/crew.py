"""The threads that fit a training's folds side by side, and the way that they stop."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

from beliefdrive.kernel.pool import available_cores
from beliefdrive.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")


class Crew:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._pool = ThreadPoolExecutor(available_cores(), "beliefdrive-training")
        self._hurried, self._abandoned = threading.Event(), threading.Event()

    @property
    def hurried(self) -> bool:
        """Whether every stage should settle for what it has."""
        return self._hurried.is_set()

    def report(self, stage: str, done: float) -> None:
        if self._abandoned.is_set():
            raise CancelledError
        self._progress(stage, done)

    def map(self, job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(self._pool.map(job, items))

    def in_turns(self, jobs: Iterable[Iterator[None]]) -> None:
        """Finish the jobs a piece at a time. Five whole ones would leave one of two cores idle."""
        waiting = deque(jobs)

        def work(_: int) -> None:
            while job := _first_of(waiting):
                if next(job, "done") is None:
                    waiting.append(job)

        self.map(work, range(len(waiting)))

    def run(self, work: Callable[[], Result], salvage: bool = True) -> Result:
        """Do `work` beside the caller. Ctrl-C abandons it, or with `salvage` hurries it the first time."""
        # The crew has a thread for each core, and BLAS's own would spin on those cores after every product.
        with threadpool_limits(1, "blas"), self._pool, ThreadPoolExecutor(1) as lead:
            result = lead.submit(work)
            try:
                try:
                    return result.result()
                except KeyboardInterrupt:
                    self._hurried.set()
                    if not salvage:
                        raise
                    self._progress(
                        "Interrupted: calibrating the best model so far (Ctrl-C again drops it)", 1.0
                    )
                    return result.result()
            finally:
                self._abandoned.set()


def _first_of(waiting: deque[Item]) -> Item | None:
    """Another thread may take the last one at any moment."""
    try:
        return waiting.popleft()
    except IndexError:
        return None
