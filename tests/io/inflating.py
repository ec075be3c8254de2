"""Makes small sound nodes ask for huge results, to find kernels that allocate before they look at the limit."""

import dataclasses
import itertools
import json
import math
import random
import re
import tracemalloc
from pathlib import Path

import numpy as np
import onnx

import explorer
from explorer.evaluator import Machine, Memory, Program, Stops
from explorer.formats.tensorflow import schema
from explorer.inputs.preparation import prepare_inputs
from tests.formats.openvino.layer_cases import CASES
from tests.support.node_cases import node_cases

LIMIT = 2**18
SLACK = 64
"""A kernel may work in a wider dtype and hold several tensors at once."""
_LONG = 3000
_NUMBERS = (3000, 10_000_000)


def onnx_cases(folder):
    """For each, the op type, the model, its inputs, and models with a number in an attribute raised."""
    for case in node_cases():
        if len(case.proto.graph.node) == 1:
            yield case.proto.graph.node[0].op_type, case.proto, case.inputs, _raised_in_onnx(case.proto)


def tensorflow_cases(folder):
    with np.load(Path(__file__).parent.parent / "formats/tensorflow" / "recorded_ops.npz") as recorded:
        for number, (op_type, names, outputs) in enumerate(json.loads(str(recorded["index"]))):
            if outputs is not None:
                data = recorded[f"{number}/graph"].tobytes()
                yield op_type, data, {name: recorded[f"{number}/{name}"] for name in names}, _raised_in_tensorflow(data)


def openvino_cases(folder):
    for case in CASES:
        yield case.kind, case.save(folder), case.inputs, _raised_in_openvino(case, folder)


def _raised_in_onnx(original):
    for at, number in itertools.product(range(len(original.graph.node[0].attribute)), _NUMBERS):
        proto = onnx.ModelProto.FromString(original.SerializeToString())
        attribute = proto.graph.node[0].attribute[at]
        if attribute.ints or attribute.floats or attribute.type == attribute.INT:
            attribute.i = number
            attribute.ints[:], attribute.floats[:] = [number] * len(attribute.ints), [number] * len(attribute.floats)
            yield proto


def _raised_in_tensorflow(data):
    for at, node in enumerate(schema.new("Graph").FromString(data).node):
        for place, number in itertools.product(range(len(node.attr)), _NUMBERS):
            graph = schema.new("Graph").FromString(data)
            value = graph.node[at].attr[place].value
            if value.list.i:
                value.list.i[:] = [
                    each if each in (0, 1) and len(value.list.i) > 3 else number for each in value.list.i
                ]
            elif value.HasField("i") and number < 10_000:
                value.i = number
            else:
                continue
            yield graph.SerializeToString()


def _raised_in_openvino(case, folder):
    for (name, value), number in itertools.product(case.attributes.items(), _NUMBERS):
        if re.fullmatch(r"[-\d, \[\]()]+", str(value)):
            raised = number if isinstance(value, int) else [number] * len(re.findall(r"\d+", str(value)))
            yield dataclasses.replace(case, attributes={**case.attributes, name: raised}).save(folder)


def _inflated(operands, rng, tries):
    """With large numbers in one operand; then with long axes, which broadcasting or a product may multiply."""
    for at, operand in enumerate(operands):
        if operand.size <= 16 and operand.dtype.kind in "iuf" and operand.itemsize >= 4:
            for number in (*_NUMBERS, *([1e-7] if operand.dtype.kind == "f" else [])):
                everywhere, last = np.full_like(operand, number), operand.copy()
                last.flat[-1:] = number
                yield from ([*operands[:at], changed, *operands[at + 1 :]] for changed in (everywhere, last))
    sizes = sorted({size for operand in operands for size in operand.shape})
    for attempt in range(tries if sizes else 0):
        if attempt % 2:
            new = {size: rng.choice([size, 1, _LONG]) for size in sizes}
            shapes = [[new[size] for size in operand.shape] for operand in operands]
        else:
            long = [rng.randrange(operand.ndim + 1) for operand in operands]
            shapes = [
                [_LONG if axis == at else rng.choice([size, 1]) for axis, size in enumerate(operand.shape)]
                for operand, at in zip(operands, long, strict=True)
            ]
        if all(
            math.prod(filter(None, shape)) * operand.itemsize <= LIMIT
            for shape, operand in zip(shapes, operands, strict=True)
        ):
            yield list(map(np.resize, operands, shapes))


def _start(source, inputs):
    network = explorer.load(source).network
    program = Program(network, network.graph.outputs, zero_trip_types=lambda *_: [])
    return Machine(program, prepare_inputs(network, inputs), Memory())


def _is_over(machine, until):
    """Whether running on takes, or gives, or asks the system for far more than the limit."""
    tracemalloc.start()
    try:
        machine.advance(until, Stops())
        taken = max(tracemalloc.get_traced_memory()[1], *(getattr(value, "nbytes", 0) for value in machine.slots))
    finally:
        tracemalloc.stop()
    return taken > SLACK * LIMIT or isinstance(getattr(machine.failure, "__cause__", None), MemoryError)


def breaches(source, inputs, raised, tries):
    """A description of each way found to get past LIMIT."""
    machine, rng = _start(source, inputs), random.Random(0)
    for node in machine.program.main.nodes:
        slots = [slot for slot in machine.program.slots_of(node.inputs) if isinstance(machine.slots[slot], np.ndarray)]
        for operands in () if node.bodies else _inflated([machine.slots[slot] for slot in slots], rng, tries):
            trial = machine.copy()
            for slot, operand in zip(slots, operands, strict=True):
                trial.slots[slot] = operand
            if _is_over(trial, trial.step + 1):
                yield f"{node.op_type} on {[each.tolist() if each.size <= 4 else each.shape for each in operands]}"
        machine.advance(machine.step + 1, Stops())
    for changed in raised:
        machine = _start(changed, inputs)
        if _is_over(machine, 1000):
            yield f"{dict(machine.program.main.nodes[-1].attributes)}"
