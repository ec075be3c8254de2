"""Saved tensors as the other side, and the check that they were made from the same inputs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from explorer.analysis.compare.layouts import align_layout
from explorer.analysis.compare.sides.base import SavedSide
from explorer.analysis.differences import Tolerance, difference
from explorer.errors import InputError
from explorer.evaluator.readonly import private_copy
from explorer.graph import Network
from explorer.graph.dtypes import is_float
from explorer.graph.persistent_list import ListValue
from explorer.graph.types import UNKNOWN
from explorer.inputs.coercion import as_array
from explorer.inputs.files import records
from explorer.inputs.files.reading import read_run_inputs, run_inputs, run_outputs
from explorer.inputs.preparation import inputs_called

_SAME_INPUT = Tolerance(1e-6, 0)


def saved_side(tensors: Mapping[Any, Any], ours: Network) -> SavedSide:
    """Reads tensors by name, the record of a run, or what PyTorch's forward hooks recorded."""
    if not all(isinstance(name, str) for name in tensors):
        raise InputError("Saved tensors are a dict whose keys are names, as strings.")
    try:
        saved: dict[str, Any] = {}
        for name, data in (run_outputs(tensors) if ours.values.keys().isdisjoint(tensors) else tensors).items():
            parts = [] if name in ours.values else list(_tensors_within(data, name))
            for label, part in [(name, parts[0][1]), *parts[1:]] if parts else [(name, data)]:
                saved[label] = _saved_value(f"The saved '{label}'", part)
        return SavedSide(saved)
    except ValueError as error:  # what numpy.load gives reads its arrays only now
        raise InputError(
            f"The saved tensors cannot be read ({error}). Give arrays of numbers or of dtype str."
        ) from None


def holds_bare_outputs(other: Any) -> bool:
    """Whether `other` is a tensor, or a tuple or list that starts with one, as a call of a module returns."""
    first = other[0] if isinstance(other, tuple | list) and other else other
    return hasattr(first, "__array__")


def bare_outputs(other: Any, ours: Network) -> SavedSide:
    """Tensors without names. If there is one for each output, they are the outputs in order."""
    found = dict(_tensors_within(tuple(other), "output")) if isinstance(other, tuple | list) else {"output": other}
    names = ours.graph.outputs
    return saved_side(dict(zip(names, found.values(), strict=True)) if len(found) == len(names) else found, ours)


def _tensors_within(data: Any, label: str) -> Iterator[tuple[str, Any]]:
    """The tensors in a tuple or dict, as a module may return. Other objects, such as a cache, are skipped."""
    items = data.items() if isinstance(data, Mapping) else enumerate(data) if isinstance(data, tuple) else ()
    for key, item in items:
        if hasattr(item, "__array__") and not np.isscalar(item):
            yield f"{label}[{key}]", item
        else:
            yield from _tensors_within(item, f"{label}[{key}]")


def _saved_value(what: str, data: Any) -> Any:
    """A list of numbers is a tensor, and a list of tensors a sequence."""
    if data is None or isinstance(data, dict):
        return data
    innermost = data
    while isinstance(innermost, ListValue | tuple) and innermost:
        innermost = innermost[0]
    if isinstance(data, ListValue | tuple) and not np.isscalar(innermost):
        return [_saved_value(f"{what}[{at}]", item) for at, item in enumerate(data)]
    return private_copy(as_array(what, data, UNKNOWN))  # the caller may reuse the buffer


def saved_inputs(other: Any, network: Network, mapping: Mapping[str, str]) -> dict[str, Any]:
    """The inputs that `other` holds if it is a saved run, by the model's names. Empty for anything else."""
    if isinstance(other, Mapping):
        stored = run_inputs(other)
    elif isinstance(other, str | os.PathLike):
        stored = read_run_inputs(other, {name: network.values[name].declared for name in network.required_inputs})
    else:
        return {}
    return {name: stored[label] for name, label in _paired(list(stored), network, mapping).items()}


def _paired(labels: list[str], network: Network, mapping: Mapping[str, str]) -> dict[str, str]:
    """Pairs inputs with saved ones: by the mapping, then by name, and then in order if equally many are left."""
    found = {name: label for label in labels for name in inputs_called(network, label)}
    found |= {name: label for name, label in mapping.items() if name in network.graph.inputs and label in labels}
    names = [name for name in network.required_inputs if name not in found]
    left = [label for label in labels if label not in found.values()]
    return found | dict(zip(names, left, strict=True)) if len(names) == len(left) else found


def check_same_inputs(given: Mapping[str, Any], saved: Mapping[str, Any]) -> None:
    for name in (name for name in given if name in saved):
        ours, theirs = given[name], saved[name]
        if not isinstance(ours, ListValue):
            theirs = align_layout(records.as_array(theirs, f"The saved input '{name}'"), ours)[0]
        elif isinstance(theirs, ListValue | np.ndarray):
            theirs = [records.as_array(item, f"The saved input '{name}'") for item in theirs]
        if not (found := difference(*_in_one_precision(theirs, ours), _SAME_INPUT)).agrees:
            how = found.mismatch or f"{found.beyond:,} of its {found.size:,} elements differ"
            raise InputError(
                f"The saved run was made with another value for the input '{name}' ({how}), so its results say "
                "nothing about these inputs. Leave the inputs out to use the saved ones."
            )


def _in_one_precision(one: Any, other: Any) -> tuple[Any, Any]:
    """Two float tensors in the narrower of their dtypes, since an input is rounded to the dtype that a model takes."""
    if not all(isinstance(each, np.ndarray) and is_float(each.dtype) for each in (one, other)):
        return one, other
    dtype = min(one.dtype, other.dtype, key=lambda each: each.itemsize)
    with np.errstate(all="ignore"):
        return one.astype(dtype, copy=False), other.astype(dtype, copy=False)
