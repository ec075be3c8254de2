"""One ONNX node as the op table sees it, and the schemas that onnx defines."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, defs, helper

from explorer.formats.attributes import SourceNode
from explorer.formats.onnx.tensors import Weights, dtype_of
from explorer.formats.op_schema import OpSchema, Parameter
from explorer.graph import Container, OperandError, Ranks, Weight
from explorer.graph.dtypes import DType
from explorer.io.protobuf import text

_Option = defs.OpSchema.FormalParameterOption


@dataclass(eq=False)
class OnnxNode(SourceNode):
    """An attribute that the node lacks has the default that onnx defines for it."""

    inputs: list[str]
    outputs: list[str]
    _: KW_ONLY
    proto: onnx.NodeProto
    """With references to a function's attributes resolved."""
    domain: str

    @property
    def definition(self) -> defs.OpSchema | None:
        return find_definition(self.domain, self.op_type, self.opset)

    @property
    def version(self) -> int:
        """The opset that introduced this version of the op."""
        definition = self.definition
        return self.opset if definition is None else definition.since_version

    def get(self, name: str, default: Any = None) -> Any:
        value = self.attributes.get(name)
        if value is None:
            value = attribute_defaults(self.domain, self.op_type, self.opset).get(name)
        return default if value is None else value.array if isinstance(value, Weight) else value

    def convert(self, value: Any, kind: type[Any]) -> Any:
        return dtype_of(value) if kind is np.dtype else value

    def optional_dtype(self, name: str) -> DType | None:
        """An attribute that holds an element type; None if it is absent or 0."""
        return self.dtype(name) if self.get(name) else None

    def check_attributes(self) -> None:
        kinds = tuple([(text(each.name), each.type) for each in self.proto.attribute[:]]) if self.attributes else ()
        _check_attributes(self.domain, self.op_type, self.opset, kinds)


@dataclass(frozen=True, eq=False, kw_only=True)
class DefinedSchema(OpSchema):
    """The schema of an op that onnx defines. Its `operands` only add ranks to that definition."""

    definition: defs.OpSchema

    @functools.cached_property
    def parameters(self) -> Sequence[Sequence[Parameter]]:
        ranks = {each.role: each.ranks for each in OpSchema(self.operands, self.op).parameters[0]}
        inputs = [_parameter(formal, ranks.get(formal.name)) for formal in self.definition.inputs]
        return inputs, [_parameter(formal, None) for formal in self.definition.outputs]


@functools.cache
def find_definition(domain: str, op_type: str, opset: int) -> defs.OpSchema | None:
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
def attribute_defaults(domain: str, op_type: str, opset: int) -> dict[str, Any]:
    definition = find_definition(domain, op_type, opset)
    attributes = definition.attributes if definition else {}
    return {name: decode(spec.default_value, Weights(None)) for name, spec in attributes.items()}


@functools.lru_cache(maxsize=4096)
def _check_attributes(domain: str, op_type: str, opset: int, kinds: tuple[tuple[str, int], ...]) -> None:
    if (definition := find_definition(domain, op_type, opset)) is None:
        return
    specs: dict[str, Any] = definition.attributes
    for name, kind in kinds:
        if name not in specs and not name.startswith("_"):
            raise OperandError(f"{op_type} has no attribute '{name}' in opset {opset}")
        if name in specs and kind != int(specs[name].type):
            raise OperandError(f"its attribute '{name}' must be of type {specs[name].type.name.lower()}")
    if missing := [name for name, spec in specs.items() if spec.required and name not in dict(kinds)]:
        raise OperandError(f"it lacks the attribute '{missing[0]}'")


def _parameter(formal: Any, ranks: Ranks | None) -> Parameter:
    allowed = frozenset(map(_element_dtype, formal.types))
    is_typed, repeats = None not in allowed, formal.option == _Option.Variadic
    return Parameter(
        formal.name,
        formal.type_str if is_typed and formal.is_homogeneous else None,
        allowed if is_typed else None,  # type: ignore[arg-type]
        containers=frozenset(map(_container, formal.types)),
        takes_optional=any(each.startswith("optional(") for each in formal.types),
        ranks=ranks,
        is_optional=formal.min_arity == 0 if repeats else formal.option == _Option.Optional,
        repeats=repeats,
    )


def _container(type_string: str) -> Container:
    """The container of `seq(tensor(float))`, and of `optional(seq(tensor(float)))`, is a sequence."""
    outermost = type_string.removeprefix("optional(").partition("(")[0]
    return {"seq": Container.SEQUENCE, "map": Container.MAP}.get(outermost, Container.TENSOR)


def _element_dtype(type_string: str) -> DType | None:
    """float32 for `tensor(float)` and `seq(tensor(float))`."""
    if "map(" in type_string:
        return None
    name = type_string.rpartition("(")[2].rstrip(")").upper()
    return dtype_of(getattr(onnx.TensorProto, name, 0))
