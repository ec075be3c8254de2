"""Fourier transforms, and the making of complex numbers."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.tensorflow.tensors import TfNode
from explorer.graph import Array
from explorer.graph.dtypes import FLOAT32
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.op import Op
from explorer.ops.signal.fourier import Spectrum

CONJUGATE = Elementwise(np.conj, "The complex conjugate of each element.")

_COMPLEX64 = np.dtype("complex64")


def _spectrum(node: TfNode) -> Op:
    kind, _, axes = node.op_type.partition("FFT")
    dtype = node.dtype("Treal", FLOAT32) if kind == "IR" else node.dtype("Tcomplex", _COMPLEX64)
    return Spectrum(dtype, int(axes[:1] or 1), inverse="I" in kind, one_sided="R" in kind)


def _transforms() -> Iterator[tuple[str, OpSchema]]:
    types = "where Treal:float Tcomplex:complex"
    for axes in ("", "2D", "3D"):
        yield f"FFT{axes} IFFT{axes}", OpSchema(f"Tcomplex -> Tcomplex {types}", _spectrum)
        yield f"RFFT{axes}", OpSchema(f"Treal int32(1) -> Tcomplex {types}", _spectrum)
        yield f"IRFFT{axes}", OpSchema(f"Tcomplex int32(1) -> Treal {types}", _spectrum)


def _complex(node: TfNode) -> Op:
    dtype = node.dtype("Tout", _COMPLEX64)

    def combine(real: Array, imaginary: Array) -> Array:
        return np.stack(np.broadcast_arrays(real, imaginary), -1).view(dtype)[..., 0]

    description = "Makes complex numbers from their real and imaginary parts."
    return Elementwise(combine, description, result_dtype=dtype, written="complex", computes=complex)


TABLE: Entries = {
    **dict(_transforms()),
    "Complex": OpSchema("T T -> Tout where T:float32|float64 Tout:complex", _complex),
    "Conj": OpSchema("T -> T where T:complex", CONJUGATE),
}
