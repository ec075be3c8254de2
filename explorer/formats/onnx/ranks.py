"""The ranks of operands, which ONNX's schemas give only in prose. Those that an op's own rule checks are left out.

Where onnxruntime takes more than the specification does, such as a vector of one element for a scalar, so does this.
"""

from __future__ import annotations

from explorer.graph.ranks import rank_table

RANKS = rank_table(
    {
        "AffineGrid": "theta:3 size:1",
        "BlackmanWindow HammingWindow HannWindow": "size:0+!",
        "CenterCropPad": "shape:1",
        "Clip": "min:0-1! max:0-1!",
        "ConstantOfShape": "input:1",
        "ConvInteger": "x_zero_point:0-1! w_zero_point:0-1",
        "CumProd CumSum": "x:1+ axis:0-1!",
        "DeformConv": "B:1",
        "DFT": "dft_length:0-1! axis:0+!",
        "Dropout": "ratio:0 training_mode:0",
        "Expand": "shape:1?",
        "MaxUnpool": "output_shape:1",
        "MelWeightMatrix": "num_mel_bins:0+! dft_length:0+! sample_rate:0+! lower_edge_hertz:0+! upper_edge_hertz:0+!",
        "OneHot": "indices:1+ depth:0-1! values:1",
        "Pad": "pads:1 constant_value:0+! axes:1",
        "QLinearConv": "x_scale:0-1! x_zero_point:0-1! w_scale:0-1 w_zero_point:0-1 y_scale:0-1! y_zero_point:0-1!",
        "Range": "start:0-1! limit:0-1! delta:0-1!",
        "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean": "axes:1",
        "ReduceMin ReduceProd ReduceSum ReduceSumSquare Squeeze": "axes:1",
        "Reshape": "shape:1",
        "Resize": "sizes:1?",
        "RotaryEmbedding": "X:3-4 position_ids:2",
        "Slice": "starts:1 ends:1 axes:1 steps:1",
        "SoftmaxCrossEntropyLoss": "scores:2+ labels:1+ weights:1",
        "Split": "split:1",
        "SplitToSequence": "split:0-1",
        "STFT": "frame_step:0+! frame_length:0+!",
        "StringNormalizer TfIdfVectorizer": "X:1-2",
        "Tile": "repeats:1",
        "TopK": "K:1!",
        "TreeEnsemble": "X:2",
        "Trilu": "k:0-1!",
        "Unsqueeze": "axes:0-1",
    }
)
