"""Writes the exports and the eager runs that the default suite uses: `python -m tests.formats.torch.real.record`."""

import dataclasses
import json
import re
import warnings

import numpy as np
import onnx
import torch

from explorer.formats.torch.arguments import Arguments
from explorer.formats.torch.recording import run_eagerly
from tests.formats.torch.real.net import CHANGES, Net
from tests.formats.torch.stored import FOLDER


def without_local_folders(text):
    text = re.sub(r"[^\s\"]*/site-packages/", "/venv/site-packages/", text)
    return re.sub(r"[^\s\"]*/tests/formats/torch/real/", "/project/", text)


def export(module, x, exporter, name):
    path = FOLDER / f"{exporter}_{name}.onnx"
    is_dynamo = exporter == "dynamo"
    torch.onnx.export(module, (x,), path, input_names=["x"], dynamo=is_dynamo, external_data=False)
    proto = onnx.load(path)
    for node in proto.graph.node:
        for entry in node.metadata_props:
            entry.value = without_local_folders(entry.value)
    onnx.save(proto, path)


def export_with_doc_strings(module, x):
    path = FOLDER / "legacy_verbose.onnx"
    torch.onnx.export(module, (x,), path, input_names=["x"], dynamo=False, verbose=True)
    proto = onnx.load(path)
    for node in proto.graph.node:
        node.doc_string = without_local_folders(node.doc_string.partition("<frozen runpy>")[0])
    onnx.save(proto, path)


def record_run(module, x, name):
    run = run_eagerly(module, Arguments.of(x))
    arrays = [tensor.data.numpy(force=True) for tensor in run.tensors]
    for tensor in run.tensors:
        tensor.data, tensor.trace = None, [line for line in tensor.trace if not line.is_framework]
    np.savez_compressed(
        FOLDER / f"run_{name}.npz", *arrays, run=without_local_folders(json.dumps(dataclasses.asdict(run))).encode()
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    FOLDER.mkdir(exist_ok=True)
    x = torch.randn(2, 3, 4, generator=torch.Generator().manual_seed(1))
    for name, options in {"clean": {}, **CHANGES}.items():
        for exporter in "dynamo", "legacy":
            export(Net(**options).eval(), x, exporter, name)
    export_with_doc_strings(Net().eval(), x)
    for name in "clean", "branch":
        record_run(Net(**CHANGES.get(name, {})).eval(), x, name)
