"""Gives the model's inputs to the other model, in the names, dtypes and layouts that it declares."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from explorer.analysis.compare.layouts import channel_moves
from explorer.analysis.compare.pairs import Basis, Pairs, by_name
from explorer.errors import InputError
from explorer.graph import Network, ValueType, describe
from explorer.graph.dtypes import is_float, is_integer
from explorer.inputs.coercion import misfit
from explorer.inputs.preparation import conform
from explorer.notes import Note, collected_notes


class InputTranslation:
    """Pairs the inputs of two models, and hands the model's to the other in the form that it declares."""

    def __init__(self, ours: Network, theirs: Network, inputs: Mapping[str, Any], pairs: Pairs) -> None:
        self._theirs, self._inputs, self._pairs = theirs, inputs, pairs
        self.notes: list[Note] = []
        named = by_name(ours, theirs)
        pairs.add_free((p for p in named if p[0] in ours.graph.inputs and p[1] in theirs.graph.inputs), Basis.NAME)
        self._pair_the_rest([name for name in ours.graph.inputs if name in inputs])

    def _pair_the_rest(self, given: list[str]) -> None:
        """Pairs each remaining input with the only one that fits it, or else with the first that does."""
        theirs, pairs = self._theirs, self._pairs
        while True:
            options = {
                other: [name for name in given if name not in pairs and self._forms(name, other)]
                for other in theirs.required_inputs
                if other not in pairs.taken
            }
            if not (open_ones := [other for other in options if options[other]]):
                return
            other = min(open_ones, key=lambda each: len(options[each]))
            name = min(options[other], key=lambda each: bool(self._forms(each, other)[0][1]))
            pairs.add([(name, other)], Basis.POSITION)
            sentence = f"The input '{name}' was given to the other model as '{other}'."
            self.notes.append(Note(sentence, "input_paired", [name]))

    def inputs(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The other model's inputs. `given` are those that the user supplied for it."""
        found, theirs = dict(given), self._theirs
        for name, data in self._inputs.items():
            other = self._pairs[name].other if name in self._pairs else None
            if other is None or other in found or other not in theirs.graph.inputs:
                continue
            if not (forms := self._forms(name, other)):
                raise InputError(
                    f"The input '{name}' is {describe(data)}, but the other model's '{other}' is "
                    f"{theirs.values[other].declared}. Give that one its own value, in `other_inputs`."
                )
            found[other], how = forms[0]
            if how:
                self.notes.append(
                    Note(f"For the other model, the input '{name}' was {how}.", "input_converted", [name])
                )
        return found

    def _forms(self, name: str, other: str) -> list[tuple[Any, str]]:
        return list(_forms(self._inputs[name], self._theirs.values[other].declared))


def _forms(data: Any, expected: ValueType) -> Iterator[tuple[Any, str]]:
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
        yield conformed, " and ".join(steps)
