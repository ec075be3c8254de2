"""Four published models, and inputs for each. They are downloaded on first use and never committed.

Files are kept in the folder that TGX_MODELS names, by default ~/.cache/tensor-graph-explorer.
"""

from __future__ import annotations

import math
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import numpy_helper

from explorer.course import minilm
from explorer.course.hub import model_folder

Inputs = dict[str, np.ndarray[Any, Any]]


@dataclass(frozen=True)
class Published:
    name: str
    file: str
    fetch: Callable[[Path], object]
    """Writes the model to a path."""
    make_inputs: Callable[[np.random.Generator], Inputs]

    @property
    def path(self) -> Path:
        path = model_folder() / self.file
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(f".{os.getpid()}.partial")
            self.fetch(partial)
            partial.replace(path)
        return path

    @property
    def inputs(self) -> Inputs:
        return self.make_inputs(np.random.default_rng(0))

    def __str__(self) -> str:
        return self.name


def _from_hub(repository: str, file: str) -> Callable[[Path], object]:
    def fetch(path: Path) -> None:
        shutil.copyfile(hf_hub_download(repository, file), path)

    return fetch


def _fetch_silero(path: Path) -> None:
    """From the wheel alone, since the package depends on PyTorch."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder, "silero-vad"], check=True
        )
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            path.write_bytes(wheel.read("silero_vad/data/silero_vad.onnx"))


def _build_resnet(path: Path) -> None:
    """onnx ships ResNet-50 with a ConstantOfShape node for each weight. This puts random initializers there."""
    model = onnx.load(Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx")
    graph, random = model.graph, np.random.default_rng(0)
    stored = {tensor.name: tensor for tensor in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = numpy_helper.to_array(stored[node.input[0]]).tolist()
        # Variances must be positive, and the activations should neither die out nor blow up.
        is_vector = len(shape) == 1
        weight = random.uniform(0.1, 0.5, shape) if is_vector else random.normal(0, math.prod(shape[1:]) ** -0.5, shape)
        stored[node.output[0]] = numpy_helper.from_array(weight.astype(np.float32), node.output[0])
        graph.node.remove(node)
    used = {name for node in graph.node for name in node.input}
    model.graph.CopyFrom(
        onnx.helper.make_graph(
            graph.node,
            graph.name,
            [info for info in graph.input if info.name not in stored],
            graph.output,
            [tensor for name, tensor in stored.items() if name in used],
        )
    )
    model.ir_version = max(model.ir_version, 4)  # from which initializers need not be inputs
    path.write_bytes(model.SerializeToString())


def _sentence(random: np.random.Generator) -> Inputs:
    tokens = random.integers(1000, 30000, (1, 128))
    return {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}


def _phonemes(random: np.random.Generator) -> Inputs:
    scales = np.array([0, 1, 0], np.float32)  # no noise, so every runtime gives the same speech
    return {"input": random.integers(1, 100, (1, 50)), "input_lengths": np.array([50]), "scales": scales}


def _audio(random: np.random.Generator) -> Inputs:
    samples = random.normal(0, 0.1, (1, 576)).astype(np.float32)
    return {"input": samples, "state": np.zeros((2, 1, 128), np.float32), "sr": np.array(16000)}


def _image(random: np.random.Generator) -> Inputs:
    return {"gpu_0/data_0": random.normal(size=(1, 3, 224, 224)).astype(np.float32)}


MINILM = Published(
    "MiniLM", minilm.MODEL.cached_as, lambda path: shutil.copyfile(minilm.MODEL.fetch(), path), _sentence
)
RESNET = Published("ResNet-50", "resnet50.onnx", _build_resnet, _image)
PIPER = Published(
    "Piper",
    "piper.onnx",
    _from_hub("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    _phonemes,
)
SILERO = Published("Silero VAD", "silero_vad.onnx", _fetch_silero, _audio)
MODELS = (MINILM, RESNET, PIPER, SILERO)
