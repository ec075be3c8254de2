"""Fourier transforms. A complex number is a last axis of size 2."""

from __future__ import annotations

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.openvino.layers import Layer
from explorer.ops.array.batching import MaybeBatched
from explorer.ops.op import Op
from explorer.ops.signal.frames import FramedFourier, InverseShortTimeFourier
from explorer.ops.signal.several_axes import FourierOverAxes


def _transform(inverse: bool, real: bool) -> OpSchema:
    return OpSchema("data:F axes:int(1) signal_size:int(1)?", FourierOverAxes(inverse, real))


def _inverse_stft(layer: Layer) -> Op:
    return MaybeBatched(InverseShortTimeFourier(layer.flag("center"), layer.flag("normalized")), 4)


_FRAMES = "window:F(1) frame_size:int(0) frame_step:int(0)"

TABLE: Entries = {
    "DFT-7": _transform(inverse=False, real=False),
    "IDFT-7": _transform(inverse=True, real=False),
    "IRDFT-9": _transform(inverse=True, real=True),
    "ISTFT-16": OpSchema(f"data:F(3-4) {_FRAMES} signal_length:int(0-1!)?", _inverse_stft),
    "RDFT-9": _transform(inverse=False, real=True),
    "STFT-15": OpSchema(
        f"signal:F(1-2) {_FRAMES}", lambda layer: MaybeBatched(FramedFourier(layer.flag("transpose_frames")), 2)
    ),
}
