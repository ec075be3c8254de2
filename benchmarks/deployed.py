"""A decoder and a CNN in the forms in which people deploy them. They have random weights, and are built on first use.

The quantised forms come from onnxruntime's own quantisers.
"""

from __future__ import annotations

import functools
import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks.published import Inputs, Published

LAYERS, WIDTH, HIDDEN, VOCABULARY = 12, 576, 1536, 8192
HEADS, KV_HEADS, HEAD_SIZE = 9, 3, 64
PAST, POSITIONS = 128, 2048
MICROSOFT = "com.microsoft"

MOBILENET_STAGES = (  # expansion, channels, blocks and stride
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


class Builder:
    """Collects the nodes and weights of a graph."""

    def __init__(self, dtype: type[np.floating[Any]] = np.float32) -> None:
        self.dtype, self.random = np.dtype(dtype), np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def stored(self, value: Any) -> str:
        self.weights.append(numpy_helper.from_array(np.asarray(value, self.dtype), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def normal(self, *shape: int, deviation: float) -> str:
        return self.stored(self.random.standard_normal(shape, np.float32) * deviation)

    def node(self, op_type: str, *inputs: str, outputs: list[str] | None = None, **attributes: Any) -> str:
        """Adds a node, and returns the name of its first output."""
        name = f"{op_type}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, outputs or [f"{name}_out"], name, **attributes))
        return self.nodes[-1].output[0]

    def declared(self, name: str, *shape: int | str, dtype: Any = None) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype)), shape
        )

    def save(self, path: Path, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]) -> None:
        graph = helper.make_graph(self.nodes, "main", inputs, outputs, self.weights)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
        path.write_bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())


def _caches(prefix: str, layer: int) -> list[str]:
    return [f"{prefix}.{layer}.key", f"{prefix}.{layer}.value"]


def _build_decoder(dtype: type[np.floating[Any]], path: Path) -> None:
    """Llama's layers, with GroupQueryAttention, rotary positions and a cache."""
    b = Builder(dtype)

    def linear(x: str, depth: int, width: int, **named: Any) -> str:
        return b.node("MatMul", x, b.normal(depth, width, deviation=depth**-0.5), **named)

    def norm(x: str) -> str:
        return b.node("SimplifiedLayerNormalization", x, b.stored(b.random.uniform(0.5, 1, WIDTH)), epsilon=1e-5)

    angles = np.outer(np.arange(POSITIONS), 1e4 ** -np.linspace(0, 1, HEAD_SIZE // 2, endpoint=False))
    cos, sin = b.stored(np.cos(angles)), b.stored(np.sin(angles))
    x = b.node("Gather", b.normal(VOCABULARY, WIDTH, deviation=1), "input_ids")
    for layer in range(LAYERS):
        normed = norm(x)
        attended = b.node(
            "GroupQueryAttention",
            *[linear(normed, WIDTH, heads * HEAD_SIZE) for heads in (HEADS, KV_HEADS, KV_HEADS)],
            *_caches("past", layer),
            *("seqlens_k", "total_length", cos, sin),
            outputs=[f"attended.{layer}", *_caches("present", layer)],
            domain=MICROSOFT,
            num_heads=HEADS,
            kv_num_heads=KV_HEADS,
            do_rotary=1,
        )
        x = b.node("Add", x, linear(attended, WIDTH, WIDTH))
        normed = norm(x)
        gate = linear(normed, WIDTH, HIDDEN)
        hidden = b.node("Mul", b.node("Mul", gate, b.node("Sigmoid", gate)), linear(normed, WIDTH, HIDDEN))
        x = b.node("Add", x, linear(hidden, HIDDEN, WIDTH))
    linear(norm(x), WIDTH, VOCABULARY, outputs=["logits"])

    def caches(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
        names = [name for layer in range(LAYERS) for name in _caches(prefix, layer)]
        return [b.declared(name, 1, KV_HEADS, length, HEAD_SIZE) for name in names]

    inputs = [
        b.declared("input_ids", 1, "new", dtype=np.int64),
        b.declared("seqlens_k", 1, dtype=np.int32),
        b.declared("total_length", dtype=np.int32),
    ]
    outputs = [b.declared("logits", 1, "new", VOCABULARY)]
    b.save(path, inputs + caches("past", "past"), outputs + caches("present", "total"))


def _next_token(dtype: type[np.floating[Any]], random: np.random.Generator) -> Inputs:
    names = [name for layer in range(LAYERS) for name in _caches("past", layer)]
    return {
        "input_ids": random.integers(0, VOCABULARY, (1, 1)),
        "seqlens_k": np.array([PAST], np.int32),
        "total_length": np.array(PAST + 1, np.int32),
        **{name: random.normal(size=(1, KV_HEADS, PAST, HEAD_SIZE)).astype(dtype) for name in names},
    }


def _build_mobilenet(path: Path) -> None:
    """MobileNetV2 as PyTorch exports it, with batch normalisation folded into the convolutions."""
    b = Builder()
    low, high = b.stored(0), b.stored(6)

    def conv(x: str, source: int, target: int, size: int = 1, stride: int = 1, group: int = 1) -> str:
        shape = (target, source // group, size, size)
        weights, bias = b.normal(*shape, deviation=math.prod(shape[1:]) ** -0.5), b.normal(target, deviation=0.1)
        geometry = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        return b.node("Conv", x, weights, bias, group=group, **geometry)

    def relu6(x: str) -> str:
        return b.node("Clip", x, low, high)

    x, channels = relu6(conv("image", 3, 32, 3, 2)), 32
    for expansion, target, blocks, stride in MOBILENET_STAGES:
        for block in range(blocks):
            wide = channels * expansion
            y = x if expansion == 1 else relu6(conv(x, channels, wide))
            y = conv(relu6(conv(y, wide, wide, 3, 1 if block else stride, wide)), wide, target)
            x, channels = b.node("Add", x, y) if block else y, target
    x = b.node("Flatten", b.node("GlobalAveragePool", relu6(conv(x, channels, 1280))))
    weights, bias = b.normal(1000, 1280, deviation=1280**-0.5), b.normal(1000, deviation=0.1)
    b.node("Gemm", x, weights, bias, transB=1, outputs=["logits"])
    b.save(path, [b.declared("image", 1, 3, 224, 224)], [b.declared("logits", 1, 1000)])


def _image(random: np.random.Generator) -> Inputs:
    return {"image": random.normal(size=(1, 3, 224, 224)).astype(np.float32)}


def _quantise_dynamically(path: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic

    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}  # onnx cannot infer types past onnxruntime's own ops
    quantize_dynamic(DECODER.path, path, op_types_to_quantize=["MatMul"], extra_options=options)


def _quantise_to_four_bits(path: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantiser = MatMulNBitsQuantizer(onnx.load(DECODER.path), block_size=32, is_symmetric=True)
    quantiser.process()
    path.write_bytes(quantiser.model.model.SerializeToString())


def _quantise_statically(path: Path) -> None:
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

    images = (_image(np.random.default_rng(seed)) for seed in range(4))

    class Images(CalibrationDataReader):
        def get_next(self) -> Inputs | None:
            return next(images, None)

    quantize_static(MOBILENET.path, path, Images(), per_channel=True, activation_type=QuantType.QUInt8)


def _float_decoder(dtype: type[np.floating[Any]]) -> Published:
    name, build, inputs = (
        dtype.__name__,
        functools.partial(_build_decoder, dtype),
        functools.partial(_next_token, dtype),
    )
    return Published(f"Decoder, {name}", f"decoder-{name}.onnx", build, inputs)


DECODER, DECODER_FLOAT16 = _float_decoder(np.float32), _float_decoder(np.float16)
DECODER_INT8 = Published("Decoder, dynamic int8", "decoder-int8.onnx", _quantise_dynamically, DECODER.make_inputs)
DECODER_4_BITS = Published("Decoder, 4 bits", "decoder-4-bits.onnx", _quantise_to_four_bits, DECODER.make_inputs)
MOBILENET = Published("MobileNetV2", "mobilenet-v2.onnx", _build_mobilenet, _image)
MOBILENET_QDQ = Published("MobileNetV2, static QDQ", "mobilenet-v2-qdq.onnx", _quantise_statically, _image)
