"""Fourier transforms."""

from __future__ import annotations

from explorer.formats.onnx.nodes import Table
from explorer.ops.signal.fourier import Fourier, ShortTimeFourier

TABLES: dict[str, Table] = {
    "": {
        "DFT": lambda node: Fourier(bool(node["inverse"]), bool(node["onesided"]), node.get("axis", -2)),
        "STFT": lambda node: ShortTimeFourier(bool(node["onesided"])),
    }
}
