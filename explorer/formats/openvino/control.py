"""Reads the port maps of Loop, TensorIterator and If, which say how values enter and leave their bodies."""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from explorer.formats.openvino.layers import Layer, LayerGraph, Port
from explorer.graph import (
    Branch,
    Carried,
    Gathered,
    Invariant,
    Last,
    Loop,
    Operand,
    OperandError,
    Signature,
    Sliced,
    Span,
)
from explorer.graph.dtypes import BOOL, INT32, INT64, dtype_name
from explorer.graph.types import ValueType

_TRIP_COUNT = Operand("trip count", allowed=frozenset([INT32, INT64]))
_CONDITION = Operand("condition", allowed=frozenset([BOOL]))


def _number(entry: Element, name: str, default: int | None = None) -> int:
    try:
        return default if name not in entry.attrib and default is not None else int(entry.attrib[name])
    except (KeyError, ValueError):
        raise OperandError(f"an <{entry.tag}> of its port map needs a whole number as its '{name}'") from None


def _position(id: int, among: Sequence[Layer | Port], noun: str) -> int:
    ids = [item.id for item in among]
    if id not in ids:
        raise OperandError(f"its port map refers to {noun} {id}, but there {f'are only {ids}' if ids else 'is none'}")
    return ids.index(id)


class _PortMap:
    def __init__(self, layer: Layer, body: LayerGraph, tag: str) -> None:
        self.layer, self.body = layer, body
        entries = layer.element.find(tag)
        if entries is None:
            raise OperandError(f"it has no <{tag}>")
        self._entries = entries

    def _external(self, tag: str) -> list[Element]:
        """The entries that connect the body to a port of the layer."""
        return [entry for entry in self._entries.findall(tag) if _number(entry, "external_port_id") >= 0]

    def parameter(self, entry: Element, name: str = "internal_layer_id") -> int:
        return _position(_number(entry, name), self.body.parameters, "the body's Parameter")

    def result(self, entry: Element, name: str = "internal_layer_id") -> int:
        return _position(_number(entry, name), self.body.results, "the body's Result")

    def special(self, tag: str, purpose: str) -> Element | None:
        return self._entries.find(f"{tag}[@purpose='{purpose}']")

    def inputs(self, counter: int | None = None) -> list[tuple[int, int, Element]]:
        """For each Parameter but the counter: the layer's input that feeds it, its own position, and the entry."""
        found = []
        entries = [(self.parameter(entry), entry) for entry in self._external("input")]
        for inner, parameter in enumerate(self.body.parameters):
            own = [entry for fed, entry in entries if fed == inner]
            if inner == counter:
                continue
            if len(own) != 1:
                raise OperandError(f"its port map must feed the body's '{parameter.name}' once, not {len(own)} times")
            outer = _position(_number(own[0], "external_port_id"), self.layer.inputs, "the input port")
            found.append((outer, inner, own[0]))
        return found

    def outputs(self) -> list[Element]:
        """One entry for each output of the layer, which it names by port id or else by position."""
        entries = sorted(self._external("output"), key=lambda entry: _number(entry, "external_port_id"))
        named, ids = [_number(entry, "external_port_id") for entry in entries], [port.id for port in self.layer.outputs]
        if named == sorted(ids):
            return [entries[named.index(id)] for id in ids]
        if named != list(range(len(ids))):
            raise OperandError(f"its port map must fill each of the output ports {ids} once, but fills {named}")
        return entries


def read_if(layer: Layer, bodies: Sequence[LayerGraph]) -> tuple[Branch, Signature, list[list[int]]]:
    """The branch, its signature, and for each body the positions of the Results that are the layer's outputs."""
    _check_controls(layer, _CONDITION)
    maps = [_PortMap(layer, body, f"{role}_port_map") for role, body in zip(("then", "else"), bodies, strict=True)]
    handed = tuple(tuple(Invariant(outer, inner) for outer, inner, _ in ports.inputs()) for ports in maps)
    return Branch(handed), Signature((_CONDITION,)), [list(map(ports.result, ports.outputs())) for ports in maps]


def read_loop(layer: Layer, body: LayerGraph, types: Sequence[ValueType]) -> tuple[Loop, Signature]:
    """Reads a Loop. `types` are the declared types of the body's Parameters."""
    _check_controls(layer, _TRIP_COUNT, _CONDITION)
    ports = _PortMap(layer, body, "port_map")
    again, counts = ports.special("output", "execution_condition"), ports.special("input", "current_iteration")
    if again is None:
        raise OperandError(
            "its body has no condition output, so nothing decides on the next iteration: the port map needs "
            'an <output purpose="execution_condition">, if only of a constant true'
        )
    _check_rank("body's condition", body.results[ports.result(again)].inputs[0].dims)
    counter = None if counts is None else ports.parameter(counts)
    loop = Loop(
        _inputs(ports, counter),
        # OpenVINO writes a part size of 1 for each output of a Loop, whatever the result's size.
        tuple(_output(ports, entry, size=None) for entry in ports.outputs()),
        trip_count=0,
        condition=1,
        counter=counter,
        again=ports.result(again),
        negative_is_endless=True,
        counter_type=Loop.counter_type if counter is None else _counter_type(types[counter]),
    )
    return loop, Signature((_TRIP_COUNT, _CONDITION))


def read_iterator(layer: Layer, body: LayerGraph) -> tuple[Loop, Signature]:
    ports = _PortMap(layer, body, "port_map")
    inputs, entries = _inputs(ports), ports.outputs()
    outputs = tuple(
        _output(ports, entry, _number(entry, "part_size") if "part_size" in entry.attrib else None) for entry in entries
    )
    is_sliced = any(isinstance(port, Sliced) for port in inputs)
    return Loop(inputs, outputs, fixed_trips=None if is_sliced else _trips_to_fill(entries)), Signature()


def _trips_to_fill(outputs: Sequence[Element]) -> int:
    """The trip count if no input is sliced: the parts of the first concatenated output, with its `end` excluded."""
    for entry in outputs:
        if "axis" in entry.attrib:
            return abs(_number(entry, "end", -1) - _number(entry, "start", 0)) // _steps(entry)[0]
    return 1


def _inputs(ports: _PortMap, counter: int | None = None) -> tuple[Invariant | Carried | Sliced, ...]:
    edges = ports.layer.element.findall("back_edges/edge")
    back = {ports.parameter(edge, "to-layer"): ports.result(edge, "from-layer") for edge in edges}
    if len(back) < len(edges):
        raise OperandError("two of its back edges lead to one Parameter")

    def port(outer: int, inner: int, entry: Element) -> Invariant | Carried | Sliced:
        if "axis" not in entry.attrib:
            return Carried(outer, inner, back[inner]) if inner in back else Invariant(outer, inner)
        if inner in back:
            raise OperandError(
                f"the body's '{ports.body.parameters[inner].name}' is fed both by slices and by a back edge"
            )
        (size, stride), start, end = _steps(entry), _number(entry, "start", 0), _number(entry, "end", -1)
        span = Span(start, end, size, stride) if stride > 0 else Span(end, start, size, -stride)
        return Sliced(outer, inner, _number(entry, "axis"), stride < 0, span)

    return tuple(port(*found) for found in ports.inputs(counter))


def _output(ports: _PortMap, entry: Element, size: int | None) -> Last | Gathered:
    if "axis" not in entry.attrib:
        return Last(ports.result(entry))
    return Gathered(ports.result(entry), _number(entry, "axis"), _steps(entry)[1] < 0, joined=True, size=size)


def _steps(entry: Element) -> tuple[int, int]:
    size, stride = _number(entry, "part_size", 1), _number(entry, "stride", 1)
    if size < 1 or stride == 0:
        raise OperandError(f"its port map cannot step through parts of size {size} with a stride of {stride}")
    return size, stride


def _check_controls(layer: Layer, *controls: Operand) -> None:
    if len(layer.inputs) < len(controls):
        raise OperandError(f"it has no input for its {controls[len(layer.inputs)].role}")
    for control, port in zip(controls, layer.inputs, strict=False):
        _check_rank(control.role, port.dims)


def _check_rank(role: str, dims: Sequence[object]) -> None:
    if len(dims) > 1:
        raise OperandError(f"its {role} has rank {len(dims)}, but must be a scalar or have the shape [1]")


def _counter_type(declared: ValueType) -> ValueType:
    dtype, shape = INT64 if declared.dtype is None else declared.dtype, declared.shape or ()
    if dtype not in (INT32, INT64):
        raise OperandError(f"its current iteration is {dtype_name(dtype)}, but must be int32 or int64")
    if len(shape) > 1 or any(isinstance(size, int) and size != 1 for size in shape):
        raise OperandError(f"its current iteration is {declared}, but must be a scalar or have the shape [1]")
    return ValueType(dtype, (1,) * len(shape))
