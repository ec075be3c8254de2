"""Fourier transforms."""

from __future__ import annotations

from explorer.formats.op_schema import Entries, OpSchema
from explorer.ops.signal.fourier import Fourier, ShortTimeFourier

TABLE: Entries = {
    "DFT": OpSchema(
        "dft_length:(0-1!) axis:(0+!)",
        lambda node: Fourier(bool(node["inverse"]), bool(node["onesided"]), node.get("axis", -2)),
    ),
    "STFT": OpSchema("frame_step:(0+!) frame_length:(0+!)", lambda node: ShortTimeFourier(bool(node["onesided"]))),
}
