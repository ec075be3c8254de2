"""Makes the course's stored exports: `python -m tests.formats.torch.real.course_exports`."""

import io
import os
import warnings

import onnx
import torch

from explorer.course.exports import FOLDER
from tests.formats.torch.real import course_modules

NAMES = {"input_names": ["x"], "output_names": ["y"]}


def traced(module, example, axes):
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the tracer warns of the faults that the lesson is about
        torch.onnx.export(module, (example,), stream, dynamo=False, dynamic_axes=axes, **NAMES)
    return onnx.load_from_string(stream.getvalue())


def with_source_lines(module, example):
    """An export that records only the module and the line of each node, and no folder."""
    model = torch.onnx.export(module.eval(), (example,), dynamo=True, verbose=False, **NAMES).model_proto
    for node in model.graph.node:
        recorded = {entry.key: entry.value for entry in node.metadata_props}
        lines = recorded["pkg.torch.onnx.stack_trace"].splitlines()
        own_frame = "\n".join(lines[:2]).replace(os.path.dirname(course_modules.__file__) + os.sep, "")
        del node.metadata_props[:]
        node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=recorded["pkg.torch.onnx.name_scopes"])
        node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=own_frame)
    return model


def exports():
    torch.manual_seed(0)
    any_length = {"x": {0: "n"}, "y": {0: "n"}}
    return {
        "head": with_source_lines(course_modules.Head(), torch.ones(2, 2, 3)),
        "gate": traced(course_modules.Gate(), torch.tensor([1.0, -2.0, 3.0]), any_length),
        "halver": traced(course_modules.Halver(), torch.ones(3), any_length),
        "pool": traced(course_modules.Pool(), torch.ones(4, 2), {"x": {0: "seq"}}),
    }


if __name__ == "__main__":
    for name, model in exports().items():
        model.graph.name = name
        onnx.save(model, FOLDER / f"{name}.onnx")
