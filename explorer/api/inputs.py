"""Checks what a user gives as inputs against what the model declares."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from explorer.dims import Size, bounds, evaluate
from explorer.errors import InputError, suggestion
from explorer.graph import Array, Container, Network, ValueType, describe
from explorer.graph.dtypes import STRING, DType, dtype_name, is_float, is_integer
from explorer.graph.types import Map
from explorer.solver import Fact
from explorer.solver.checking import bind_sizes


def prepare_inputs(network: Network, inputs: Any, *, copy: bool = False) -> dict[str, Any]:
    """The inputs as read-only values of the declared dtypes."""
    if inputs is None:
        inputs = {}
    if not isinstance(inputs, Mapping):
        raise InputError(f"Inputs are a dict from names to arrays, not a {type(inputs).__name__}. {_listing(network)}")
    for name in inputs:
        if name not in network.graph.inputs:
            raise InputError(
                f"The model has no input {name!r}.{suggestion(str(name), network.graph.inputs)} {_listing(network)}"
            )
    return {
        name: conform(f"Input '{name}'", data, network.values[name].declared, copy=copy)
        for name, data in inputs.items()
    }


def check_complete(network: Network, inputs: Mapping[str, Any], needed: Iterable[str]) -> None:
    missing = [f"'{name}' ({network.values[name].declared})" for name in needed if name not in inputs]
    if missing:
        raise InputError(
            f"No value was given for the input{'s' * (len(missing) > 1)} {', '.join(missing)}. "
            "Add what is missing, or start from model.sample_inputs()."
        )


def _listing(network: Network) -> str:
    listed = ", ".join(f"'{name}' ({network.values[name].declared})" for name in network.required_inputs)
    return f"Its inputs are {listed}." if listed else "It needs no inputs."


def conform(what: str, data: Any, expected: ValueType, *, copy: bool = False) -> Any:
    """`data` as a value of the expected type. `what` names it in messages."""
    if data is None:
        if expected.optional or expected.container is None:
            return None
        raise InputError(f"{what} is None, but must be {expected}.")
    if expected.container is Container.MAP:
        if not isinstance(data, Mapping):
            raise InputError(f"{what} is a map, so give a dict, not a {type(data).__name__}.")
        return Map(data, expected.dtype)
    if expected.container is Container.SEQUENCE:
        if not isinstance(data, list | tuple):
            raise InputError(f"{what} is a {expected}, so give a list of arrays, not a {type(data).__name__}.")
        element = ValueType(expected.dtype, expected.shape)
        return [
            item if isinstance(item, dict) else conform(f"{what}[{at}]", item, element, copy=copy)
            for at, item in enumerate(data)
        ]
    array = _as_array(what, data, expected)
    sizes = zip(expected.shape or (), array.shape, strict=False)
    wrong = [(axis, allowed) for axis, (size, actual) in enumerate(sizes) if (allowed := _excludes(size, actual))]
    if expected.shape is not None and (array.ndim != len(expected.shape) or wrong):
        need = (
            f"it must have {len(expected.shape)} axes"
            if array.ndim != len(expected.shape)
            else "axis {} must have size {}".format(*wrong[0])
        )
        raise InputError(f"{what} is {describe(array)}, but the model expects {expected}: {need}.")
    array = array.copy() if copy else array.view()
    array.flags.writeable = False
    return array


def _excludes(size: Size | None, actual: int) -> str | None:
    """The sizes that are allowed, if `actual` is not among them."""
    if size is None or not (isinstance(size, int) or str(size).isidentifier()):
        return None
    low, high = bounds(size)
    if low <= actual <= high:
        return None
    return str(low) if low == high else f"{low} or more" if high == np.inf else f"{low} to {high}"


def _as_array(what: str, data: Any, expected: ValueType) -> Array:
    try:
        array = np.asarray(data)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{what} cannot be made an array ({error}). The model expects {expected}.") from None
    if array.dtype.kind in "UST":
        array = array.astype(str if array.dtype.kind == "S" else array.dtype).astype(STRING)
    elif array.dtype.kind == "O" and not all(isinstance(item, str) for item in array.flat):
        raise InputError(
            f"{what} holds Python objects that are neither numbers nor strings. The model expects {expected}."
        )
    dtype = expected.dtype
    if dtype is None or array.dtype == dtype:
        return array
    is_literal = isinstance(data, list | tuple | int | float) and not isinstance(data, np.generic)
    if not (
        _same_family(array.dtype, dtype)
        or (is_literal and (array.size == 0 or (is_integer(array.dtype) and is_float(dtype))))
    ):
        raise InputError(
            f"{what} is {describe(array)}, but the model expects {expected}. "
            f"If these are the right numbers, convert them with .astype('{dtype_name(dtype)}')."
        )
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
        spoilt = (
            np.isfinite(array) & ~np.isfinite(converted)
            if is_float(dtype)
            else converted.astype(object) != array.astype(object)
        )
    if np.any(spoilt):
        raise InputError(
            f"{what} is {describe(array)} and holds {array[spoilt].flat[0]}, which does not fit the model's {expected}."
        )
    if not is_literal:
        warnings.warn(f"{what} was converted from {dtype_name(array.dtype)} to {dtype_name(dtype)}.", stacklevel=2)
    return converted


def _same_family(one: DType, other: DType) -> bool:
    return (is_float(one) and is_float(other)) or (is_integer(one) and is_integer(other))


def size_disagreement(network: Network, inputs: Mapping[str, Any]) -> str | None:
    """How the inputs break the file's word that two of their sizes are related. Some such models run all the same."""
    tensors = {name: data for name, data in inputs.items() if isinstance(data, np.ndarray)}
    declared = {name: Fact.of(network.values[name].declared) for name in tensors}
    sizes = bind_sizes(declared, tensors)
    for name, fact in declared.items():
        for axis, (size, actual) in enumerate(zip(fact.shape or (), tensors[name].shape, strict=False)):
            if size is not None and not isinstance(size, int) and evaluate(size, sizes) not in (None, actual):
                sources = [
                    f"'{other}' is {describe(tensors[other])}"
                    for other in declared
                    if other != name and declared[other].symbols & size.symbols
                ]
                return (
                    f"Input '{name}' is {describe(tensors[name])}, but the model declares {fact}: axis {axis} is "
                    f"{actual}, while {size} is {evaluate(size, sizes)}{' (' + sources[0] + ')' if sources else ''}."
                )
    return None
