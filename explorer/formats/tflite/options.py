"""The options of an operator, as attributes with the schema's names."""

from __future__ import annotations

import contextlib
import functools
import re
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
import tflite
from flatbuffers import flexbuffers

from explorer.formats.tflite.fields import enum_names, numbers, outside_bytes, text
from explorer.formats.tflite.tensors import DTYPES

_ENUMS = {
    "FusedActivationFunction": tflite.ActivationFunctionType,
    "KernelType": tflite.LSTMKernelType,
    "Mode": tflite.MirrorPadMode,
    "Padding": tflite.Padding,
    "WeightsFormat": tflite.FullyConnectedOptionsWeightsFormat,
}
_DTYPE_FIELD = re.compile(r".*(Out|Output|Data|Bias)Type|.*Dtype")
_NOT_A_FIELD = re.compile(r"_.*|Init|GetRootAs.*|.*(BufferHasIdentifier|AsNumpy|Length|IsNone)")
_MOST_CUSTOM_OPTIONS = 256


def builtin_options(operator: Any) -> dict[str, Any]:
    unions = (
        (tflite.BuiltinOptions, operator.BuiltinOptionsType(), operator.BuiltinOptions()),
        (tflite.BuiltinOptions2, operator.BuiltinOptions2Type(), operator.BuiltinOptions2()),
    )
    for union, number, stored in unions:
        kind = getattr(tflite, enum_names(union).get(number, ""), None)
        if kind is not None and stored is not None:
            table = kind()
            table.Init(stored.Bytes, stored.Pos)
            return {name: _value(table, field) for field, name in _fields(kind).items()}
    return {}


@functools.cache
def _fields(kind: type) -> Mapping[str, str]:
    """The schema's name for each accessor of a generated class, such as `stride_w` for `StrideW`."""
    accessors = (name for name in vars(kind) if not _NOT_A_FIELD.fullmatch(name))
    return {name: re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower() for name in accessors}


def _value(table: Any, field: str) -> Any:
    if hasattr(table, f"{field}AsNumpy"):
        return numbers(table, field)
    if hasattr(table, f"{field}Length"):  # a vector of tables, which only StableHLO ops have
        return None
    value = getattr(table, field)()
    if value is None or isinstance(value, bytes):
        return text(value)
    if field in _ENUMS:
        return enum_names(_ENUMS[field]).get(value, value)
    return DTYPES.get(value, value) if _DTYPE_FIELD.fullmatch(field) else value


def custom_options(operator: Any, data: memoryview) -> dict[str, Any]:
    """The entries of a flat FlexBuffers map, which is what custom ops usually have. Anything else is given as bytes."""
    if operator.LargeCustomOptionsOffset() > 1:
        stored = bytes(outside_bytes(data, operator.LargeCustomOptionsOffset(), operator.LargeCustomOptionsSize()))
    else:
        stored = bytes(numbers(operator, "CustomOptions"))
    return _flat_map(stored) or ({"custom_options": np.frombuffer(stored, np.uint8)} if stored else {})


def _flat_map(stored: bytes) -> dict[str, Any] | None:
    with contextlib.suppress(struct.error, ValueError, TypeError, LookupError, OverflowError):
        entries = flexbuffers.GetRoot(stored).AsMap
        if len(entries) <= _MOST_CUSTOM_OPTIONS:
            values = {entries.Keys[at].AsKey: entries.Values[at] for at in range(len(entries))}
            if all(each.IsNumeric or each.IsBool or each.IsString for each in values.values()):
                return {key: each.Value for key, each in values.items()}
    return None
