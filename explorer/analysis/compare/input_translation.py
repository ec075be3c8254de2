"""Gives the model's inputs to the other model, in the names, dtypes and layouts that it declares."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from explorer.analysis.compare.layouts import channel_moves
from explorer.analysis.compare.matching.pairs import Basis, Pairs, by_name
from explorer.analysis.quantisation import quantised_values
from explorer.errors import InputError
from explorer.graph import Network, Quantisation, ValueType, describe
from explorer.graph.dtypes import is_float, is_integer
from explorer.inputs.coercion import misfit
from explorer.inputs.preparation import conform
from explorer.notes import Note, collected_notes


def translate_inputs(
    ours: Network, theirs: Network, inputs: Mapping[str, Any], other_inputs: Mapping[str, Any], pairs: Pairs
) -> tuple[dict[str, Any], list[Note]]:
    """Adds the inputs to `pairs`, and returns `other_inputs` completed from `inputs`, with notes on what was done."""

    def forms_of(name: str, other: str) -> list[tuple[Any, str]]:
        data, how = _requantised(inputs[name], quantised_values(ours).get(name), theirs, other)
        return list(_forms(data, theirs.values[other].declared, how))

    named = by_name(ours, theirs)
    pairs.add_free((p for p in named if p[0] in ours.graph.inputs and p[1] in theirs.graph.inputs), Basis.NAME)
    given, found, notes = [name for name in ours.graph.inputs if name in inputs], dict(other_inputs), []
    while True:  # pair each remaining input with the only one that fits it, or else with the first that does
        options = {
            other: fitting
            for other in theirs.required_inputs
            if other not in pairs.taken
            if (fitting := [name for name in given if name not in pairs and forms_of(name, other)])
        }
        if not options:
            break
        other = min(options, key=lambda each: len(options[each]))
        name = min(options[other], key=lambda each: bool(forms_of(each, other)[0][1]))
        pairs.add([(name, other)], Basis.POSITION)
        notes.append(Note(f"The input '{name}' was given to the other model as '{other}'.", "input_paired", [name]))
    for name, data in inputs.items():
        if name not in pairs or (other := pairs[name].other) in found or other not in theirs.graph.inputs:
            continue
        if not (forms := forms_of(name, other)):
            raise InputError(
                f"The input '{name}' is {describe(data)}, but the other model's '{other}' is "
                f"{theirs.values[other].declared}.",
                advice="Give that one its own value, in `other_inputs`.",
            )
        found[other], how = forms[0]
        if how:
            notes.append(Note(f"For the other model, the input '{name}' was {how}.", "input_converted", [name]))
    return found, notes


def _requantised(data: Any, here: Quantisation | None, theirs: Network, other: str) -> tuple[Any, list[str]]:
    """An input as codes if only the other model takes codes, and as real numbers if only the model does."""
    there, dtype = quantised_values(theirs).get(other), theirs.values[other].declared.dtype
    if isinstance(data, np.ndarray) and dtype is not None and is_float(data.dtype) != is_float(dtype):
        if there and there.is_per_tensor and is_float(data.dtype):
            return there.encode(data), ["quantised"]
        if here and here.is_per_tensor and is_float(dtype):
            return here.real(data), ["dequantised"]
    return data, []


def _forms(data: Any, expected: ValueType, done: list[str]) -> Iterator[tuple[Any, str]]:
    """Yields each conversion of a value to the expected type, with a phrase for it. The least change is first."""
    ways: list[tuple[Any, list[str]]] = [(data, [])]
    if isinstance(data, np.ndarray) and expected.shape is not None and misfit(data.shape, expected.shape):
        ways = [(data.transpose(order), [f"transposed by {order}"]) for order in channel_moves(data.ndim)]
        ways += [(data[np.newaxis], ["given a batch axis"])]
        ways += [(data[0, ...], ["stripped of its batch axis"])] if data.shape[:1] == (1,) else []
    for way, steps in ways:
        if isinstance(way, np.ndarray) and expected.dtype not in (None, way.dtype):
            assert expected.dtype is not None
            steps = [*steps, f"converted to {expected.dtype.name}"]
            is_plain = way.dtype.kind != "O" and not (is_float(way.dtype) and is_integer(expected.dtype))
            if is_plain and expected.dtype.kind != "O" and np.array_equal(way.astype(expected.dtype), way):
                way = way.astype(expected.dtype)  # such as a mask of ones and zeros, as bools or floats
        try:
            with collected_notes():  # the comparison's notes say what was done
                conformed = conform("", way, expected)
        except InputError:
            continue
        yield conformed, " and ".join([*done, *steps])
