"""The two entry points of a CPU kernel, around the emitter's code.

setup(shared, sources, uniform)
    runs once a call.
run(shared, sources, uniform, scratch, output, next, count, stride)
    runs on each thread. It claims blocks of `width` samples from the counter `next` until none
    is left, and writes word k of sample n to output[k · stride + n].
"""

from collections.abc import Iterator
from contextlib import contextmanager

from beliefdrive.kernel.emitter import Carried, Emitter, Module
from beliefdrive.kernel.graph import Node
from beliefdrive.kernel.schedule import Schedule
from beliefdrive.kernel.stages import stages_of
from beliefdrive.kernel.target import Target
from beliefdrive.kernel.writer import Writer

_COMMON = "ptr noalias %shared, ptr noalias %sources, ptr noalias %uniform"
_RUN = f"{_COMMON}, ptr noalias %scratch, ptr noalias %output, ptr %next, i32 %count, i64 %stride"
_FLUSH_DENORMALS = 0x8040  # MXCSR's FTZ and DAZ bits
_STAGE = 2400
"""Nodes in a stage of a long loop. Their instructions fit in the cache of decoded ones."""
_RUN_OF_STEPS = 10
"""A stage runs so many steps at a time. What it hands on stays in the second-level cache."""


def emit(output: Node, target: Target) -> Module:
    out = Writer(target)
    emitter = _CpuEmitter(out, Schedule(output))
    with _function(out, "setup", _COMMON):
        emitter.once_a_call()
    with _function(out, "run", _RUN), _claimed_blocks(out) as first:
        emitter.once_a_sample(_sample_indices(out, first))
        with out.loop(len(output.args)) as word:
            address = out.offset(out.row("%output", word.counter, "%stride"), first)
            value = out.load(emitter.address(output, word.counter), "i32", target.width)
            out.store(value, address, "i32", target.width)
    return Module(out.text(), emitter.words["%uniform"], emitter.words["%scratch"])


class _CpuEmitter(Emitter):
    def _all_steps(self, node: Node, first: Carried) -> Carried:
        out, length, stages = self.out, node.detail.length, stages_of(node, self.schedule, _STAGE)
        if len(stages) == 1:
            return super()._all_steps(node, first)
        sent, lanes = [value for stage in stages for value in stage.sent], out.target.width
        self._allocate(node, len(sent) * min(length, _RUN_OF_STEPS))
        with self._carrying(-(-length // _RUN_OF_STEPS), first) as (run, carried):
            start = out.let(f"mul nuw nsw i32 {run}, {_RUN_OF_STEPS}")
            count = out.intrinsic(
                "umin", "i32", 1, out.let(f"sub i32 {length}, {start}"), f"i32 {_RUN_OF_STEPS}"
            )
            for stage in stages:
                with self._carrying(count, {carry: carried[carry] for carry in stage.variables()}) as (
                    step,
                    own,
                ):
                    row = out.offset(self.address(node, 0), step, len(sent) * lanes)
                    mail = {value: out.offset(row, index, lanes) for index, value in enumerate(sent)}
                    self._step(node, stage, out.let(f"add nuw nsw i32 {start}, {step}"), own, mail)
                carried.update(own)
        return carried


@contextmanager
def _function(out: Writer, name: str, parameters: str) -> Iterator[None]:
    bits = 32 * out.target.width
    # Unless asked, LLVM may leave the stack unaligned, and spilled vectors then straddle cache lines.
    attributes = f'nounwind alignstack(64) "min-legal-vector-width"="{bits}"'
    out.define(f"void @{name}({parameters}) {attributes}")
    with _denormals_flushed(out):
        yield
    out.do("ret void\n}")


@contextmanager
def _denormals_flushed(out: Writer) -> Iterator[None]:
    """As XLA does. A decaying state would otherwise slow some x86 processors a hundredfold."""
    if not out.target.is_x86:
        yield
        return
    saved, changed = out.let("alloca i32"), out.let("alloca i32")
    out.do(f"call void @llvm.x86.sse.stmxcsr(ptr {saved})")
    out.store(out.let(f"or i32 {out.load(saved, 'i32', 1)}, {_FLUSH_DENORMALS}"), changed, "i32", 1)
    out.do(f"call void @llvm.x86.sse.ldmxcsr(ptr {changed})")
    yield
    out.do(f"call void @llvm.x86.sse.ldmxcsr(ptr {saved})")


@contextmanager
def _claimed_blocks(out: Writer) -> Iterator[str]:
    """Repeat the body with the first sample of each block that this thread wins."""
    claim, body, done = out.name(), out.name(), out.name()
    out.do(f"br label {claim}")
    out.begin(claim)
    first = out.let(f"atomicrmw add ptr %next, i32 {out.target.width} monotonic")
    out.do(f"br i1 {out.let(f'icmp ult i32 {first}, %count')}, label {body}, label {done}")
    out.begin(body)
    yield first
    out.do(f"br label {claim}")
    out.begin(done)


def _sample_indices(out: Writer, first: str) -> str:
    """Lanes past the end repeat the last sample, so that they read nothing outside the inputs."""
    lanes = out.target.width
    if lanes == 1:
        return first
    indices = out.let(f"add {out.integers(range(lanes))}, {out.splat(first, 'i32', lanes)}")
    last = out.splat(out.let("sub i32 %count, 1"), "i32", lanes)
    return out.intrinsic("umin", "i32", lanes, indices, f"{out.type('i32', lanes)} {last}")
