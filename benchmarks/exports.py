"""Pretrained PyTorch models, exported to ONNX on first use and kept beside the published ones.

Exporting needs the `torch` extra. Using a file that is already there does not.
"""

from __future__ import annotations

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

from benchmarks.published import Inputs, Published

SMOLLM2_REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
DISTILGPT2_REPOSITORY = "distilbert/distilgpt2"
T5_REPOSITORY = "google-t5/t5-small"
WHISPER_REPOSITORY = "openai/whisper-tiny"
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


def _export_decoder(repository: str, example: Inputs, path: Path) -> None:
    """With the input and output names that Optimum gives a decoder with a cache."""
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    class FlatCache(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.lm = AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32, attn_implementation="eager")

        def forward(self, ids: Any, mask: Any, positions: Any, *past: Any) -> Any:
            held = DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
            result = self.lm(ids, attention_mask=mask, position_ids=positions, past_key_values=held)
            return result.logits, *(part for layer in held.layers for part in (layer.keys, layer.values))

    cache = [name.removeprefix("past_key_values.") for name in example if name.startswith("past_key_values.")]
    axes = {name: {0: "batch", 1: "seq"} for name in ("input_ids", "position_ids", "logits")}
    axes["attention_mask"] = {0: "batch", 1: "total"}
    axes |= {f"past_key_values.{name}": {0: "batch", 2: "past"} for name in cache}
    axes |= {f"present.{name}": {0: "batch", 2: "total"} for name in cache}
    torch.onnx.export(
        FlatCache().eval(),
        tuple(torch.from_numpy(array) for array in example.values()),
        path,
        input_names=list(example),
        output_names=["logits", *(f"present.{name}" for name in cache)],
        dynamic_axes=axes,
        opset_version=18,
        dynamo=False,
    )


def _export_smollm2(path: Path) -> None:
    _export_decoder(SMOLLM2_REPOSITORY, smollm2_inputs([1, 2, 3], past=2), path)


def _export_distilgpt2(path: Path) -> None:
    _export_decoder(DISTILGPT2_REPOSITORY, _distilgpt2_inputs(np.random.default_rng(0)), path)
    _copy_companions(DISTILGPT2_REPOSITORY, path.parent)


def _copy_companions(repository: str, folder: Path, *more: str) -> None:
    for name in ("tokenizer.json", "config.json", "generation_config.json", *more):
        shutil.copyfile(hf_hub_download(repository, name), folder / name)


def _export_part(repository: str, example: Inputs, path: Path) -> None:
    """The encoder of a model, or its decoder without a cache if `example` has the encoder's output."""
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoModelForSpeechSeq2Seq

    is_speech, is_decoder = repository == WHISPER_REPOSITORY, "encoder_hidden_states" in example

    class Part(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            kind = AutoModelForSpeechSeq2Seq if is_speech else AutoModelForSeq2SeqLM
            self.whole = kind.from_pretrained(repository, dtype=torch.float32, attn_implementation="eager")

        def forward(self, *inputs: Any) -> Any:
            if not is_decoder:
                return self.whole.get_encoder()(*inputs).last_hidden_state
            ids, states, *mask = inputs
            # With no mask at all, transformers looks for packed sequences, by an op that cannot be exported.
            masks = {"attention_mask": mask[0]} if mask else {"decoder_attention_mask": torch.ones_like(ids)}
            return self.whole(decoder_input_ids=ids, encoder_outputs=(states,), use_cache=False, **masks).logits

    output = "logits" if is_decoder else "last_hidden_state"
    axes = {name: {0: "batch"} for name in (*example, output)}
    for name in axes:
        if is_decoder and name in ("input_ids", "logits"):
            axes[name][1] = "seq"
        elif not is_speech:
            axes[name][1] = "source"
    torch.onnx.export(
        Part().eval(),
        tuple(torch.from_numpy(array) for array in example.values()),
        path,
        input_names=list(example),
        output_names=[output],
        dynamic_axes=axes,
        opset_version=18,
        dynamo=False,
    )
    _copy_companions(repository, path.parent, *["preprocessor_config.json"] * is_speech)


def _part(name: str, file: str, repository: str, inputs: Callable[[np.random.Generator], Inputs]) -> Published:
    return Published(name, file, lambda path: _export_part(repository, inputs(np.random.default_rng(0)), path), inputs)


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


def _distilgpt2_inputs(random: np.random.Generator) -> Inputs:
    cache = np.zeros((1, 12, 2, 64), np.float32)
    return {
        "input_ids": random.integers(1000, 30000, (1, 3)),
        "attention_mask": np.ones((1, 5), np.int64),
        "position_ids": np.arange(2, 5)[None],
    } | {f"past_key_values.{layer}.{part}": cache for layer in range(6) for part in ("key", "value")}


def _t5_source(random: np.random.Generator) -> Inputs:
    return {"input_ids": random.integers(1000, 30000, (1, 7)), "attention_mask": np.ones((1, 7), np.int64)}


def _t5_target(random: np.random.Generator) -> Inputs:
    return {
        "input_ids": random.integers(1000, 30000, (1, 3)),
        "encoder_hidden_states": random.normal(0, 0.2, (1, 7, 512)).astype(np.float32),
        "encoder_attention_mask": np.ones((1, 7), np.int64),
    }


def _spectrogram(random: np.random.Generator) -> Inputs:
    return {"input_features": random.uniform(-1, 1, (1, 80, 3000)).astype(np.float32)}


def _whisper_target(random: np.random.Generator) -> Inputs:
    states = random.normal(size=(1, 1500, 384)).astype(np.float32)
    return {"input_ids": np.array([[50258, 50259, 50359]]), "encoder_hidden_states": states}


def _image(random: np.random.Generator) -> Inputs:
    return {"image": random.normal(size=(1, 3, 224, 224)).astype(np.float32)}


SMOLLM2 = Published("SmolLM2", "smollm2.onnx", _export_smollm2, _one_token)
RESNET18 = Published("ResNet-18", "resnet18.onnx", _export_resnet18, _image)
DISTILGPT2 = Published("distilgpt2", "distilgpt2/model.onnx", _export_distilgpt2, _distilgpt2_inputs)
T5_ENCODER = _part("T5 encoder", "t5-small/encoder_model.onnx", T5_REPOSITORY, _t5_source)
T5_DECODER = _part("T5 decoder", "t5-small/decoder_model.onnx", T5_REPOSITORY, _t5_target)
WHISPER_ENCODER = _part("Whisper encoder", "whisper-tiny/encoder_model.onnx", WHISPER_REPOSITORY, _spectrogram)
WHISPER_DECODER = _part("Whisper decoder", "whisper-tiny/decoder_model.onnx", WHISPER_REPOSITORY, _whisper_target)
