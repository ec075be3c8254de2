"""LiteRT's reference kernels as an oracle. Running this module records their results for the default tests."""

from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.formats.tflite.op_cases import CASES
from tests.formats.tflite.writing import one_operator


def reference(content, kernels=OpResolverType.BUILTIN_REF, **options):
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels, **options)
    interpreter.allocate_tensors()
    return interpreter


def call(interpreter, inputs):
    for details, data in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], data)
    interpreter.invoke()
    return [np.asarray(interpreter.get_tensor(details["index"])) for details in interpreter.get_output_details()]


def observed(operator):
    """The file, its inputs, and the outputs of each call. There are two calls if the operator has state."""
    content, inputs = one_operator(operator)
    # The reference kernel of this op leaves out the last channel of each window, unlike the one that devices run.
    is_faulty = operator.op_type == "LOCAL_RESPONSE_NORMALIZATION"
    interpreter = (
        reference(content, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES) if is_faulty else reference(content)
    )
    has_state = any(each and each.fields.get("IsVariable") for each in operator.inputs)
    return content, inputs, [call(interpreter, inputs) for _ in range(1 + has_state)]


def record():
    arrays = {}
    for seed, (name, build) in enumerate(CASES.items()):
        content, inputs, calls = observed(build(seed))
        arrays[f"{name}/model"] = np.frombuffer(content, np.uint8)
        for part, tensors in (("in", inputs), *((f"call{at}", outputs) for at, outputs in enumerate(calls))):
            arrays |= {f"{name}/{part}/{at}": tensor for at, tensor in enumerate(tensors)}
    np.savez_compressed(Path(__file__).parent.with_name("recorded_ops.npz"), **arrays)


if __name__ == "__main__":
    record()
