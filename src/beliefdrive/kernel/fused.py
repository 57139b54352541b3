"""What the CPU and GPU kernels share: the compiled code, each call's checks, and the output's layout."""

import gc
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from beliefdrive.errors import InputError
from beliefdrive.kernel.binary import compile_for
from beliefdrive.kernel.emitter import Module
from beliefdrive.kernel.graph import Node
from beliefdrive.kernel.signature import Arguments, Signature
from beliefdrive.kernel.table import MAX_LENGTH, check_length
from beliefdrive.kernel.target import Target
from beliefdrive.kernel.tracing import trace


class FusedKernel:
    """Its code writes a row for each word of the output, with a column for each sample."""

    def __init__(
        self,
        function: Callable[[Any, Any], Any],
        shared: Any,
        samples: Any,
        target: Target,
        emit: Callable[[Node, Target], Module],
    ) -> None:
        self.target, self.signature = target, Signature(shared, samples)
        self.signature.check(shared, samples)
        with _without_garbage_collection():
            traced = trace(function, self.signature)
            self.binary = compile_for(traced, target, emit)
        self.outputs, self._output_tree = traced.outputs, traced.tree
        ends = list(itertools.accumulate(leaf.size for leaf in traced.outputs))
        self._layout = [
            (slice(end - leaf.size, end), leaf.shape, leaf.dtype)
            for end, leaf in zip(ends, traced.outputs, strict=True)
        ]
        self.output_words = max([1, *ends])
        self._max_count = MAX_LENGTH // max(2, *(leaf.size for leaf in self.signature.samples))

    def check(self, shared: Any, samples: Any) -> Arguments:
        arguments = self.signature.check(shared, samples)
        self.check_sizes(arguments)
        return arguments

    def check_sizes(self, arguments: Arguments) -> None:
        for slot, longest in self.binary.longest_reads.items():
            check_length(arguments.tables[slot], longest)
        if (count := arguments.sample_count) > self._max_count:
            raise InputError(f"This kernel takes at most {self._max_count:,} samples, not {count:,}.")

    def results(self, rows: np.ndarray) -> Any:
        columns, count = rows.T, rows.shape[1]
        parts = ((columns[:, span].reshape(count, *shape), dtype) for span, shape, dtype in self._layout)
        return self._output_tree.unflatten(
            [part != 0 if dtype.kind == "b" else part.view(dtype) for part, dtype in parts]
        )


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Tracing makes many small objects that live on, and would spend a quarter of its time scanning them."""
    if not gc.isenabled():  # whoever switched it off will switch it on
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
