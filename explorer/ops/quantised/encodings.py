"""The statements with which ops describe their quantised operands and results."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.graph import Array, Encoding, Quantisation
from explorer.graph.dtypes import FLOAT32, INT32


def _linear(scale: Array, zero: Array | None, **details: Any) -> Quantisation:
    if zero is not None:
        details |= {"zero_point": zero, "dtype": zero.dtype}
    return Quantisation(scale, **details)


def linear(name: str, scale: str | None, zero: str | None, axis: int | None = None, **details: Any) -> Encoding:
    """A tensor whose scale and zero point are given as values. `details` are further fields of `Quantisation`."""
    return Encoding(name, (scale, zero), functools.partial(_linear, axis=axis, **details))


def rounded(name: str, scale: str | None, zero: str | None, axis: int | None = None, **details: Any) -> Encoding:
    """A result that the op rounds to codes."""
    return linear(name, scale, zero, axis, **details)._replace(rounds=True)


def unscaled(name: str, zero: str | None, axis: int | None = None) -> Encoding:
    """A factor of an integer product, whose scale the op does not get."""
    return linear(name, None, zero, axis)._replace(lacks_scale=True)


def triples(names: Sequence[str]) -> list[Encoding]:
    """Operands that come as codes, scale and zero point."""
    return [linear(names[at], names[at + 1], names[at + 2]) for at in range(0, len(names) - 2, 3)]


def integer_bias(name: str, scale: str, weight_scale: str, factor: float = 1.0) -> Encoding:
    """A bias that is added to integer sums, and so has their scale."""

    def build(one: Array, other: Array) -> Quantisation | None:
        return Quantisation(factor * one.reshape(()) * other, axis=-1, dtype=INT32) if one.size == 1 else None

    return Encoding(name, (scale, weight_scale), build)


def unpacked(packed: Array, bits: int, rows: int) -> Array:
    """Unpacks bytes into `[rows, codes]`. The lowest bits of a byte come first."""
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    return ((packed.reshape(rows, -1, 1) >> shifts) & (2**bits - 1)).reshape(rows, -1)


def packed_matrix(names: Sequence[str], depth: int, width: int, bits: int, block: int) -> Encoding:
    """A `[depth, width]` matrix that is stored column by column, as codes, scales, zero points and block indices."""

    def build(scales: Array, zeros: Array | None, groups: Array | None) -> Quantisation | None:
        if not scales.size:
            return None
        scales = scales.reshape(width, -1)
        if zeros is None:
            zeros = np.broadcast_to(np.uint8(2 ** (bits - 1)), scales.shape)
        elif zeros.dtype == np.uint8:
            zeros = unpacked(zeros, bits, width)[:, : scales.shape[1]]
        zeros = zeros.reshape(scales.shape)
        if groups is not None:
            scales, zeros = scales[:, groups[:depth]], zeros[:, groups[:depth]]
        return Quantisation(
            np.ascontiguousarray(scales.T),
            np.ascontiguousarray(zeros.T),
            axis=0,
            block=block if groups is None else 1,
            code_range=(0, 2**bits - 1),
            unpack=lambda packed: np.ascontiguousarray(unpacked(packed, bits, width)[:, :depth].T),
        )

    return Encoding(names[0], tuple(names[1:]), build)


def broadcast_quantisation(scale: Array, zero: Array, **details: Any) -> Quantisation:
    """The record for a scale and a zero point that broadcast to the tensor. If they vary along one axis, it says so."""
    scale, zero = np.broadcast_arrays(scale, zero)
    axes = [axis - scale.ndim for axis, size in enumerate(scale.shape) if size != 1]
    if len(axes) == 1:
        return Quantisation(scale.ravel(), zero.ravel(), axes[0], **details)
    return Quantisation(scale, zero, **details)


def between(low: Array, high: Array, levels: int, first_code: int = 0, **details: Any) -> Quantisation:
    """The quantisation with `levels` evenly spaced real numbers from `low` to `high`."""
    low, high = low.astype(np.float64), high.astype(np.float64)
    scale = (high - low) / (levels - 1)
    scale = np.where((scale == 0) & (low != 0), np.abs(low), scale)  # an empty range holds just the number `low`
    zero = first_code - np.divide(low, scale, out=np.zeros(scale.shape), where=scale != 0)
    whole = np.rint(zero)
    zero = whole.astype(np.int64) if np.allclose(zero, whole, rtol=1e-6, atol=1e-4) else zero
    code_range = first_code, first_code + levels - 1
    return broadcast_quantisation(scale.astype(FLOAT32), zero, code_range=code_range, **details)
