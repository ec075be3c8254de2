"""Control flow, described by how values enter and leave the bodies; and sequences and optionals."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import replace

from explorer.dims import SymbolTable
from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.onnx.tensors import read_type
from explorer.formats.op_schema import Entries, OpSchema
from explorer.graph import Branch, Carried, Gathered, Last, Loop, OperandError, Ranks, Signature, Sliced
from explorer.graph.builder import GraphDraft
from explorer.graph.dtypes import FLOAT32
from explorer.graph.types import static_shape
from explorer.ops.containers import optionals, sequences
from explorer.ops.op import Op


def _check_body(node: OnnxNode, name: str, inputs: int, outputs: int) -> None:
    body = node[name]
    if not all(info.name for info in body.output):
        raise OperandError(f"an output of its {name} has no name")
    weights = {tensor.name for tensor in body.initializer}
    surplus = [info for info in body.input[inputs:] if info.name not in weights]
    if len(body.input) < inputs or surplus or len(body.output) != outputs:
        raise OperandError(
            f"its {name} has {len(body.input)} inputs and {len(body.output)} outputs, "
            f"but the node needs {inputs} and {outputs}"
        )


def _if(node: OnnxNode) -> Branch:
    for name in ("then_branch", "else_branch"):
        _check_body(node, name, 0, len(node.outputs))
    return Branch()


def _loop(node: OnnxNode) -> Loop:
    carried = max(len(node.inputs) - 2, 0)
    _check_body(node, "body", carried + 2, max(len(node.outputs), carried) + 1)
    condition = 1 if node.has_input(1) else None
    return Loop(
        inputs=(Carried(condition, 1, 0), *(Carried(at + 2, at + 2, at + 1) for at in range(carried))),
        outputs=tuple(Last(at + 1) if at < carried else Gathered(at + 1) for at in range(len(node.outputs))),
        trip_count=0 if node.has_input(0) else None,
        condition=condition,
        counter=0,
        again=None if condition is None else 0,  # without a condition input, the body's is ignored
    )


def _scan(node: OnnxNode) -> Loop:
    batched = node.version == 8
    first = int(batched)  # opset 8 starts with the sequence lengths
    scanned = node["num_scan_inputs"]
    carried = len(node.inputs) - first - scanned
    gathered = len(node.outputs) - carried
    if scanned < 1 or carried < 0 or gathered < 0:
        raise OperandError(f"num_scan_inputs is {scanned}, which does not fit its inputs and outputs")
    _check_body(node, "body", carried + scanned, len(node.outputs))

    def each(name: str, count: int) -> list[int]:
        values = node.get(name) or [0] * count
        if len(values) != count:
            raise OperandError(f"its attribute '{name}' has {len(values)} entries where {count} are needed")
        return values

    reads = zip(
        each("scan_input_axes", scanned),
        each("directions" if batched else "scan_input_directions", scanned),
        strict=True,
    )
    writes = zip(each("scan_output_axes", gathered), each("scan_output_directions", gathered), strict=True)
    return Loop(
        inputs=(
            *(Carried(first + at, at, at) for at in range(carried)),
            *(Sliced(first + at, at, axis, bool(reverse)) for at, (axis, reverse) in enumerate(reads, carried)),
        ),
        outputs=(
            *map(Last, range(carried)),
            *(Gathered(at, axis, bool(reverse)) for at, (axis, reverse) in enumerate(writes, carried)),
        ),
        batched=batched,
        lengths=0 if batched and node.has_input(0) else None,
    )


def _sequence_map(node: OnnxNode) -> Loop:
    _check_body(node, "body", len(node.inputs), len(node.outputs))
    return Loop(
        inputs=tuple(Sliced(at, at, axis=None) for at in range(len(node.inputs))),
        outputs=tuple(Gathered(at, axis=None) for at in range(len(node.outputs))),
    )


def with_body_ranks(signature: Signature, scan: Loop, body: GraphDraft) -> Signature:
    """Adds the ranks that a Scan's body declares for its inputs, which onnxruntime checks when it loads the model."""
    operands = list(signature.inputs)
    for port in scan.inputs:
        assert port.outer is not None
        if (shape := body.declared[body.inputs[port.inner]].shape) is not None:
            rank = len(shape) + scan.batched + isinstance(port, Sliced)
            operands[port.outer] = replace(operands[port.outer], ranks=Ranks(rank, rank, at_run=Ranks(0, math.inf)))
    return replace(signature, inputs=tuple(operands))


def _optional(node: OnnxNode) -> Op:
    if node.has_input(0):
        return optionals.WrapOptional()
    content = read_type(node["type"], SymbolTable(()))
    # Named sizes in this type are not symbols of the model.
    return optionals.EmptyOptional(dataclasses.replace(content, shape=static_shape(content.shape)))


TABLE: Entries = {
    "ConcatFromSequence": lambda node: sequences.ConcatFromSequence(node["axis"], bool(node["new_axis"])),
    "If": _if,
    "Loop": _loop,
    "Optional": _optional,
    "OptionalGetElement": optionals.UnwrapOptional(),
    "OptionalHasElement": optionals.HasElement(),
    "Scan": _scan,
    "SequenceAt": sequences.SequenceAt(),
    "SequenceConstruct": sequences.SequenceConstruct(),
    "SequenceEmpty": lambda node: sequences.SequenceConstruct(node.optional_dtype("dtype") or FLOAT32),
    "SequenceErase": sequences.SequenceErase(),
    "SequenceInsert": sequences.SequenceInsert(),
    "SequenceLength": sequences.SequenceLength(),
    "SequenceMap": _sequence_map,
    "SplitToSequence": OpSchema(
        "split:(0-1)", lambda node: sequences.SplitToSequence(node["axis"], bool(node["keepdims"]))
    ),
}
