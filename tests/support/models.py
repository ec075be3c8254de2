"""Small models, written as text or as one node."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

import explorer

IR_VERSION = 10


def proto_from_text(text, opset=21, **domains):
    imports = ", ".join(f'"{name.replace("_", ".")}": {version}' for name, version in {"": opset, **domains}.items())
    return onnx.parser.parse_model(f"<ir_version: {IR_VERSION}, opset_import: [{imports}]>\n{text}")


def from_text(text, opset=21, **domains):
    """`from_text("g (float[n] x) => (y) { y = Relu(x) }")`; `com_microsoft=1` imports that domain."""
    return explorer.load(proto_from_text(text, opset, **domains))


def one_node(op_type, operands, *, opset=21, domain="", outputs=1, constants=(), symbolic=False, **attributes):
    """A model of one node, and its inputs. Operands at the `constants` positions are weights; None leaves one out.

    With `symbolic`, every size of every input is a symbol of its own.
    """
    names = ["" if operand is None else f"in{at}" for at, operand in enumerate(operands)]
    arrays = {name: np.asarray(operand) for name, operand in zip(names, operands, strict=True) if name}
    weights = {names[at] for at in constants if at < len(names) and names[at]}
    inputs = {name: array for name, array in arrays.items() if name not in weights}

    def declare(name, array):
        shape = [f"{name}_{axis}" for axis in range(array.ndim)] if symbolic else array.shape
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)

    results = [f"out{at}" for at in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op_type, names, results, name="node", domain=domain, **attributes)],
        op_type,
        [declare(name, array) for name, array in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in results],
        [numpy_helper.from_array(arrays[name], name) for name in sorted(weights)],
    )
    imports = [helper.make_opsetid(name, version) for name, version in {"": 21, domain: opset}.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=IR_VERSION), inputs
