"""From the scheduled graph to the body of an LLVM function, at any vector width.

The body expects these pointers: %shared (the packed leaves), %sources (an address and a length for each
source), %uniform (what is computed once a call) and %scratch (this thread's buffers).
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from beliefdrive.kernel import reads
from beliefdrive.kernel.graph import Node
from beliefdrive.kernel.instructions import arithmetic
from beliefdrive.kernel.memory import Loop
from beliefdrive.kernel.schedule import Schedule, operands, with_reads_together
from beliefdrive.kernel.stages import Stage, whole
from beliefdrive.kernel.writer import Writer

# From this many words on, a loop over a list of positions compiles faster than one copy a word.
MIN_LOOPED_COPY = 32
# From this many reads of one kind on, they share a loop. A long body runs no faster than it is fetched.
MIN_LOOPED_READS = 3

# Made where they are used, or by the node that owns them.
_IMPLICIT = frozenset({"const", "load", "shared", "sample", "counter", "carry", "last", "stack", "channel"})

Carried = dict[Node, str]
"""The value of each of a loop's variables."""


class Module(NamedTuple):
    text: str
    uniform_words: int
    scratch_words: int
    stages: int = 1
    """How many threads share a sample."""


class Emitter:
    def __init__(self, out: Writer, schedule: Schedule) -> None:
        self.out = out
        self.schedule = schedule
        self.words = {"%uniform": 0, "%scratch": 0}
        self._region = "%uniform"
        self._values: dict[Node, str] = {}
        self._places: dict[Node, tuple[str, int]] = {}

    def once_a_call(self) -> None:
        """Compute what depends on `shared` alone, and leave in %uniform what the samples need of it."""
        self._emit(self.schedule.scopes[0], {})
        for node in self.schedule.scopes[0]:
            if node in self._values and any(user.scope for user in self.schedule.users[node]):
                self._allocate(node, 1)
                self.out.store(self._values[node], self.address(node, 0), node.kind, 1)
        self._values.clear()

    def once_a_sample(self, sample: str) -> None:
        """Compute the output for the samples whose indices are in the lanes of `sample`."""
        self._values.update({node: sample for node in self.schedule.scopes[1] if node.op == "sample"})
        self._region = "%scratch"
        self._emit(self.schedule.scopes[1], {})

    def address(self, buffer: Node, index: str | int) -> str:
        region, start = self._place(buffer)
        if isinstance(index, int):
            return self.out.offset(region, start + index * self._lanes(buffer))
        return self.out.offset(self.out.offset(region, start), index, self._lanes(buffer))

    def _place(self, buffer: Node) -> tuple[str, int]:
        return ("%shared", 0) if buffer.op == "shared" else self._places[buffer]

    def _lanes(self, node: Node) -> int:
        return self.out.target.width if node.varying else 1

    def _allocate(self, node: Node, size: int) -> None:
        region, lanes = self._region, self._lanes(node)
        start = -(-self.words[region] // lanes) * lanes
        self._places[node] = region, start
        self.words[region] = start + size * lanes

    def _use(self, node: Node, lanes: int) -> str:
        """The value of `node` in this many lanes.

        What lies in memory is loaded at each use. That costs no instruction on x86, and holds no register.
        """
        if node.op == "const":
            return self.out.literal(node.detail, node.kind, lanes)
        if node in self._values:
            value = self._values[node]
        else:
            buffer, index = (node, 0) if node in self._places else (node.args[0], node.detail)
            value = self._load(buffer, index, node.kind)
        return value if node.varying else self.out.splat(value, node.kind, lanes)

    def _load(self, buffer: Node, index: int, kind: str) -> str:
        return self.out.load(self.address(buffer, index), kind, self._lanes(buffer))

    def _emit(self, nodes: list[Node], sent: dict[Node, str]) -> None:
        special = {
            "buffer": self._buffer,
            "product": self._product,
            "loop": self._loop,
            "load_at": self._load_at,
            "length": self._length,
        }
        if self._region == "%scratch" and self.out.target.width > 1:
            nodes = with_reads_together(nodes)
        for is_read, run in itertools.groupby(nodes, lambda node: node.op == "read"):
            if is_read:
                self._reads(list(run))
                continue
            for node in run:
                if node.op in special:
                    special[node.op](node)
                elif node.op not in _IMPLICIT:
                    lanes = self._lanes(node)
                    args = [self._use(arg, lanes) for arg in node.args]
                    self._values[node] = arithmetic(self.out, node, args, lanes)
                if node in sent:
                    lanes = self._lanes(node)
                    self.out.store(self._use(node, lanes), sent[node], node.kind, lanes)

    def _buffer(self, node: Node) -> None:
        out, lanes = self.out, self._lanes(node)
        self._allocate(node, len(node.args))
        by_origin: dict[Node | str | None, list[int]] = defaultdict(list)
        for index, arg in enumerate(node.args):
            is_word = arg.op == "const" and arg.kind != "bool"
            in_buffer = arg.op == "load" and arg not in self._places  # and not handed on by a stage
            by_origin[arg.args[0] if in_buffer else "const" if is_word else None].append(index)
        for origin, indices in by_origin.items():
            if origin is None or len(indices) < MIN_LOOPED_COPY:
                for index in indices:
                    arg = node.args[index]
                    out.store(self._use(arg, lanes), self.address(node, index), arg.kind, lanes)
                continue
            args = [node.args[index] for index in indices]
            # The position of each word in its origin, or the constant word itself.
            details = [(arg if arg.op == "load" else arg.bitcast("i32")).detail for arg in args]
            with out.loop(len(indices)) as steps:
                word, word_lanes = self._listed(details, steps.counter), 1
                if isinstance(origin, Node):
                    word_lanes = self._lanes(origin)
                    word = out.load(self.address(origin, word), "i32", word_lanes)
                word = word if word_lanes == lanes else out.splat(word, "i32", lanes)
                out.store(word, self.address(node, self._listed(indices, steps.counter)), "i32", lanes)

    def _listed(self, values: list[int], index: str) -> str:
        if values == list(range(values[0], values[0] + len(values))):
            return self.out.let(f"add i32 {index}, {values[0]}")
        return self.out.load(self.out.offset(self.out.constant_words(values), index), "i32", 1)

    def _product(self, node: Node) -> None:
        """y[block, row] = Σ W[block, column, row] · x[column], with a block of y in registers."""
        out, lanes = self.out, self._lanes(node)
        (weights, vector), (blocks, columns, rows) = node.args, node.detail
        type_ = out.type("f32", lanes)
        self._allocate(node, blocks * rows)
        with out.loop(blocks) as block:
            first_row = out.let(f"mul nuw nsw i32 {block.counter}, {rows}")
            block_weights = out.offset(self.address(weights, 0), first_row, columns)
            with out.loop(columns, [(type_, "zeroinitializer")] * rows) as column:
                x = out.load(self.address(vector, column.counter), "f32", lanes)
                column_weights = out.offset(block_weights, column.counter, rows)
                for row, total in enumerate(column.values):
                    weight = out.splat(out.load(out.offset(column_weights, row), "f32", 1), "f32", lanes)
                    column.updated.append(
                        out.intrinsic("fmuladd", "f32", lanes, x, f"{type_} {weight}", f"{type_} {total}")
                    )
            results = self.address(node, first_row)
            for row, total in enumerate(column.updated):
                out.store(total, out.offset(results, row, lanes), "f32", lanes)

    def _loop(self, node: Node) -> None:
        loop: Loop = node.detail
        users = self.schedule.users[node]
        for stack in (user for user in users if user.op == "stack"):
            self._allocate(stack, loop.length * len(loop.rows[stack.detail]))
        carried = [carry for carry in loop.carried if carry in self.schedule.users]
        first = {carry: self._use(operands(carry)[0], self._lanes(node)) for carry in carried}
        last = self._all_steps(node, first)
        self._values.update({user: last[loop.carried[user.detail]] for user in users if user.op == "last"})

    def _all_steps(self, node: Node, first: Carried) -> Carried:
        """Run a loop from these values of its variables. A target may cut it into stages here."""
        with self._carrying(node.detail.length, first) as (counter, carried):
            self._step(node, whole(node, self.schedule), counter, carried, {})
        return carried

    @contextmanager
    def _carrying(self, length: int | str, first: Carried) -> Iterator[tuple[str, Carried]]:
        """A loop's counter and variables. The body updates them, and they end with their last values."""
        variables = [(self.out.type(carry.kind, self._lanes(carry)), value) for carry, value in first.items()]
        with self.out.loop(length, variables) as steps:
            carried = dict(zip(first, steps.values, strict=True))
            yield steps.counter, carried
            steps.updated = list(carried.values())

    def _step(self, node: Node, stage: Stage, counter: str, carried: Carried, mail: dict[Node, str]) -> None:
        """One step of one stage. `mail` has an address for each value that it receives or sends."""
        out, lanes, loop = self.out, self._lanes(node), node.detail
        self._values.update({**carried, loop.counter: counter})
        for value in stage.received:
            self._places[value] = mail[value], 0
        self._emit(stage.nodes, {value: mail[value] for value in stage.sent})
        for stack in stage.stacks:
            row = loop.rows[stack.detail]
            first = self.address(stack, out.let(f"mul i32 {self._use(loop.position, 1)}, {len(row)}"))
            for index, element in enumerate(row):
                out.store(self._use(element, lanes), out.offset(first, index, lanes), element.kind, lanes)
        carried.update({carry: self._use(operands(carry)[1], lanes) for carry in carried})
        for value in stage.nodes:  # a later stage computes again what all samples share
            self._values.pop(value, None)

    def _load_at(self, node: Node) -> None:
        out, lanes, (buffer, index) = self.out, self._lanes(node), node.args
        if self._lanes(index) == 1:
            self._values[node] = out.load(self.address(buffer, self._use(index, 1)), node.kind, lanes)
            return
        type_, position = out.type("i32", lanes), self._use(index, lanes)
        if buffer.varying:  # each lane has its own copy of each word
            position = out.let(f"mul {type_} {position}, {out.literal(lanes, 'i32', lanes)}")
            position = out.let(f"add {out.integers(range(lanes))}, {position}")
        value = reads.read(out, self.address(buffer, 0), position, 1, [0], lanes)[0]
        if node.kind != "f32":
            value = out.let(f"bitcast {out.type('f32', lanes)} {value} to {type_}")
        if node.kind == "bool":
            value = out.let(f"icmp ne {type_} {value}, zeroinitializer")
        self._values[node] = value

    def _length(self, node: Node) -> None:
        length = self.out.let(f"load i64, ptr {self.out.offset('%sources', 2 * node.detail + 1, 2)}")
        self._values[node] = self.out.let(f"trunc i64 {length} to i32")

    def _reads(self, nodes: list[Node]) -> None:
        alike: dict[tuple, list[Node]] = defaultdict(list)
        for node in nodes:
            used = tuple(channel.detail for channel in self._channels(node))
            alike[*node.detail, len(node.args), used, self._lanes(node)].append(node)
        for (slot, count, _, arity, used, lanes), group in alike.items():
            base = self.out.let(f"load ptr, ptr {self.out.offset('%sources', 2 * slot, 2)}")
            if arity == 1 and (lanes == 1 or len(group) < MIN_LOOPED_READS):
                for node in group:
                    values = reads.read(self.out, base, self._use(node.args[0], lanes), count, used, lanes)
                    self._values.update({channel: values[channel.detail] for channel in self._channels(node)})
                continue
            channels = [channel for node in group for channel in self._channels(node)]
            for node in group + channels:
                self._allocate(node, arity if node.op == "read" else 1)
            for node in group:
                for index, arg in enumerate(node.args):
                    self.out.store(self._use(arg, lanes), self.address(node, index), arg.kind, lanes)
            args, results = self.address(group[0], 0), self.address(channels[0], 0)
            reads.read_in_loop(self.out, base, args, arity, results, len(group), count, used)

    def _channels(self, read: Node) -> list[Node]:
        return sorted(self.schedule.users[read], key=lambda channel: channel.detail)
