"""Random numbers."""

from __future__ import annotations

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.openvino.layers import Layer
from explorer.ops.math.random import Choice
from explorer.ops.math.seeded import SeededUniform
from explorer.ops.op import Op


def _seeds(layer: Layer) -> tuple[int, int] | None:
    seeds = layer.integer("global_seed", 0), layer.integer("op_seed", 0)
    return seeds if any(seeds) else None


def _uniform(layer: Layer) -> Op:
    like_pytorch = layer.one_of("alignment", "tensorflow", "pytorch") == "pytorch"
    return SeededUniform(_seeds(layer), layer.dtype("output_type"), like_pytorch)


def _multinomial(layer: Layer) -> Op:
    seeds = _seeds(layer)
    seed = None if seeds is None else (seeds[0] << 32) + seeds[1]
    return Choice(seed, layer.dtype("convert_type"), layer.flag("log_probs"), layer.flag("with_replacement"))


TABLE: Entries = {
    "Multinomial-13": OpSchema("probs:F(2) num_samples:int(0-1!)", _multinomial),
    "RandomUniform-8": OpSchema("shape:int(1) minval:N(0-1!) maxval:N(0-1!)", _uniform),
}
