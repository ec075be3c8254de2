"""The ranks of operands that OpenVINO checks as it reads a model. Those that an op's own rule checks are left out."""

from __future__ import annotations

from explorer.graph.ranks import rank_table

RANKS = rank_table(
    {
        "AdaptiveAvgPool AdaptiveMaxPool ConvolutionBackpropData GroupConvolutionBackpropData": "output_shape:1",
        "Broadcast": "target_shape:1",
        "Gather ScatterUpdate Unique": "axis:0-1!",
        "HardSigmoid Swish": "alpha:0 beta:0",
        "Interpolate": "scales_or_sizes:1 axes:1",
        "LRN MVN": "axes:1",
        "LSTMCell": "P:1",
        "NormalizeL2 Squeeze Unsqueeze ReduceL1 ReduceL2 ReduceLogicalAnd ReduceLogicalOr": "axes:0-1",
        "OneHot": "depth:0 on_value:0 off_value:0",
        "Pad": "pad_value:0",
        "Range": "start:0 stop:0 step:0",
        "ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum": "axes:0-1",
        "Reshape": "shape:0-1",
        "Roll": "shift:0-1 axes:0-1",
        "ScatterElementsUpdate": "axis:0-1",
        "Slice": "start:1 stop:1 step:1 axes:1",
        "Split": "axis:0",
        "StridedSlice": "begin:1 end:1 stride:1",
        "Tile": "repeats:1",
        "TopK": "k:0",
        "Transpose": "order:1",
        "VariadicSplit": "axis:0-1! split_lengths:1",
    }
)
