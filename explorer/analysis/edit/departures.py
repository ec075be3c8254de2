"""The ONNX nodes for which onnxruntime may give other results than we do. `docs/onnx.md` describes each case.

A written model must give its source's numbers in onnxruntime, so it neither stores nor declares our results for them.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from explorer.graph import Loop, Node
from explorer.graph.dtypes import is_float
from explorer.solver import Fact
from explorer.solver.engine.forward import Departure
from explorer.solver.facts import is_symbolic

_EXACT_STEPS = 256  # multiples of 1/256 add up without rounding
_NO_END = (2**31 - 1, 2**63 - 1)


def departure(node: Node, fact_of: Callable[[str], Fact]) -> Departure | None:
    """What onnxruntime may give differently for this node, given the facts of its operands and results."""

    def operand(at: int) -> Fact:
        return fact_of(node.inputs[at]) if any(node.inputs[at : at + 1]) else Fact()

    if _sizes_differ(node, operand, fact_of):
        return Departure.SIZES
    return Departure.ELEMENTS if _elements_differ(node, operand) else None


def _sizes_differ(node: Node, operand: Callable[[int], Fact], fact_of: Callable[[str], Fact]) -> bool:
    attribute = node.attributes.get
    match node.op_type:
        case "Loop" if isinstance(node.op, Loop) and node.op.condition is None:
            return not _is_always(fact_of(node.bodies[0].outputs[0]), lambda again: again)
        case "AveragePool" | "LpPool" | "MaxPool" | "QLinearAveragePool":
            rounds_up = attribute("auto_pad") == "VALID" and bool(attribute("ceil_mode"))
            return rounds_up or (_pads_same(node) and max(attribute("dilations") or [1]) > 1)
        case "ConvTranspose":
            return _pads_same(node) and _may_skip_elements(node, operand(1))
        case "NonZero":
            return not operand(0).shape
        case "Resize":
            return attribute("keep_aspect_ratio_policy", "stretch") != "stretch" and min(attribute("axes") or [0]) < 0
        case "Slice" if any(node.inputs[4:]):
            ends = operand(2).value
            is_endless = ends is not None and any(end in _NO_END for end in ends.ravel().tolist())
            return is_endless and not _is_always(operand(4), lambda steps: steps > 0)
    return False


def _elements_differ(node: Node, operand: Callable[[int], Fact]) -> bool:
    match node.op_type:
        case "Attention" | "Col2Im" | "DFT" | "LinearRegressor" | "MaxPool" | "STFT":
            return True
        case "TreeEnsemble" | "TreeEnsembleClassifier" | "TreeEnsembleRegressor":
            return True
        case "Clip":
            return operand(0).dtype == np.float16
        case "Conv" | "ConvInteger":
            return _pads_same(node) and _may_skip_elements(node, operand(1))
        case "Gather":
            strings = operand(0)
            return strings.dtype is not None and strings.dtype.kind == "O" and len(strings.shape or ()) != 1
        case "OneHot":
            return not _is_always(operand(0), lambda indices: indices >= 0)
        case "Range" if (dtype := operand(0).dtype) is not None and is_float(dtype):
            return not all(_is_always(operand(at), lambda number: number * _EXACT_STEPS % 1 == 0) for at in (0, 2))
        case "Resize" | "Upsample" if (dtype := operand(0).dtype) is not None:
            return not is_float(dtype) and node.attributes.get("mode", "nearest") != "nearest"
    return False


def _is_always(fact: Fact, test: Callable[[np.ndarray], np.ndarray]) -> bool:
    """Whether the value is constant, and all its elements pass the test."""
    return fact.value is not None and not is_symbolic(fact.value) and bool(np.all(test(fact.value)))


def _pads_same(node: Node) -> bool:
    return node.attributes.get("auto_pad") in ("SAME_UPPER", "SAME_LOWER")


def _may_skip_elements(node: Node, weights: Fact) -> bool:
    """Whether a convolution's stride may be larger than its kernel."""
    strides = node.attributes.get("strides") or ()
    taps = weights.shape[2:] if weights.shape else [1] * len(strides)
    return any(stride > (size if isinstance(size, int) else 1) for stride, size in zip(strides, taps, strict=False))
