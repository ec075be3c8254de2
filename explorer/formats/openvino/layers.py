"""One layer of the file, as the op table sees it. The file stores every attribute as text."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from explorer.formats.attributes import SourceNode
from explorer.formats.openvino.document import whole_number
from explorer.formats.openvino.tensors import dtype_of, parse_shape
from explorer.graph import OperandError, Shape, ValueType

_TRUTHS = {"true": True, "false": False, "1": True, "0": False}
_PARSERS: dict[type[Any], Callable[[str], Any]] = {
    bool: lambda text: _TRUTHS[text.lower()],
    list: lambda text: list(map(int, split_list(text))),
    np.dtype: dtype_of,
}


def split_names(text: str) -> tuple[str, ...]:
    return tuple(name.replace("\\,", ",") for name in re.split(r"(?<!\\),", text) if name)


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
        dims = tuple(int(size) if re.fullmatch(r"\d{1,18}", size) else None for size in sizes)
        names = split_names(element.get("names", ""))
        return cls(whole_number(element, "id"), names, element.get("precision", ""), dims)

    @property
    def declared(self) -> ValueType:
        with contextlib.suppress(OperandError):
            return ValueType(dtype_of(self.precision), self.dims or None)
        return ValueType(None, self.dims or None)


class Layer(SourceNode):
    """A `layer` element. A layer of an extension has opset 0."""

    ignores_case = True

    inputs: list[Port]
    outputs: list[Port]

    def __init__(self, element: Element) -> None:
        self.element = element
        self.id = whole_number(element, "id")
        self.name = element.get("name", "")
        data, opset = element.find("data"), re.fullmatch(r"opset(\d{1,6})", element.get("version", "opset1"))
        super().__init__(
            attributes={} if data is None else data.attrib,
            op_type=element.get("type", ""),
            inputs=[Port.read(port) for port in element.findall("input/port")],
            outputs=[Port.read(port) for port in element.findall("output/port")],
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
