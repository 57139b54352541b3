"""Contiguous words from a different address in each lane: plain loads, then a transpose by shuffles.

A hardware gather fetches one word a lane. These loads fetch up to eight a lane in less time. The transpose
costs most, so a weighted sum of several reads is taken before it, lane by lane.
"""

from collections.abc import Callable, Collection, Sequence

from beliefdrive.kernel.writer import Writer

MAX_RUN = 8

Fetch = Callable[[int, int, int], str]
"""From a lane, a first channel and a number of channels, to the vector of those words."""


def read(out: Writer, base: str, start: str, count: int, used: Collection[int], lanes: int) -> dict[int, str]:
    """The `used` channels of the `count` words at `base[start]`, as one float vector each."""
    if lanes == 1:
        address = out.offset(base, start)
        return {channel: out.load(out.offset(address, channel), "f32", 1) for channel in used}
    starts = [out.let(f"extractelement <{lanes} x i32> {start}, i32 {lane}") for lane in range(lanes)]
    return _read_lanes(out, lambda lane, *span: _load(out, base, starts[lane], *span), lanes, count, used)


def read_in_loop(
    out: Writer, base: str, args: str, arity: int, results: str, reads: int, count: int, used: Sequence[int]
) -> None:
    """Do the reads whose `arity` arguments each lie in `args`, and store the `used` channels in `results`."""
    lanes, terms = out.target.width, arity // 2
    with out.loop(reads) as steps:
        own = out.offset(args, steps.counter, lanes * arity)

        def argument(index: int, lane: int, kind: str) -> str:
            return out.load(out.offset(own, index * lanes + lane), kind, 1)

        def fetch(lane: int, first: int, run: int) -> str:
            if not terms:
                return _load(out, base, argument(0, lane, "i32"), first, run)
            type_, total = f"<{run} x float>", ""
            for term in range(terms):
                words = _load(out, base, argument(term, lane, "i32"), first, run)
                weight = out.let(
                    f"insertelement {type_} poison, float {argument(terms + term, lane, 'f32')}, i32 0"
                )
                weight = _shuffled(out, weight, "poison", run, [0] * run)
                part = out.let(f"fmul contract {type_} {weight}, {words}")
                total = out.let(f"fadd contract {type_} {total}, {part}") if total else part
            # Without the fence LLVM would join the lanes' operands first, at a shuffle each.
            return out.let(f"call {type_} @llvm.arithmetic.fence.v{run}f32({type_} {total})")

        channels = _read_lanes(out, fetch, lanes, count, used)
        first = out.offset(results, steps.counter, lanes * len(used))
        for index, channel in enumerate(used):
            out.store(channels[channel], out.offset(first, index, lanes), "f32", lanes)


def _load(out: Writer, base: str, start: str, first: int, run: int) -> str:
    address = out.let(f"getelementptr i32, ptr {base}, i64 {out.let(f'zext i32 {start} to i64')}")
    return out.let(f"load <{run} x float>, ptr {out.offset(address, first)}, align 4")


def _shuffled(out: Writer, a: str, b: str, size: int, mask: Sequence[int]) -> str:
    return out.let(f"shufflevector <{size} x float> {a}, <{size} x float> {b}, {out.integers(mask)}")


def _read_lanes(out: Writer, fetch: Fetch, lanes: int, count: int, used: Collection[int]) -> dict[int, str]:
    channels: dict[int, str] = {}
    while missing := sorted(set(used) - set(channels)):
        longest = min(MAX_RUN, lanes, 1 << (count.bit_length() - 1))
        span = max(channel for channel in missing if channel < missing[0] + longest) - missing[0] + 1
        run = min(longest, 1 << (span - 1).bit_length())
        first = min(missing[0], count - run)  # stay inside the words that may be read
        vectors = _transposed(out, [fetch(lane, first, run) for lane in range(lanes)], run)
        channels = dict(enumerate(vectors, start=first)) | channels
    return channels


def _stages(run: int, lanes: int) -> list[tuple[list[int], list[int]]]:
    """For each halving of the channels, the masks that take the even and the odd parts of two vectors.

    The first two stages move words within groups of four, and the third moves whole groups.
    Each is one instruction on x86, with no register for its indices.
    """
    stages = []
    for stage in range(run.bit_length() - 1):
        unit, group = (1, min(4, lanes)) if stage < 2 else (4, lanes)
        even = [
            source + start + part + word
            for start in range(0, lanes, group)
            for source in (0, lanes)
            for part in range(0, group, 2 * unit)
            for word in range(unit)
        ]
        stages.append((even, [index + unit for index in even]))
    return stages


def _transposed(out: Writer, fetched: list[str], run: int) -> list[str]:
    """From `run` words for each lane to a vector for each word. LLVM drops those that go unused."""
    lanes = len(fetched)
    stages = _stages(run, lanes)

    # Follow the first channel through the shuffles, to learn which load ends in which lane.
    loads = [[(vector * lanes + word) // run for word in range(lanes)] for vector in range(run)]
    for even, _ in stages:
        loads = [[(a + b)[index] for index in even] for a, b in zip(loads[::2], loads[1::2], strict=True)]
    vectors, size = [fetched[loads[0].index(load)] for load in range(lanes)], run

    def shuffle(pairs: list[str], size: int, mask: list[int]) -> list[str]:
        return [_shuffled(out, a, b, size, mask) for a, b in zip(pairs[::2], pairs[1::2], strict=True)]

    while size < lanes:
        vectors, size = shuffle(vectors, size, list(range(2 * size))), 2 * size
    groups = [vectors]
    for masks in stages:
        groups = [shuffle(group, lanes, mask) for mask in masks for group in groups]
    return [group[0] for group in groups]
