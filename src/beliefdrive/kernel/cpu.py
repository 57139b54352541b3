"""The fused engine: the whole function as one vectorised LLVM loop, with one sample in each lane."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from beliefdrive.kernel import cpu_module
from beliefdrive.kernel.binary import Library
from beliefdrive.kernel.buffers import LINE, Recycler, thread_scratch
from beliefdrive.kernel.fused import FusedKernel
from beliefdrive.kernel.pool import available_cores, run_together
from beliefdrive.kernel.signature import Arguments
from beliefdrive.kernel.target import Target

_SETUP = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)
_RUN = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 6, ctypes.c_int32, ctypes.c_int64)


class CpuKernel(FusedKernel):
    """Several threads may call it at once."""

    def __init__(
        self,
        function: Callable[[Any, Any], Any],
        shared: Any,
        samples: Any,
        target: Target,
        threads: int | None,
    ) -> None:
        super().__init__(function, shared, samples, target, cpu_module.emit)
        self._threads, self._outputs = threads, Recycler()
        self._library = Library(self.binary.code, self.target)
        self._setup = _SETUP(self._library.address("setup"))
        self._run = _RUN(self._library.address("run"))

    def __call__(self, shared: Any, samples: Any) -> Any:
        return self.run(self.check(shared, samples))

    def run(self, arguments: Arguments) -> Any:
        """On arguments that have been checked."""
        words, tables, arrays, count = arguments
        # An odd number of cache lines a row spreads a block's outputs over all cache sets.
        stride = (-(-count // LINE) | 1) * LINE
        size = self.output_words * stride
        memory, output = self._outputs.take(size + self.binary.uniform_words)
        job = _Job(self, words, tables + arrays, memory, output, count, stride)
        self._setup(*job.common)
        run_together(job.work, min(self._threads or available_cores(), -(-count // self.target.width)))
        return self.results(memory[:size].reshape(-1, stride)[:, :count])


class _Job:
    """One call's memory. A worker holds it, so it outlives a caller who is interrupted."""

    def __init__(
        self,
        kernel: CpuKernel,
        words: np.ndarray,
        sources: list[np.ndarray],
        memory: np.ndarray,
        output: int,
        count: int,
        stride: int,
    ) -> None:
        """`memory`, at the address `output`, takes the output and then what is computed once a call."""
        directory = np.array([(source.ctypes.data, source.size) for source in sources], np.uint64)
        self._kernel, self._alive = kernel, (words, sources, memory, directory)
        self.common = words.ctypes.data, directory.ctypes.data, output + 4 * kernel.output_words * stride
        self._rest = output, ctypes.byref(ctypes.c_int32(0)), count, stride

    def work(self) -> None:
        scratch = thread_scratch(self._kernel.binary.scratch_words)
        self._kernel._run(*self.common, scratch, *self._rest)  # ctypes releases the GIL
