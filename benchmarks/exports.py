"""Pretrained PyTorch models, exported to ONNX on first use and kept beside the published ones.

Exporting needs the `torch` extra. Using a file that is already there does not.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

from benchmarks.published import Inputs, Published

SMOLLM2_REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLLM2_LAYERS, SMOLLM2_CACHE_HEADS, SMOLLM2_HEAD_SIZE = 30, 3, 64
_CACHE = [f"{layer}.{part}" for layer in range(SMOLLM2_LAYERS) for part in ("key", "value")]


def smollm2_tokenizer() -> Any:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(hf_hub_download(SMOLLM2_REPOSITORY, "tokenizer.json"))


def smollm2_inputs(ids: list[int], past: int = 0) -> Inputs:
    """The inputs for some tokens, after a cache of zeros that is `past` tokens long."""
    cache = np.zeros((1, SMOLLM2_CACHE_HEADS, past, SMOLLM2_HEAD_SIZE), np.float32)
    return {
        "input_ids": np.array([ids]),
        "attention_mask": np.ones((1, past + len(ids)), np.int64),
        "position_ids": np.arange(past, past + len(ids))[None],
    } | {f"past_key_values.{name}": cache for name in _CACHE}


def _export_smollm2(path: Path) -> None:
    """With the input and output names that Optimum gives a decoder with a cache."""
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    class FlatCache(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.lm = AutoModelForCausalLM.from_pretrained(
                SMOLLM2_REPOSITORY, dtype=torch.float32, attn_implementation="eager"
            )

        def forward(self, ids: Any, mask: Any, positions: Any, *past: Any) -> Any:
            cache = DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
            result = self.lm(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
            return result.logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    example = smollm2_inputs([1, 2, 3], past=2)
    axes = {name: {0: "batch", 1: "seq"} for name in ("input_ids", "position_ids", "logits")}
    axes["attention_mask"] = {0: "batch", 1: "total"}
    axes |= {f"past_key_values.{name}": {0: "batch", 2: "past"} for name in _CACHE}
    axes |= {f"present.{name}": {0: "batch", 2: "total"} for name in _CACHE}
    torch.onnx.export(
        FlatCache().eval(),
        tuple(torch.from_numpy(array) for array in example.values()),
        path,
        input_names=list(example),
        output_names=["logits", *(f"present.{name}" for name in _CACHE)],
        dynamic_axes=axes,
        opset_version=18,
        dynamo=False,
    )


def _export_resnet18(path: Path) -> None:
    """timm's weights, in a module written here, since timm needs torchvision."""
    import torch
    from safetensors.torch import load_file
    from torch import nn

    class Block(nn.Module):
        def __init__(self, before: int, after: int) -> None:
            super().__init__()
            stride = after // before
            self.conv1, self.bn1 = nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after)
            self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after)
            projection = [nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)]
            self.downsample = nn.Sequential(*projection) if stride > 1 else nn.Identity()

        def forward(self, x: Any) -> Any:
            return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()

    model = nn.Sequential()
    model.conv1, model.bn1, model.act1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64), nn.ReLU()
    model.maxpool = nn.MaxPool2d(3, 2, 1)
    for number, (before, after) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], start=1):
        model.add_module(f"layer{number}", nn.Sequential(Block(before, after), Block(after, after)))
    model.pool, model.flatten, model.fc = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)
    model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    torch.onnx.export(
        model.eval(),
        (torch.zeros(1, 3, 224, 224),),
        path,
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=18,
        dynamo=False,
    )


def _one_token(random: np.random.Generator) -> Inputs:
    return smollm2_inputs([int(random.integers(1000, 30000))], past=32)


def _image(random: np.random.Generator) -> Inputs:
    return {"image": random.normal(size=(1, 3, 224, 224)).astype(np.float32)}


SMOLLM2 = Published("SmolLM2", "smollm2.onnx", _export_smollm2, _one_token)
RESNET18 = Published("ResNet-18", "resnet18.onnx", _export_resnet18, _image)
