"""An operator as the op table sees it. Its tensors' dtypes and scales decide which kernel it gets."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NoReturn

from explorer.formats.attributes import SourceNode
from explorer.formats.op_schema import Unsupported
from explorer.formats.tflite.records import Operator, Tensor
from explorer.graph import OperandError, Quantisation
from explorer.graph.dtypes import DType, dtype_name


@dataclass(eq=False)
class LiteNode(SourceNode):
    operator: Operator = field(kw_only=True)
    in_dynamic_range: bool = field(kw_only=True)
    """Whether the model has layers that quantise their float inputs as they run."""

    def convert(self, value: Any, kind: type[Any]) -> Any:
        """Writers of custom options do not keep to one type of number."""
        return kind(value) if kind in (bool, int, float) and isinstance(value, int | float) else value

    def check_attributes(self) -> None:
        for tensor in filter(None, (*self.operator.inputs, *self.operator.outputs)):
            if tensor.unsupported:
                raise Unsupported(tensor.unsupported)

    def operand(self, position: int) -> Tensor:
        return _present(self.operator.inputs[position], f"input {position}")

    @property
    def result(self) -> Tensor:
        return _present(self.operator.outputs[0], "output")

    def result_dtype(self, position: int) -> DType:
        return dtype_of(_present(self.operator.outputs[position], f"output {position}"))

    def holds_codes(self, position: int = 0) -> bool:
        """Whether an input is quantised. Kernels take wider integers as plain numbers, whatever scale they have."""
        tensor = self.operand(position)
        return tensor.quantisation is not None and dtype_of(tensor).itemsize <= 2

    def refuse_codes(self, position: int = 0) -> NoReturn:
        raise Unsupported(f"{self.op_type} on {dtype_name(self.operand(position).declared.dtype)} codes")


def _present(tensor: Tensor | None, role: str) -> Tensor:
    if tensor is None:
        raise OperandError(f"its {role} cannot be left out")
    return tensor


def dtype_of(tensor: Tensor) -> DType:
    if tensor.declared.dtype is None:
        raise OperandError(f"'{tensor.name}' must be a tensor")
    return tensor.declared.dtype


def per_tensor(tensor: Tensor) -> Quantisation:
    """The quantisation of an activation, which has one scale and one zero point."""
    if tensor.quantisation is None or not tensor.quantisation.is_per_tensor:
        raise OperandError(f"'{tensor.name}' must be quantised with a single scale")
    return tensor.quantisation


def per_channel(tensor: Tensor, axis: int) -> Quantisation:
    """The quantisation of weights, which may have a scale for each index of `axis`."""
    found = tensor.quantisation
    if found is None or found.zero_point.ndim or found.axis not in (None, axis % len(tensor.declared.shape or [1])):
        raise OperandError(f"'{tensor.name}' must be quantised with one scale, or with one for each output channel")
    return found


def code_dtype(quantisation: Quantisation) -> DType:
    assert quantisation.dtype is not None  # a TFLite tensor always states it
    return quantisation.dtype
