"""Scores a solver as tests/corpus/README.md describes. The truth comes from onnxruntime."""

import math
from dataclasses import dataclass, field

import numpy as np
import onnx

import explorer
from tests.support.oracle import onnxruntime_session


@dataclass
class Score:
    dynamic: int = 0
    resolved: int = 0
    false: list = field(default_factory=list)
    crashes: int = 0

    def __add__(self, other):
        return Score(
            *(getattr(self, name) + getattr(other, name) for name in ("dynamic", "resolved", "false", "crashes"))
        )


def stripped(proto):
    """Without the shapes that the file declares, other than its inputs'."""
    bare = onnx.ModelProto()
    bare.CopyFrom(proto)
    del bare.graph.value_info[:]
    for output in bare.graph.output:
        output.type.tensor_type.ClearField("shape")
    return bare


def true_types(proto, runs):
    """For each run, the dtype and shape of every top-level tensor that a node makes."""
    probe = stripped(proto)
    outputs = {output.name for output in probe.graph.output}
    made = [name for node in probe.graph.node for name in node.output if name]
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in made if name not in outputs)
    session = onnxruntime_session(probe)
    results = (zip(made, session.run(made, inputs), strict=True) for inputs in runs)
    return [{name: (data.dtype, data.shape) for name, data in run if isinstance(data, np.ndarray)} for run in results]


def our_claims(proto):
    return {name: (fact.dtype, fact.shape) for name, fact in explorer.load(proto).infer().items()}


def score(claims, proto, runs, truths):
    """`claims` maps a name to (dtype, sizes); a size is an int or prints as a Python expression."""
    result = Score()
    bindings = [_bound(proto, inputs) for inputs in runs]
    for name in truths[0]:
        dtype, shape = claims.get(name, (None, None))
        is_resolved, is_false = dtype is not None and shape is not None, False
        for truth, sizes in zip(truths, bindings, strict=True):
            true_dtype, true_shape = truth[name]
            numbers = [_number(size, sizes) for size in shape or ()]
            is_resolved &= None not in numbers
            is_false |= dtype is not None and dtype != true_dtype
            is_false |= shape is not None and len(shape) != len(true_shape)
            is_false |= any(number not in (None, size) for number, size in zip(numbers, true_shape, strict=False))
        is_dynamic = len({truth[name][1] for truth in truths}) > 1
        result += Score(int(is_dynamic), int(is_dynamic and is_resolved and not is_false), [name] * is_false)
    return result


def _bound(proto, inputs):
    sizes = {"min": min, "max": max, "Min": min, "Max": max, "floor": math.floor, "ceiling": math.ceil, "Mod": np.mod}
    sizes |= {"ceil": math.ceil, "float32": lambda number: float(np.float32(number))}
    sizes["broadcast"] = lambda a, b: b if a == 1 else a
    for info in (info for info in proto.graph.input if info.name in inputs):
        data = inputs[info.name]
        sizes |= {dim.dim_param: size for dim, size in zip(info.type.tensor_type.shape.dim, data.shape, strict=False)}
        if data.ndim == 0 and data.dtype.kind == "i":
            sizes[info.name] = int(data)
    return sizes


def _number(size, sizes):
    try:
        return eval(str(size), {"__builtins__": {}}, sizes)  # the text is a solver's, about our own corpus
    except (NameError, SyntaxError, TypeError):
        return None
