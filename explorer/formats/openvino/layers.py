"""The XML of an IR file: its layers, and the graph that its edges make of them. Every attribute is text."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from explorer.errors import ModelError
from explorer.formats.attributes import SourceNode
from explorer.formats.openvino.tensors import dtype_of, parse_shape
from explorer.graph import OperandError, Shape, ValueType
from explorer.graph.builder import UniqueNames
from explorer.io.files import File
from explorer.io.texts import decode, syntax_error

VERSIONS = ("10", "11")


def parse_net(file: File) -> Element:
    """The file's `net` element. A document type is refused, so no entity is ever expanded or fetched."""

    def refuse(*declaration: Any) -> NoReturn:
        raise ModelError(
            f"{file} declares a document type or XML entities, and that is refused. "
            "OpenVINO writes neither: remove the <!DOCTYPE …>, or export the model again."
        )

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.StartDoctypeDeclHandler = parser.EntityDeclHandler = refuse
    data = file.read()
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        if cause == expat.errors.XML_ERROR_INCORRECT_ENCODING:
            raise ModelError(f"{file} is not in the encoding that it declares. Save it as UTF-8.") from None
        text = decode(data, file)  # raises if the true cause is a byte that is not UTF-8
        raise syntax_error(file, "XML", cause, text, error.lineno, error.offset + 1) from None
    except (LookupError, ValueError) as error:
        raise ModelError(f"{file} is XML in an encoding that cannot be read ({error}). Save it as UTF-8.") from None
    net = builder.close()
    if net.tag != "net" or net.find("layers") is None:
        raise ModelError(f"{file} is XML, but not OpenVINO IR, which is a <net> of <layers>. Check the path.")
    if net.get("version") not in VERSIONS:
        raise ModelError(
            f"{file} is OpenVINO IR of version {net.get('version', 'unknown')}, and only {' and '.join(VERSIONS)} "
            "can be read. Convert the original model again with a current OpenVINO."
        )
    if net.find("pre-process") is not None:
        raise ModelError(
            f"{file} has a <pre-process> section, which is not implemented. "
            "Convert the original model again, so that the mean values become layers."
        )
    return net


def whole_number(element: Element, name: str) -> int:
    """A structural attribute, such as an id. Without it the whole file is unreadable, so this raises ModelError."""
    try:
        return int(element.attrib[name])
    except (KeyError, ValueError):
        written = " ".join([element.tag, *(f'{key}="{value}"' for key, value in element.items())])
        raise ModelError(f"<{written}> needs a whole number as its '{name}'. Export the model again.") from None


_UNESCAPED_COMMA = re.compile(r"(?<!\\),")
_OPSET = re.compile(r"opset(\d{1,6})")
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}
_PARSERS: dict[type[Any], Callable[[str], Any]] = {
    bool: lambda text: _TRUTHS[text.lower()],
    list: lambda text: list(map(int, split_list(text))),
    np.dtype: dtype_of,
}
_ADVICE = "The file is damaged: export the model again."


def split_names(text: str) -> tuple[str, ...]:
    return tuple(name.replace("\\,", ",") for name in _UNESCAPED_COMMA.split(text) if name) if text else ()


@dataclass(frozen=True)
class Port:
    id: int
    names: tuple[str, ...]
    precision: str
    dims: tuple[int | None, ...]
    """The sizes that OpenVINO inferred. Empty both for a scalar and for an unknown rank."""

    @classmethod
    def read(cls, element: Element) -> Port:
        sizes = [(dim.text or "").strip() for dim in element.findall("dim")]
        dims = tuple([int(size) if size.isdecimal() and len(size) <= 18 else None for size in sizes])
        names = split_names(element.get("names", ""))
        return cls(whole_number(element, "id"), names, element.get("precision", ""), dims)

    @property
    def declared(self) -> ValueType:
        with contextlib.suppress(OperandError):
            return ValueType(dtype_of(self.precision), self.dims or None)
        return ValueType(None, self.dims or None)


def _ports(layer: Element, side: str) -> list[Port]:
    # ElementTree finds a plain tag in C, but a path such as "input/port" in Python.
    return [Port.read(port) for ports in layer.findall(side) for port in ports.findall("port")]


class Layer(SourceNode):
    """A `layer` element. A layer of an extension has opset 0."""

    ignores_case = True

    inputs: list[Port]
    outputs: list[Port]

    def __init__(self, element: Element) -> None:
        self.element = element
        self.id = whole_number(element, "id")
        self.name = element.get("name", "")
        data, opset = element.find("data"), _OPSET.fullmatch(element.get("version", "opset1"))
        super().__init__(
            attributes={} if data is None else data.attrib,
            op_type=element.get("type", ""),
            inputs=_ports(element, "input"),
            outputs=_ports(element, "output"),
            opset=int(opset[1]) if opset else 0,
        )
        self.sources: list[tuple[Layer, int] | None] = [None] * len(self.inputs)
        """For each input, the layer that feeds it and the position among that layer's outputs."""

    def guessed_attributes(self) -> dict[str, Any]:
        """Each attribute as the number, list or bool that its text looks like, for display and for users' kernels."""
        return {name: _guess(text) for name, text in self.attributes.items()}

    def is_constant(self, position: int) -> bool:
        source = self.sources[position]
        return source is not None and source[0].op_type == "Const"

    def shape(self, name_of: Callable[[int], str]) -> Shape | None:
        """The shape of a Parameter or a Const. `name_of` names the symbol for an axis that has bounds."""
        return parse_shape(self["shape"], name_of) if "shape" in self.attributes else self.outputs[0].dims

    def reals(self, name: str) -> list[float]:
        """An attribute that lists numbers. It is empty if the layer lacks it."""
        try:
            return list(map(float, split_list(self.text(name, "").strip())))
        except ValueError:
            raise OperandError(f"its attribute '{name}' is {self[name]!r}, but must be a list of numbers") from None

    def convert(self, value: str, kind: type[Any]) -> Any:
        return _PARSERS.get(kind, kind)(value.strip())


def split_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")] if text else []


def _guess(text: str) -> Any:
    if text in ("true", "false"):
        return text == "true"
    for number in (int, float):
        with contextlib.suppress(ValueError):
            numbers = [number(item) for item in text.split(",")]
            return numbers if "," in text else numbers[0]
    return text


class LayerGraph:
    def __init__(self, graph: Element) -> None:
        self.layers = [Layer(element) for element in graph.findall("layers/layer")]
        self.parameters = [layer for layer in self.layers if layer.op_type == "Parameter"]
        self.results = [layer for layer in self.layers if layer.op_type == "Result"]
        self._by_id: dict[int, Layer] = {}
        for layer in self.layers:
            if self._by_id.setdefault(layer.id, layer) is not layer:
                raise ModelError(
                    f"'{layer.name}' and '{self._by_id[layer.id].name}' have one id, {layer.id}. {_ADVICE}"
                )
        for layer in (*self.parameters, *self.results):
            if (len(layer.inputs), len(layer.outputs)) != ((1, 0) if layer.op_type == "Result" else (0, 1)):
                raise ModelError(f"The {layer.op_type} '{layer.name}' must have exactly one port. {_ADVICE}")
        self._dangling: dict[tuple[Layer, int], str] = {}
        for edge in graph.findall("edges/edge"):
            self._join(edge)
        self._taken = UniqueNames()
        self._names: dict[tuple[Layer, int], str] = {}
        self._name_tensors()

    def _join(self, edge: Element) -> None:
        """Connects an edge. One to a missing layer is ignored, and one from a missing layer is a dangling input."""
        start, end = ([whole_number(edge, f"{side}-{part}") for part in ("layer", "port")] for side in ("from", "to"))
        source, target = self._by_id.get(start[0]), self._by_id.get(end[0])
        if target is None:
            return
        position = _position(target.inputs, end[1])
        if position is None:
            raise ModelError(f"An edge leads to port {end[1]} of layer {end[0]}, which does not exist. {_ADVICE}")
        if target.sources[position] is not None:
            raise ModelError(f"Two edges lead to input {position} of '{target.name}'. {_ADVICE}")
        if source is None or (output := _position(source.outputs, start[1])) is None:
            self._dangling[target, position] = f"port {start[1]} of layer {start[0]}"
        else:
            target.sources[position] = source, output

    def _name_tensors(self) -> None:
        """Gives each tensor a unique name. Inputs and outputs choose first, then named ports, then unnamed ones."""
        ports = {(layer, at): port for layer in self.layers for at, port in enumerate(layer.outputs)}
        candidates = [((layer, 0), _name_of(layer, ports[layer, 0]) or layer.name) for layer in self.parameters]
        candidates += [(source, output_name(layer)) for layer in self.results if (source := layer.sources[0])]
        candidates += [(place, _name_of(place[0], port)) for place, port in ports.items()]
        for layer, at in ports:
            stem = layer.name or f"{layer.op_type}#{layer.id}"
            candidates.append(((layer, at), stem if len(layer.outputs) == 1 else f"{stem}.{at}"))
        for place, name in candidates:
            if name and place not in self._names:
                self._names[place] = self.claim(name)

    def claim(self, preferred: str) -> str:
        return self._taken.claim(preferred)

    def is_taken(self, name: str) -> bool:
        return name in self._taken

    def outputs(self, layer: Layer) -> list[str]:
        return [self._names[layer, at] for at in range(len(layer.outputs))]

    def inputs(self, layer: Layer) -> list[str]:
        """The names of a layer's inputs. An unconnected one gets an undefined name, and so becomes a conflict."""
        return [
            self._dangling.get((layer, at), f"input {at} of {layer.name}") if source is None else self._names[source]
            for at, source in enumerate(layer.sources)
        ]


def _position(ports: list[Port], port_id: int) -> int | None:
    return next((position for position, port in enumerate(ports) if port.id == port_id), None)


def output_name(result: Layer) -> str:
    return _preferred_name(split_names(result.element.get("output_names", "")))


def _name_of(layer: Layer, port: Port) -> str:
    return layer.name if layer.name in port.names else _preferred_name(port.names)


def _preferred_name(names: tuple[str, ...]) -> str:
    """The first name that is not a number. Converters add the source framework's serial numbers as names."""
    return min(names, key=str.isdigit, default="")


def scope_of(name: str) -> tuple[str, ...]:
    """The modules in `/encoder/layer.0/Add`, or in PyTorch's `__module.encoder.layer.0/aten::add/Add`."""
    if name.startswith("__module."):
        return tuple(re.split(r"\.(?!\d+(?:\.|$))", name.partition("/")[0])[1:])
    return tuple(part for part in name.split("/")[:-1] if part and "::" not in part)
