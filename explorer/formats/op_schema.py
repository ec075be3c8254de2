"""An entry of an op table: the operands of an op type, and how to make the op for a node.

Operands are written as in `"data:T axis:int(0-1)? -> T where T:float"`. Without `->` there is one output.

    name:type   The name may be left out. The type is a dtype, a class of dtypes (`int`, `float`, `number`...),
                several of these joined by `|`, `any`, `resource`, `variant`, or else a type variable.
    T           Operands of one type variable share a dtype. The clause after `where` restricts it.
    &T          A reference to a variable.
    T(0-1)      The allowed ranks, in the notation of `Ranks`.
    T*  T*N     One or more operands; or as many as the count variable N says.
    T?          An operand that may be left out.
    ...         The op type has further optional operands, which are not implemented.
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from explorer.formats.attributes import SourceNode
from explorer.graph import Container, Control, Gate, Operand, OperandError, Ranks, Signature
from explorer.graph.dtypes import DType, dtype_name, parse_dtype
from explorer.ops.op import Op
from explorer.phrases import count

OpFactory: TypeAlias = Op | Control | Callable[[Any], Op | Control]
"""An op, or a function that makes one from a SourceNode."""

_PARAMETER = re.compile(r"(?:(\w+):)?(&?)([\w|]*)(?:\((.+)\))?(?:\*(\w*))?(\??)")
_DTYPE_CLASSES = {
    "signed": "int4|int8|int16|int32|int64",
    "int": "signed|uint4|uint8|uint16|uint32|uint64",
    "float": "bfloat16|float16|float32|float64",
    "complex": "complex64|complex128",
    "inexact": "float|complex",
    "real": "int|float",
    "number": "real|complex",
}
_CONCRETE_TYPE = re.compile(rf"{'|'.join(_DTYPE_CLASSES)}|bool|string|(u?int|float)\d+|.*\|.*")
_TENSOR = frozenset([Container.TENSOR])
_CONTAINERS = {"resource": frozenset([Container.RESOURCE]), "variant": frozenset([Container.SEQUENCE])}
_MAX_OPERANDS = 1 << 16


class Unsupported(OperandError):
    """A valid node uses a feature that is not implemented. The message names the feature."""


@dataclass(frozen=True)
class Parameter(Operand):
    """A formal input or output, which may stand for several operands. Its `group` is its type variable."""

    is_optional: bool = False
    repeats: bool = False
    count_variable: str = ""


@dataclass(frozen=True, eq=False)
class OpSchema:
    operands: str | None
    """In the notation above. If it is None, the operands are not checked."""
    op: OpFactory
    gate: Gate | None = None
    shared_types: str = ""
    """The type variables that the table restricts for all of its entries."""
    _signatures: dict[Any, Signature] = field(default_factory=dict, init=False, repr=False)

    @functools.cached_property
    def parameters(self) -> Sequence[Sequence[Parameter]]:
        """The inputs and the outputs."""
        operands, _, own_types = (self.operands or "").partition("where")
        types = dict(entry.split(":") for entry in f"{self.shared_types} {own_types}".split())
        inputs, outputs, *_ = [*operands.split("->"), "output:any"]
        return [[_parse(each, types) for each in side.split() if each != "..."] for side in (inputs, outputs)]

    @functools.cached_property
    def _variables(self) -> list[str]:
        return _variables([each for side in self.parameters for each in side])

    def signature(self, node: SourceNode) -> Signature:
        """One Operand for each input and output of the node. Raises OperandError if they do not fit the schema."""
        key = tuple(map(bool, node.inputs)), len(node.outputs), node.schema_arguments(self._variables)
        if key not in self._signatures:
            self._signatures[key] = Signature() if self.operands is None else self._signature(node)
        return self._signatures[key]

    def _signature(self, node: SourceNode) -> Signature:
        inputs, outputs = (bind(side, node) for side in self.parameters)
        if "..." in (self.operands or ""):
            for noun, names, known in (("input", node.inputs, inputs), ("output", node.outputs, outputs)):
                if extra := next(filter(None, names[len(known) :]), None):
                    raise Unsupported(f"its {noun} '{extra}'")
                known += [Parameter("", is_optional=True)] * (len(names) - len(known))
        inputs, outputs = _match(node, "input", node.inputs, inputs), _match(node, "output", node.outputs, outputs)
        for parameter, name in zip(inputs, node.inputs, strict=True):
            if not name and (parameter.repeats or not parameter.is_optional):
                raise OperandError(f"its input {parameter.role} cannot be left out")
        return Signature(tuple(inputs), tuple(outputs))

    def make(self, node: SourceNode) -> Op | Control:
        node.check_attributes()
        try:
            return self.op(node) if callable(self.op) else self.op
        except OperandError:
            raise
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise OperandError(f"its attributes are not valid ({type(error).__name__}: {error})") from None


Entries: TypeAlias = Mapping[str, OpSchema | OpFactory]
"""A key lists op types. "Gather-8" is the version of Gather that came in opset 8, and holds until the next one."""


@functools.cache
def _dtypes(union: str) -> frozenset[DType]:
    parts = (_dtypes(_DTYPE_CLASSES[n]) if n in _DTYPE_CLASSES else [parse_dtype(n)] for n in union.split("|"))
    return frozenset(dtype for part in parts for dtype in part)


def _parse(text: str, types: Mapping[str, str]) -> Parameter:
    match = _PARAMETER.fullmatch(text)
    assert match, f"{text!r} is not in the notation of OpSchema"
    name, reference, kind, ranks, counted_by, optional = match.groups()
    union = kind if _CONCRETE_TYPE.fullmatch(kind) else types.get(kind)
    return Parameter(
        name or "",
        None if kind in (union, "", "any", *_CONTAINERS) else kind,
        _dtypes(union) if union else None,
        _TENSOR if union else _CONTAINERS.get(kind),
        ranks=Ranks.parse(ranks) if ranks else None,
        is_reference=bool(reference),
        is_optional=bool(optional),
        repeats=counted_by == "",
        count_variable=counted_by or "",
    )


def _variables(parameters: Sequence[Parameter]) -> list[str]:
    return list(dict.fromkeys(name for each in parameters for name in (each.group, each.count_variable) if name))


def bind(parameters: Sequence[Parameter], node: SourceNode) -> list[Parameter]:
    """The parameters with the types and counts that the node states filled in."""
    variables = _variables(parameters)
    arguments = dict(zip(variables, node.schema_arguments(variables), strict=False))
    return [each for parameter in parameters for each in _bind(parameter, node.op_type, arguments)]


def _bind(parameter: Parameter, op_type: str, arguments: Mapping[str, Any]) -> list[Parameter]:
    """A type variable's argument is a dtype, the name of another type, a tuple of those, or None if it is unknown."""
    stated = arguments.get(parameter.group or "")
    if isinstance(stated, tuple):
        return [replace(_with_type(parameter, op_type, kind), group=None) for kind in stated]
    number = arguments.get(parameter.count_variable) if parameter.count_variable else 1
    if number is None:
        raise OperandError(f"it lacks the attribute '{parameter.count_variable}'")
    if not isinstance(number, int) or not 0 <= number <= _MAX_OPERANDS:
        raise OperandError(f"its attribute '{parameter.count_variable}' is {number!r}, which is not a valid count")
    return [parameter if stated is None else _with_type(parameter, op_type, stated)] * number


@functools.lru_cache(maxsize=4096)
def _with_type(parameter: Parameter, op_type: str, kind: Any) -> Parameter:
    if kind is None or isinstance(kind, str):
        return replace(parameter, group=None, containers=_CONTAINERS.get(kind or ""))
    if not isinstance(kind, np.dtype) or (parameter.allowed is not None and kind not in parameter.allowed):
        name = dtype_name(kind) if isinstance(kind, np.dtype) else repr(kind)
        raise OperandError(f"its attribute '{parameter.group}' is {name}, which {op_type} does not take")
    return replace(parameter, allowed=frozenset([kind]), containers=_TENSOR)


def _match(node: SourceNode, noun: str, operands: Sequence[Any], parameters: list[Parameter]) -> list[Parameter]:
    """The parameter of each operand. One that has no name is called by its position."""
    # A parameter that repeats needs all before it, even if it is optional itself.
    ends = (at + (not each.is_optional) for at, each in enumerate(parameters) if each.repeats or not each.is_optional)
    least = max(ends, default=0)
    most = math.inf if parameters and parameters[-1].repeats else len(parameters)
    if not least <= len(operands) <= most:
        allowed = least if least == most else f"at least {least}" if most == math.inf else f"{least} to {most}"
        opset = f" in opset {node.opset}" if node.opset else ""
        verb = "takes" if noun == "input" else "gives"
        raise OperandError(f"it has {count(len(operands), noun)}, but {node.op_type} {verb} {allowed}{opset}")
    matched = (parameters[min(at, len(parameters) - 1)] for at in range(len(operands)))
    return [each if each.role else replace(each, role=f"#{at}") for at, each in enumerate(matched)]
