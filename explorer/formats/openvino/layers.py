"""One layer of the file, as the tables see it. Every attribute is text, and is read as the table asks."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar
from xml.etree.ElementTree import Element

from explorer.formats.openvino.document import whole_number
from explorer.formats.openvino.tensors import dtype_of
from explorer.graph import OperandError, ValueType
from explorer.graph.dtypes import DType

_T = TypeVar("_T")

_TRUTHS = {"true": True, "false": False, "1": True, "0": False}


def split_names(text: str) -> tuple[str, ...]:
    return tuple(name.replace("\\,", ",") for name in re.split(r"(?<!\\),", text) if name)


@dataclass(frozen=True)
class Port:
    id: int
    names: tuple[str, ...]
    precision: str
    dims: tuple[int | None, ...]
    """As OpenVINO inferred them. There are none both for a scalar and for an unknown rank."""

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


class Layer:
    """An attribute with no `default` is required."""

    def __init__(self, element: Element) -> None:
        self.element = element
        self.id = whole_number(element, "id")
        self.name = element.get("name", "")
        self.type = element.get("type", "")
        self.version = element.get("version", "opset1")
        self.inputs = [Port.read(port) for port in element.findall("input/port")]
        self.outputs = [Port.read(port) for port in element.findall("output/port")]
        data = element.find("data")
        self.data: Mapping[str, str] = {} if data is None else data.attrib
        self.sources: list[tuple[Layer, int] | None] = [None] * len(self.inputs)
        """For each input, the layer that feeds it and the position among that one's outputs."""

    @property
    def opset(self) -> int | None:
        """None for an extension."""
        match = re.fullmatch(r"opset(\d{1,6})", self.version)
        return match and int(match[1])

    @property
    def attributes(self) -> dict[str, Any]:
        """Each as what it looks like, for showing and for the kernels of users."""
        return {name: _guess(text) for name, text in self.data.items()}

    def is_constant(self, position: int) -> bool:
        source = self.sources[position]
        return source is not None and source[0].type == "Const"

    def _read(self, name: str, parse: Callable[[str], _T], default: _T | None, wanted: str) -> _T:
        if name not in self.data:
            if default is None:
                raise OperandError(f"it lacks the attribute '{name}'")
            return default
        try:
            return parse(self.data[name].strip())
        except (KeyError, ValueError):
            raise OperandError(f"its attribute '{name}' is {self.data[name]!r}, but must be {wanted}") from None

    def text(self, name: str, default: str | None = None) -> str:
        return self._read(name, str, default, "text")

    def integer(self, name: str, default: int | None = None) -> int:
        return self._read(name, int, default, "a whole number")

    def real(self, name: str, default: float | None = None) -> float:
        return self._read(name, float, default, "a number")

    def flag(self, name: str, default: bool | None = None) -> bool:
        return self._read(name, lambda text: _TRUTHS[text.lower()], default, "true or false")

    def integers(self, name: str, default: list[int] | None = None) -> list[int]:
        return self._read(name, lambda text: list(map(int, _items(text))), default, "a list of whole numbers")

    def words(self, name: str, default: list[str] | None = None) -> list[str]:
        return self._read(name, lambda text: _items(text.lower()), default, "a list of names")

    def choice(self, name: str, options: Mapping[str, _T], default: str | None = None) -> _T:
        written = self.text(name, default)
        if written.lower() not in options:
            raise OperandError(f"its attribute '{name}' is {written!r}, but must be one of {', '.join(options)}")
        return options[written.lower()]

    def dtype(self, name: str, default: str | None = None) -> DType:
        dtype = dtype_of(self.text(name, default))
        if dtype is None:
            raise OperandError(f"its attribute '{name}' names no element type")
        return dtype


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")] if text else []


def _guess(text: str) -> Any:
    if text in ("true", "false"):
        return text == "true"
    for number in (int, float):
        with contextlib.suppress(ValueError):
            numbers = [number(item) for item in text.split(",")]
            return numbers if "," in text else numbers[0]
    return text
