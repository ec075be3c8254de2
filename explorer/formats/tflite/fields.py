"""Reads fields through the accessors of the `tflite` package, which check nothing themselves."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

_T = TypeVar("_T")


class Damage(Exception):
    """The flatbuffer contradicts itself. The message is a clause that says how."""


@functools.cache
def enum_names(enum: type) -> Mapping[int, str]:
    return {number: name for name, number in vars(enum).items() if not name.startswith("_")}


def text(stored: bytes | None) -> str:
    return (stored or b"").decode(errors="replace")


def tables(parent: Any, field: str) -> list[Any]:
    """The elements of a vector of tables."""
    return list(map(getattr(parent, field), range(getattr(parent, f"{field}Length")())))


def numbers(parent: Any, field: str) -> list[Any]:
    """The elements of a vector of numbers; none if it is absent."""
    return getattr(parent, f"{field}AsNumpy")().tolist() if getattr(parent, f"{field}Length")() else []


def pick(items: Sequence[_T], position: int, noun: str) -> _T:
    if not 0 <= position < len(items):
        raise Damage(f"it refers to {noun} {position}, but has only {len(items)}")
    return items[position]


def outside_bytes(data: memoryview, offset: int, size: int) -> memoryview:
    """Bytes that follow the flatbuffer, which is where a model of over 2 GiB has its weights."""
    if offset + size > len(data):
        raise Damage(f"it has {len(data):,} bytes, but refers to data that ends at {offset + size:,}")
    return data[offset : offset + size]
