"""Finds the NaNs and infinities that a node creates, as opposed to those that it receives in an operand."""

from __future__ import annotations

import bisect
import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from explorer.debugger.float_tensors import NewTensors, float_tensors
from explorer.debugger.recording import Recording
from explorer.debugger.search import Search
from explorer.debugger.stores import transfers_at
from explorer.evaluator import Kernel, Machine, Position, Stops
from explorer.graph import Array, Category, Control, Node, Operation, Provider
from explorer.graph.dependence.flows import one_element, reach_of, reads_of
from explorer.graph.dependence.parts import Computation
from explorer.graph.dtypes import is_float
from explorer.graph.operation import as_results
from explorer.graph.persistent_list import ListValue
from explorer.ops.base.effects import StateOp

Test = Callable[[Array], Array]


class Kind(enum.StrEnum):
    NAN = "NaN"
    INFINITY = "infinity"

    @property
    def noun(self) -> str:
        return "a NaN" if self is Kind.NAN else "an infinity"


_TESTS: dict[Kind, Test] = {Kind.NAN: np.isnan, Kind.INFINITY: np.isinf}
_STAND_IN_SCALES = (1, 256)
"""A finite stand-in might itself cause a NaN, so each experiment is made with stand-ins of two sizes."""


class Creation(NamedTuple):
    kind: Kind
    name: str
    """The value or variable that holds it."""


class _Call(NamedTuple):
    op: Operation
    operands: Sequence[Any]
    results: Sequence[tuple[str, Any]]
    """For each output, its name and value."""
    engine_kernel: Kernel | None = None
    """The kernel that ran, if it is not the op's own."""


def created_at(recording: Recording, machine: Machine, *, infinities: bool) -> Creation | None:
    """A NaN, or else an infinity, that the machine's current node has created and not inherited from its operands."""
    node = machine.node
    if node is None or machine.failure:
        return None
    suspects = [
        (computation, output)
        for computation in _computations(node, machine)
        for output, (_, result) in enumerate(computation.results)
        if _may_be_new(computation.op, result)
    ]
    if not suspects:
        return None
    for kind in list(Kind) if infinities else [Kind.NAN]:
        for computation, output in suspects:
            if recording.context_of(machine.step).run(_is_created, node, computation, output, _TESTS[kind]):
                return Creation(kind, computation.results[output][0])
    return None


def _computations(node: Node, machine: Machine) -> list[_Call]:
    """The computations that the node has just made. Values that it only forwards are left out."""
    op = node.op
    if isinstance(op, Control) or node.gate:
        return []
    outputs = [(name, machine.read(name) if name else None) for name in node.outputs]
    if isinstance(op, StateOp):
        return [
            _Call(
                transfer.op,
                [source.data for source in transfer.sources],
                [(transfer.target.key, transfer.result)] if transfer.target else outputs,
            )
            for transfer in transfers_at(machine)
            if transfer.op
        ]
    if op.category in (Category.CONSTANT, Category.STATE):
        return []
    return [_Call(op, machine.read_all(node.inputs), outputs, machine.program.engine_kernel(node))]


def _may_be_new(op: Operation, result: Any) -> bool:
    if isinstance(result, np.ndarray):
        return (is_float(result.dtype) or result.dtype.kind == "c") and not np.isfinite(result).all()
    # Our own ops only rearrange a sequence. Looking into it after each would be quadratic in a loop's trips.
    is_computed = isinstance(result, ListValue) and op.kernel_provider is not Provider.OURS
    return is_computed and any(_may_be_new(op, tensor) for tensor in result)


def _is_created(node: Node, computation: _Call, output: int, test: Test) -> bool:
    """Whether an element of the result meets the test, and would do so even if no operand element did."""
    op, operands, results, engine_kernel = computation
    masks = [test(tensor) for tensor in float_tensors([results[output][1]])]
    if op.moved(len(operands)) or not any(mask.any() for mask in masks):
        return False
    attributes = [np.asarray(value) for value in node.attributes.values() if isinstance(value, float | np.ndarray)]
    if any(test(tensor).any() for tensor in float_tensors(attributes)):
        return False
    if not any(test(tensor).any() for tensor in float_tensors(operands)):
        return True
    if op.elementwise:
        whole = Computation.of(op, operands, results[output][1], output)
        handed = {x: test(x.data) for x in whole.operands if x and float_tensors([x.data])}
        return bool((masks[0] & ~reach_of(whole, handed)).any())
    if op.stateful:
        return False
    # An element that reads many others may have overflowed by itself, so the op is run again with finite stand-ins.
    kernel = engine_kernel or op.kernel()
    for scale in _STAND_IN_SCALES:
        again = float_tensors([_rerun(kernel, [_made_finite(operand, test, scale) for operand in operands], output)])
        if [tensor.shape for tensor in again] != [mask.shape for mask in masks]:
            return False
        masks = [mask & test(tensor) for mask, tensor in zip(masks, again, strict=True)]
        if not any(mask.any() for mask in masks):
            return False
    return True


def _made_finite(operand: Any, test: Test, scale: float) -> Any:
    """The operand with finite stand-ins for the elements that meet the test. They differ, so that no variance is 0."""
    if isinstance(operand, ListValue):
        return [_made_finite(item, test, scale) for item in operand]
    if not float_tensors([operand]) or not (mask := test(operand)).any():
        return operand
    finite = operand.copy()
    finite[mask] = np.linspace(0.25, 0.75, np.count_nonzero(mask)) * scale
    return finite


def _rerun(kernel: Kernel, operands: Sequence[Any], output: int) -> Any:
    """One result of the kernel for altered operands; None if it refuses them."""
    try:
        with np.errstate(all="ignore"):
            result = as_results(kernel(*operands))[output]
    except Exception:
        return None
    return result if isinstance(result, ListValue) else np.asarray(result)


def inherited_from(
    computation: Computation, engine_kernel: Kernel | None, flat: int, test: Test
) -> tuple[int, int] | None:
    """The operand and flat index of a non-finite element that makes this one of the result so, if there is one.

    The suspects are the non-finite elements that it depends on. The kernel is run again with ever more of them replaced
    by 1, because reading one does not prove that it is the cause.
    """
    op, operands, result = computation
    data: list[Any] = [x and x.data for x in operands]
    bad = {at: test(each) for at, each in enumerate(data) if isinstance(each, np.ndarray) and float_tensors([each])}
    if not any(mask.any() for mask in bad.values()):
        return None
    masks: list[Any] = reads_of(computation, one_element(result.shape, result.flat(flat).index)).masks
    read = {at: np.flatnonzero(mask & masks[at]) for at, mask in bad.items()}
    if op.stateful:  # a random op cannot be run again, but Dropout keeps each element in its place
        return (0, int(read[0][0])) if op.elementwise and len(read.get(0, ())) else None
    # The others come last. A kernel may spread a NaN further than its op does, by multiplying it by a weight of 0.
    suspects = [*read.items(), *((at, np.flatnonzero(mask & ~masks[at])) for at, mask in bad.items())]

    def persists(kept: int) -> bool:
        """Whether the element is still bad with only the first `kept` suspects left in."""
        cleaned = [np.array(each) if at in bad else each for at, each in enumerate(data)]
        for at, places in suspects:
            cleaned[at].flat[places[max(kept, 0) :]] = 1
            kept -= len(places)
        again = _rerun(engine_kernel or op.kernel(), cleaned, result.output)
        return isinstance(again, np.ndarray) and flat < again.size and bool(test(again.flat[flat]))

    if persists(0):
        return None
    near, total = sum(map(len, read.values())), sum(len(places) for _, places in suspects)
    culprit = bisect.bisect_left(range(1, near if near and persists(near) else total), True, key=persists)
    for at, places in suspects:
        if culprit < len(places):
            return at, int(places[culprit])
        culprit -= len(places)
    return None


@dataclass(frozen=True)
class NonFinite:
    """A NaN or an infinity, and the node at which it first appears.

    Attributes:
        kind: "NaN" or "infinity".
        name: The value or variable that holds it.
        position: The node, with its iterations and step.
        is_created: False if the node only passes on a NaN from an input or a constant.
        later_nan: If this is an infinity, the first NaN that a node creates afterwards, if any.
        given_nan: Where a NaN from an input or a constant first appears, if that is before any node creates one.
    """

    kind: Kind
    name: str
    position: Position
    is_created: bool = True
    later_nan: NonFinite | None = None
    given_nan: NonFinite | None = None

    def __str__(self) -> str:
        title = self.position.node.title if self.position.node else ""
        if not self.is_created:
            return f"{title} passes on a NaN from an input or a constant."
        others = list(filter(None, (self.given_nan, self.later_nan)))
        if self.kind is Kind.INFINITY and not others:
            return f"No NaN appears, but {title} makes an infinity in '{self.name}'."
        sentences = [f"{title} is the first to make {self.kind.noun}, in '{self.name}'."]
        for other in others:
            sentences.append(f"{'Before it' if other.position.step < self.position.step else 'Then'}, {other}")
        return " ".join(sentences)


def first_nonfinite(search: Search) -> NonFinite | None:
    """The first place where `break_on_nan()` stops. If there is none, the first node that passes on a NaN."""
    recording, new_tensors = search.recording, NewTensors()
    machine = recording.checkpoints[0].copy()
    infinity = nan = given_nan = None
    for stopped in recording.travel(machine, search.horizon, Stops(search.network.nodes)):
        if not stopped or (node := machine.node) is None:
            continue
        if created := created_at(recording, machine, infinities=infinity is None):
            if created.kind is Kind.NAN:
                nan = NonFinite(*created, machine.position)
                break
            infinity = NonFinite(*created, machine.position)
        for name in filter(None, node.outputs):
            if given_nan is None and any(np.isnan(tensor).any() for tensor in new_tensors.read(machine, name)):
                given_nan = NonFinite(Kind.NAN, name, machine.position, is_created=False)
    if infinity:
        return replace(infinity, later_nan=nan, given_nan=given_nan)
    return replace(nan, given_nan=given_nan) if nan else given_nan
