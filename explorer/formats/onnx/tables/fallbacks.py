"""Ops that are left to the fallback, and are listed only for the ranks of their operands."""

from explorer.formats.onnx.fallback import Fallback
from explorer.formats.op_schema import OpSchema
from explorer.formats.op_table import Entries

_RANKS = {
    "BlackmanWindow HammingWindow HannWindow": "size:(0+!)",
    "CenterCropPad": "shape:(1)",
    "DeformConv": "B:(1)",
    "MelWeightMatrix": """num_mel_bins:(0+!) dft_length:(0+!) sample_rate:(0+!)
        lower_edge_hertz:(0+!) upper_edge_hertz:(0+!)""",
    "SoftmaxCrossEntropyLoss": "scores:(2+) labels:(1+) weights:(1)",
    "StringNormalizer": "X:(1-2)",
}

TABLE: Entries = {op_types: OpSchema(ranks, Fallback) for op_types, ranks in _RANKS.items()}
