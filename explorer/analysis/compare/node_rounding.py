"""Tells whether a node's own error is only rounding, although it is beyond the tolerance."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

import numpy as np

from explorer.analysis.compare.lockstep import ValuePair
from explorer.analysis.differences import Difference, Tolerance, largest_finite
from explorer.debugger.float_tensors import float_tensors
from explorer.evaluator import Machine
from explorer.graph import Array, Category, Node, OperandError
from explorer.graph.dtypes import FLOAT32, is_float, machine_epsilon
from explorer.graph.operation import as_results

_ULPS = 200  # a long sum, or a difference of near numbers, loses a few bits
_HALF_ULPS = 2  # 16-bit floats are computed in float32, and are rounded only once
_FLIPPED_SHARE = 1e-3
_OPERAND_RATIO = 8  # how much larger than the median result the operands usually are
_NOISE_ULPS, _HALF_NOISE_ULPS = 16, 0.5
_TRIALS = 8
_MARGIN = 4
_SUMS = (Category.LAYER, Category.NORMALISATION, Category.REDUCTION, Category.POOL)
_ELEMENTWISE = (Category.ELEMENTWISE, Category.ACTIVATION)


def usual_rounding(data: Any) -> float:
    """The relative error that rounding usually leaves in one node's result. Anything but floats must be exact."""
    if not (tensors := float_tensors([data])):
        return 0.0
    dtype = tensors[0].dtype
    return (_ULPS if dtype.itemsize > 2 else _HALF_ULPS) * machine_epsilon(dtype)


class NodeRounding:
    """Judges the nodes of one run. `constants` are the values that do not depend on its inputs."""

    def __init__(self, tolerance: Tolerance, constants: Container[str]) -> None:
        self._tolerance, self._constants = tolerance, constants
        self._refuted: set[str] = set()
        """The values that have failed a trial with noise, so that later iterations need none."""

    def explains(self, pair: ValuePair, own: Difference, machine: Machine) -> bool:
        """Whether rounding explains the `own` error. The machine has just run the node on the other side's operands.

        Codes may be one step apart in the rare elements that lay almost halfway between two. A 16-bit float may differ
        in its last digit. Any other error must be one that rounding the operands can cause, as when terms cancel.
        """
        if own.mismatch or own.nonfinite or not self._tolerance.rtol:
            return False
        if pair.quantisation is not None:
            step = float(np.abs(pair.quantisation.scale).max())
            return own.beyond <= _FLIPPED_SHARE * own.size and own.absolute < 1.5 * step
        ours = machine.read(pair.name)
        if not (_is_float(ours) and _is_float(pair.theirs) and ours.shape == pair.theirs.shape):
            return False
        with np.errstate(all="ignore"):
            size, error = np.abs(_wide(ours)), np.abs(_wide(pair.theirs) - _wide(ours))
            allowed = self._tolerance.atol + self._tolerance.rtol * size
            if ours.itemsize == 2 and own.relative <= usual_rounding(ours):
                # The median, since a mask or an outlier says nothing about the rounding of the other elements.
                operand = min(_OPERAND_RATIO * float(np.median(size[error > 0])), largest_finite(ours))
                allowed = np.maximum(allowed, usual_rounding(ours) * np.maximum(size, operand))
            if not (beyond := error > allowed).any():
                return not own.wrong_integers or ours.itemsize == 2
            if pair.name in self._refuted:
                return False
            if np.any(error[beyond] > _MARGIN * self._noise(pair.name, beyond, machine)):
                self._refuted.add(pair.name)
        return pair.name not in self._refuted

    def _noise(self, name: str, where: Array, machine: Machine) -> Array | float:
        """How far some elements of a result move when the node's operands get errors in their last places."""
        node, is_half = machine.program.network.maker(name), machine.read(name).itemsize == 2
        assert node is not None
        if not node.is_pure or node.op.category not in (_SUMS + _ELEMENTWISE if is_half else _SUMS):
            return 0.0
        operands: list[Any] = [machine.read(each) if each else None for each in node.inputs]
        varying = [at for at, each in enumerate(node.inputs) if each not in self._constants and _is_float(operands[at])]
        wide, random = [_wide(each) if _is_float(each) else each for each in operands], np.random.default_rng(0)

        def trial() -> Array:
            moved = list(wide)
            for at in varying:
                ulps = _HALF_NOISE_ULPS if operands[at].itemsize == 2 else _NOISE_ULPS
                noise = random.uniform(-ulps, ulps, wide[at].shape) * machine_epsilon(operands[at].dtype)
                moved[at] = np.asarray(wide[at] * (1 + noise), wide[at].dtype)
            return _result(node, name, moved)[where]

        try:
            exact = _result(node, name, wide)[where]
            return np.nan_to_num(np.max([np.abs(trial() - exact) for _ in range(_TRIALS)], 0), posinf=0)
        except OperandError:  # such as a node that only onnxruntime can run
            return 0.0


def _result(node: Node, name: str, operands: list[Any]) -> Array:
    return np.asarray(as_results(node.operation.kernel()(*operands))[node.outputs.index(name)])


def _is_float(data: Any) -> bool:
    return isinstance(data, np.ndarray) and is_float(data.dtype)


def _wide(tensor: Array) -> Array:
    return tensor.astype(FLOAT32) if tensor.itemsize < 4 else tensor
