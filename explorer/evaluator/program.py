"""Compiles the nodes that are needed into instructions, which free each value after its last use."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from numpy import ndarray, ufunc

from explorer.errors import ModelError
from explorer.evaluator.constant_nodes import ConstantNodes
from explorer.evaluator.dead_values import control_flow_instruction, entry_check, gated
from explorer.evaluator.engine import Engine, Kernel
from explorer.evaluator.footprint import Meter, is_exempt, start_metering
from explorer.evaluator.in_place import is_worthwhile, overwriting
from explorer.evaluator.instructions import (
    ABSENT,
    EXTRA_SLOTS,
    MEMORY,
    OMITTED_INPUT,
    OMITTED_OUTPUT,
    SCALAR_OPERATORS,
    Instruction,
    Slots,
    bind,
    bind_broadcasting,
    bind_constant,
    bind_scalars,
    releaser,
    with_context,
)
from explorer.evaluator.memory import Memory
from explorer.evaluator.order import RunOrder
from explorer.graph import (
    Category,
    Control,
    GatedLoop,
    Graph,
    Invariant,
    Loop,
    Network,
    Node,
    OperandError,
    Operation,
    Origin,
    ValueType,
    Weight,
)
from explorer.graph.pruning import demanded, whole_run
from explorer.graph.traversal import reachable

ZeroTripTypes = Callable[[Node, Mapping[str, Any]], Sequence[ValueType]]
"""Gives the output types of a loop that makes no iteration, from the values that it reads and the model's inputs."""

KernelChoice = Callable[[Node, Kernel], Kernel]
"""Given a node and its default kernel, returns the kernel to run. A stateful op's kernel takes a Context first."""


class Block:
    """The instructions of one graph. A node with bodies has None in place of one, and the machine enters it."""

    def __init__(self, program: Program, graph: Graph, nodes: Sequence[Node], live_out: Iterable[str]) -> None:
        self.graph = graph
        self.nodes = nodes
        self.size = len(nodes)
        self.inputs = program.slots_of(graph.inputs)
        self.outputs = program.slots_of(graph.outputs)
        own = {name for name in graph.values if program.network.values[name].origin is not Origin.WEIGHT}
        self.own_slots = program.slots_of(own)
        last_use = dict.fromkeys(graph.inputs, 0)
        for place, node in enumerate(nodes):
            last_use.update(dict.fromkeys((*node.reads, *node.outputs), place))
        dead_before: list[list[str]] = [[] for _ in range(self.size + 2)]
        for name in own.intersection(last_use).difference(live_out):
            dead_before[last_use[name] + 1].append(name)
        dead_slots = list(map(program.slots_of, dead_before))
        self._dying = dead_slots[1:]
        self.releases = [releaser(slots, program.keep_bytes) for slots in dead_slots]
        self.code: list[Any] = [
            None if program.enters(node) else self._first_run(program, place) for place, node in enumerate(nodes)
        ]
        self.entry_checks = {
            node: entry_check(program, node) for node in nodes if program.has_gates and program.enters(node)
        }

    def dead_slots(self, program: Program, place: int) -> list[int]:
        """The slots that are not live while the node at `place` runs: past their last use, or not yet written."""
        later = [name for node in self.nodes[place:] for name in node.outputs if name]
        return [*itertools.chain.from_iterable(self._dying[:place]), *program.slots_of(later)]

    def _first_run(self, program: Program, place: int) -> Instruction:
        """An instruction that checks the node's operands once, and then replaces itself with a faster one."""

        def first_run(slots: Slots) -> None:
            if defect := program.network.defects.get(node.name):
                raise OperandError(defect)
            instruction = self._bind(program, place, slots)
            self.code[place] = gated(program, node, instruction) if program.has_gates else instruction
            instruction(slots)

        node = self.nodes[place]
        own = (
            None
            if node.name in program.network.defects
            else control_flow_instruction(program, node, self.releases[place])
        )
        return gated(program, node, own or first_run) if program.has_gates else own or first_run

    def _bind(self, program: Program, place: int, slots: Slots) -> Instruction:
        """Checks the operands that are in `slots`, and returns the instruction that suits them."""
        node, release = self.nodes[place], self.releases[place]
        op = program.operation(node)
        outputs = node.outputs if op is node.op else node.outputs[:1]
        kernel, writes = program.kernel(node, op), program.slots_of(outputs, OMITTED_OUTPUT)
        if program.is_constant(node) and is_exempt(value := kernel()):
            return bind_constant(value, writes[0], release)
        reads, meter = program.slots_of(node.inputs), Meter(program, place)
        node.signature.check([slots[slot] for slot in reads], node.inputs)
        if node.op.stateful:
            reads, kernel = [MEMORY, *reads], with_context(kernel, node.name)
        binder = bind_broadcasting if _may_outgrow_operands(program, node, slots) else bind
        instruction = binder(kernel, reads, writes, release, meter.admit)
        if isinstance(kernel, ufunc) and kernel in SCALAR_OPERATORS and _are_numbers([slots[slot] for slot in reads]):
            return bind_scalars(SCALAR_OPERATORS[kernel], reads, writes[0], release, instruction)
        if node.op.fills_container:
            instruction = meter.storing(instruction, program.slots_of(node.inputs))
        return self._reusing(program, place, slots, instruction) if program.may_overwrite else instruction

    def _reusing(self, program: Program, place: int, slots: Slots, plain: Instruction) -> Instruction:
        node = self.nodes[place]
        reads, broadcasts = program.slots_of(node.inputs), node.op.elementwise
        for slot in reads[: None if broadcasts else 1]:
            if slot in self._dying[place] and is_worthwhile(slots[slot]):
                if (
                    len(node.outputs) != 1
                    or program.engine_kernel(node)
                    or not (kernel := node.operation.overwriting())
                ):
                    break
                (write,) = program.slots_of(node.outputs, OMITTED_OUTPUT)
                return overwriting(kernel, reads, write, slot, self.releases[place], plain, broadcasts=broadcasts)
        return plain


def _are_numbers(operands: Sequence[Any]) -> bool:
    """Whether the operands are two tensors of rank 0, of NumPy's own integers or floats."""
    return len(operands) == 2 and all(
        type(each) is ndarray and not each.ndim and each.dtype.kind in "iuf" and each.dtype.isbuiltin == 1
        for each in operands
    )


def _may_outgrow_operands(program: Program, node: Node, slots: Slots) -> bool:
    """Whether broadcasting can make the result larger than every operand. That needs two non-constant arrays."""
    if len(node.inputs) < 2 or not node.op.elementwise or node.op.stateful:
        return False
    values = [program.network.values[name] for name in node.inputs if name]
    arrays = [value for value in values if isinstance(slots[value.index], ndarray)]
    return sum(value.origin is not Origin.WEIGHT or slots[value.index].size > 1 for value in arrays) > 1


class Program:
    """The instructions for what `outputs` and `targets` need, or for every node if `outputs` is None.

    The `engine` may replace the ops' own kernels. `kernels` wraps or replaces those in turn, as to time or round them.
    """

    def __init__(
        self,
        network: Network,
        outputs: Collection[str] | None,
        targets: Collection[Node] = (),
        *,
        zero_trip_types: ZeroTripTypes,
        keep_bytes: int = 0,
        engine: Engine | None = None,
        kernels: KernelChoice | None = None,
    ) -> None:
        self.network = network
        self.engine = engine
        self.constants = ConstantNodes(network)
        self.targets = targets
        self.zero_trip_types = zero_trip_types
        self._requested, self._kernels = outputs, kernels
        self.may_overwrite = outputs is not None and kernels is None
        """Whether this is a plain run, in which a result may reuse an operand's buffer, and unused ones may be skipped.

        Stepping reads operands and all results, and reuse bypasses `kernels`.
        """
        self.keep_bytes = keep_bytes
        """Values up to this size are not freed."""
        graph = network.graph
        self.outputs = wanted = graph.outputs if outputs is None else outputs
        self.has_gates = network.has_dead_values
        self._demanded: set[Node] | None = None
        if network.on_demand:
            self._demanded = whole_run(network, targets) if outputs is None else demanded(network, outputs, targets)
            nodes: Sequence[Node] = [node for node in graph.nodes if node in self._demanded]
        else:
            nodes = graph.nodes if outputs is None else needed_nodes(network, outputs, targets)
        self.main = Block(self, graph, nodes, [*wanted, *graph.inputs])  # the caller holds the inputs anyway
        self.bodies: dict[Node, list[Block]] = {}
        self._used = {*wanted}
        self._add_bodies(nodes)
        self.cached_ends: dict[Block, list[int]] = {}
        """The cache of `Stops.segment_ends` for runs without stops."""
        self.plans: dict[Node, Any] = {}
        """A cache in which stack frames keep the slots that they look up for each loop node."""
        for name in wanted:
            if network.values[name].origin is Origin.MISSING:
                raise ModelError(f"The output '{name}' is made by no node. Ask for other outputs, or mend the model.")

    def _add_bodies(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._used.update(node.reads)
            if self.enters(node):
                ports = node.op.inputs if isinstance(node.op, Loop) else ()
                self.bodies[node] = []
                for body in node.bodies:
                    invariant = [body.inputs[port.inner] for port in ports if isinstance(port, Invariant)]
                    inner = list(filter(self.runs, body.nodes)) if self.network.on_demand else body.nodes
                    self.bodies[node].append(Block(self, body, inner, [*body.outputs, *invariant]))
                    self._used.update(body.outputs)
                    self._add_bodies(inner)

    def operation(self, node: Node) -> Operation:
        """The node's op, or in a plain run that uses only its first result, a form that may skip the others."""
        has_spare_results = len(node.outputs) > 1 and self._used.isdisjoint(node.outputs[1:])
        return node.operation.first_result_only() if has_spare_results and self.may_overwrite else node.operation

    def kernel(self, node: Node, op: Operation) -> Kernel:
        """The kernel that this program calls for a node. Whatever computes a node's values again must use it too."""
        kernel = self.engine_kernel(node) or self.constants.memoised(node, op.kernel())
        return kernel if self._kernels is None else self._kernels(node, kernel)

    def engine_kernel(self, node: Node) -> Kernel | None:
        """The kernel that the engine has in place of the op's own, if any."""
        return self.engine.kernel(node) if self.engine else None

    def with_kernels(self, choose: KernelChoice) -> Program:
        """The same program with other kernels. `choose` is given each node and the kernel that this program uses."""
        own = self._kernels
        return Program(
            self.network,
            self._requested,
            self.targets,
            zero_trip_types=self.zero_trip_types,
            engine=self.engine,
            kernels=choose if own is None else lambda node, kernel: choose(node, own(node, kernel)),
        )

    @functools.cached_property
    def order(self) -> RunOrder:
        return RunOrder(self.network)

    def runs(self, node: Node) -> bool:
        """Whether the node runs. A TensorFlow graph runs only the nodes that its outputs and targets need."""
        if self._demanded is None or node in self._demanded:
            return True
        calls = [outer for outer in self.network.enclosing(node) if not isinstance(outer.op, GatedLoop)]
        return bool(calls) and calls[0] in self._demanded and node not in self.network.pruned

    def is_constant(self, node: Node) -> bool:
        """Whether the node gives the same stored tensor in every run, so that its kernel need be called only once."""
        is_stored = node.op.category is Category.CONSTANT and not node.inputs and len(node.outputs) == 1
        return is_stored and not node.op.stateful and self._kernels is None

    def enters(self, node: Node) -> bool:
        return isinstance(node.op, Control) and node.name not in self.network.defects

    def uses(self, name: str) -> bool:
        return name in self._used

    def slots_of(self, names: Iterable[str], omitted: int = OMITTED_INPUT) -> list[int]:
        values = self.network.values
        return [values[name].index if name else omitted for name in names]

    def ending_slot(self, node: Node) -> int:
        """The slot that records how a node with bodies ended, or that a node was dead."""
        return len(self.network.values) + node.index

    def load(self, inputs: Mapping[str, Any], memory: Memory) -> Slots:
        """The slots before the first node runs."""
        endings = len(self.network.nodes) if self.bodies or self.has_gates else 0
        slots = [ABSENT] * (len(self.network.values) + endings + EXTRA_SLOTS)
        slots[MEMORY], slots[OMITTED_INPUT] = memory, None
        add_constant = self.constants.store.add_constant
        for name, slot, weight in self._weights:
            if name not in inputs:
                slots[slot] = add_constant(weight.array)
        for slot, data in zip(self.slots_of(inputs), inputs.values(), strict=True):
            slots[slot] = data
        self.constants.store.open()
        start_metering(slots)
        return slots

    @functools.cached_property
    def given_slots(self) -> list[int]:
        """The slots of the weights and inputs, which are in memory whatever the run does."""
        return [*self.main.inputs, *(slot for _, slot, _ in self._weights)]

    @functools.cached_property
    def _weights(self) -> list[tuple[str, int, Weight]]:
        values = (value for name, value in self.network.values.items() if name in self._used)
        return [(value.name, value.index, value.weight) for value in values if value.weight is not None]


def needed_nodes(network: Network, outputs: Iterable[str], targets: Collection[Node]) -> list[Node]:
    starts = [*filter(None, map(network.producer, outputs)), *targets]

    def prerequisites(node: Node) -> list[Node]:
        return [*filter(None, map(network.producer, node.reads)), *map(network.node, node.after)]

    needed = set(reachable(starts, prerequisites))
    return [node for node in network.graph.nodes if node in needed]
