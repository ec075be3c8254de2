"""One ONNX node as the tables see it: attributes decoded, and checked against its schema."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import onnx
from onnx import AttributeProto, defs, helper

from explorer.formats.onnx.ranks import RANKS
from explorer.formats.onnx.tensors import Weights, dtype_of
from explorer.graph import Container, Control, Operand, OperandError, Signature, Weight
from explorer.graph.dtypes import DType
from explorer.io.protobuf import text
from explorer.ops.base.op import Op

_Option = defs.OpSchema.FormalParameterOption


@dataclass(slots=True)
class OnnxNode:
    """`node["axis"]` is an attribute or its default; `node.get("axes")` is None if there is neither."""

    proto: onnx.NodeProto
    """With references to a function's attributes resolved."""
    op_type: str
    domain: str
    opset: int
    schema: defs.OpSchema | None
    attributes: Mapping[str, Any]
    inputs: list[str]
    outputs: list[str]

    @property
    def version(self) -> int:
        """The opset in which this version of the op came."""
        return self.opset if self.schema is None else self.schema.since_version

    def get(self, name: str, default: Any = None) -> Any:
        value = self.attributes.get(name)
        if value is None and self.schema is not None:
            value = _defaults(self.domain, self.op_type, self.opset).get(name)
        return default if value is None else value.array if isinstance(value, Weight) else value

    def __getitem__(self, name: str) -> Any:
        value = self.get(name)
        if value is None:
            raise OperandError(f"it lacks the attribute '{name}'")
        return value

    def dtype(self, name: str) -> DType | None:
        """An attribute that holds an element type; None if it is absent or 0."""
        code = self.get(name)
        if code and dtype_of(code) is None:
            raise OperandError(f"its attribute '{name}' is {code}, which is no element type")
        return dtype_of(code) if code else None

    def has_input(self, position: int) -> bool:
        return any(self.inputs[position : position + 1])

    def has_output(self, position: int) -> bool:
        return any(self.outputs[position : position + 1])

    def check(self) -> None:
        """Raises OperandError if the node has not the inputs, outputs and attributes that its schema asks for."""
        if self.schema is not None:
            kinds = tuple([(text(attribute.name), attribute.type) for attribute in self.proto.attribute[:]])
            if reason := _violation(
                self.domain, self.op_type, self.opset, tuple(map(bool, self.inputs)), len(self.outputs), kinds
            ):
                raise OperandError(reason)

    def signature(self) -> Signature:
        return _signature(self.domain, self.op_type, self.opset, len(self.inputs), len(self.outputs))


Entry: TypeAlias = Op | Callable[[OnnxNode], Op | Control | None]
"""An op, or a function that makes one for a node; None leaves that node to the fallback."""
Table: TypeAlias = dict[str, Entry]


@functools.cache
def find_schema(domain: str, op_type: str, opset: int) -> defs.OpSchema | None:
    try:
        return defs.get_schema(op_type, min(max(opset, 0), 2**31 - 1), domain)
    except defs.SchemaError:
        return None


def decode(attribute: AttributeProto, weights: Weights) -> Any:
    match attribute.type:
        case AttributeProto.STRING:
            return text(attribute.s)
        case AttributeProto.STRINGS:
            return [text(item) for item in attribute.strings]
        case AttributeProto.TENSOR:
            weight = weights.dense(attribute.t)
            return weight if attribute.t.data_location == onnx.TensorProto.EXTERNAL else weight.array
        case AttributeProto.TENSORS:
            return [weights.dense(tensor).array for tensor in attribute.tensors]
        case AttributeProto.SPARSE_TENSOR:
            return weights.sparse(attribute.sparse_tensor)
    return helper.get_attribute_value(attribute)


@functools.cache
def _defaults(domain: str, op_type: str, opset: int) -> dict[str, Any]:
    schema = find_schema(domain, op_type, opset)
    attributes = schema.attributes if schema else {}
    return {name: decode(spec.default_value, Weights(None)) for name, spec in attributes.items()}


@functools.lru_cache(maxsize=4096)
def _violation(
    domain: str, op_type: str, opset: int, inputs: tuple[bool, ...], outputs: int, kinds: tuple[tuple[str, int], ...]
) -> str | None:
    schema = find_schema(domain, op_type, opset)
    assert schema is not None
    for noun, count, low, high in (
        ("input", len(inputs), schema.min_input, schema.max_input),
        ("output", outputs, schema.min_output, schema.max_output),
    ):
        if not low <= count <= high:
            allowed = low if low == high else f"at least {low}" if high > 1000 else f"{low} to {high}"
            return f"it has {count} {noun}{'s' * (count != 1)}, but {op_type} takes {allowed} in opset {opset}"
    for formal, present in zip(_formals(schema.inputs, len(inputs)), inputs, strict=True):
        if not present and formal.option != _Option.Optional:
            return f"its input {formal.name} cannot be left out"
    specs: dict[str, Any] = schema.attributes
    for name, kind in kinds:
        if name not in specs and not name.startswith("_"):
            return f"{op_type} has no attribute '{name}' in opset {opset}"
        if name in specs and kind != int(specs[name].type):
            return f"its attribute '{name}' must be of type {specs[name].type.name.lower()}"
    missing = [name for name, spec in specs.items() if spec.required and name not in dict(kinds)]
    return f"it lacks the attribute '{missing[0]}'" if missing else None


def _formals(formals: Any, count: int) -> list[Any]:
    return [formals[min(position, len(formals) - 1)] for position in range(count)] if formals else []


@functools.lru_cache(maxsize=4096)
def _signature(domain: str, op_type: str, opset: int, inputs: int, outputs: int) -> Signature:
    schema = find_schema(domain, op_type, opset)
    if schema is None:
        return Signature()

    def operand(formal: Any) -> Operand:
        allowed = frozenset(map(_element_dtype, formal.types))
        is_typed = None not in allowed
        return Operand(
            formal.name,
            formal.type_str if is_typed and formal.is_homogeneous else None,
            allowed if is_typed else None,  # type: ignore[arg-type]
            containers=frozenset(map(_container, formal.types)),
            takes_optional=any(each.startswith("optional(") for each in formal.types),
            ranks=RANKS.get(op_type, {}).get(formal.name),
        )

    return Signature(
        tuple(map(operand, _formals(schema.inputs, inputs))), tuple(map(operand, _formals(schema.outputs, outputs)))
    )


def _container(type_string: str) -> Container:
    """That of `seq(tensor(float))` or `optional(seq(tensor(float)))` is a sequence."""
    outermost = type_string.removeprefix("optional(").partition("(")[0]
    return {"seq": Container.SEQUENCE, "map": Container.MAP}.get(outermost, Container.TENSOR)


def _element_dtype(type_string: str) -> DType | None:
    """float32 for `tensor(float)` and `seq(tensor(float))`."""
    if "map(" in type_string:
        return None
    name = type_string.rpartition("(")[2].rstrip(")").upper()
    return dtype_of(getattr(onnx.TensorProto, name, 0))
