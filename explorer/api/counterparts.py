"""Makes the two sides of a comparison from what a user gives, and finds the other model its inputs."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from explorer.analysis.compare.layouts import channel_moves
from explorer.analysis.compare.pairs import Basis, Pairs, by_name, loop_depth
from explorer.analysis.compare.sides import ModelSide, SavedSide
from explorer.api.model import load
from explorer.api.session import Session
from explorer.errors import InputError, ModelError, UnknownNameError, suggestion
from explorer.evaluator.instructions import ABSENT
from explorer.graph import Network, ValueType, describe
from explorer.graph.dtypes import is_float, is_integer
from explorer.graph.types import UNKNOWN
from explorer.inputs.coercion import as_array
from explorer.inputs.files.reading import read_tensors, run_outputs
from explorer.inputs.preparation import conform
from explorer.inputs.shape_hints import misfit

RUNTIME = "onnxruntime"


def as_session(source: Any) -> Session:
    return source if isinstance(source, Session) else load(source).session()


def model_side(session: Session, inputs: Mapping[str, Any], max_steps: int) -> ModelSide:
    """Its next call, on a copy of its state."""
    start = session._runner.start(inputs, session._memory.copy(), None)
    fed = {name: data for name in session.model.inputs if (data := start.read(name)) is not ABSENT}
    return ModelSide(start.program, fed, start.memory, max_steps)


def other_side(session: Session, inputs: Mapping[str, Any], max_steps: int) -> ModelSide:
    network = session.model.network
    try:
        return model_side(session, inputs, max_steps)
    except InputError:
        if not (missing := [name for name in network.required_inputs if name not in inputs]):
            raise
    raise InputError(
        f"None of the inputs fits the other model's '{missing[0]}' ({network.values[missing[0]].declared}). "
        "Give it in `other_inputs`, or pair it with one of the model's in `mapping`."
    )


def open_other(other: Any, ours: Network) -> Session | SavedSide:
    if isinstance(other, Mapping):
        return _saved(other, ours)
    if not isinstance(other, str | os.PathLike):
        return as_session(other)
    if not os.path.exists(os.path.expanduser(other)) and suggestion(str(other), [RUNTIME]):
        raise InputError(f"There is no file '{other}'. The one runtime that can be named is '{RUNTIME}'.")
    try:
        return as_session(other)
    except ModelError as not_a_model:
        try:
            return _saved(read_tensors(other, ours.graph.outputs), ours)
        except InputError as not_tensors:
            is_data = str(other).lower().endswith((".npz", ".npy", ".json"))
            raise (not_tensors if is_data else not_a_model) from None


def _saved(tensors: Mapping[Any, Any], ours: Network) -> SavedSide:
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


def _tensors_within(data: Any, label: str) -> Iterator[tuple[str, Any]]:
    """Of a tuple or dict, as a module may return. Whatever else is in it, such as a cache, is passed over."""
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
    while isinstance(innermost, list | tuple) and innermost:
        innermost = innermost[0]
    if isinstance(data, list | tuple) and not np.isscalar(innermost):
        return [_saved_value(f"{what}[{at}]", item) for at, item in enumerate(data)]
    return as_array(what, data, UNKNOWN)


def mapped_pairs(mapping: Mapping[str, Any], ours: Network, other: Network | SavedSide) -> Pairs:
    pairs = Pairs()
    for key, label in mapping.items():
        name = ours.value(key).name
        if isinstance(other, Network):
            label = other.value(label).name
            if loop_depth(ours, name) != loop_depth(other, label):
                raise InputError(
                    f"`mapping` pairs '{name}' with '{label}', but they lie in different numbers of loops, "
                    "so their iterations cannot be lined up. Pair what the loops give out."
                )
        elif not isinstance(label, str) or label not in other.values:
            raise UnknownNameError(f"There is no saved tensor {label!r}.{suggestion(str(label), other.values)}")
        pairs.add([(name, label)], Basis.MAPPING)
    return pairs


class InputTranslation:
    """Pairs the inputs of two models, and hands the model's to the other in the form that it declares."""

    def __init__(self, ours: Network, theirs: Network, inputs: Mapping[str, Any], pairs: Pairs) -> None:
        self._theirs, self._inputs, self._pairs = theirs, inputs, pairs
        self.notes: list[str] = []
        named = by_name(ours, theirs)
        pairs.add_free((p for p in named if p[0] in ours.graph.inputs and p[1] in theirs.graph.inputs), Basis.NAME)
        self._pair_the_rest([name for name in ours.graph.inputs if name in inputs])

    def _pair_the_rest(self, given: list[str]) -> None:
        """Each with the only one that fits, or else with the first."""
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
            self.notes.append(f"The input '{name}' was given to the other model as '{other}'.")

    def inputs(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """`given` are those that the user has for the other model."""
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
                self.notes.append(f"For the other model, the input '{name}' was {how}.")
        return found

    def _forms(self, name: str, other: str) -> list[tuple[Any, str]]:
        return list(_forms(self._inputs[name], self._theirs.values[other].declared))


def _forms(data: Any, expected: ValueType) -> Iterator[tuple[Any, str]]:
    """The value as such an input can take it, and what that took; the least changed first."""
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
            with warnings.catch_warnings(action="ignore"):  # the comparison's notes say what was done
                conformed = conform("", way, expected)
        except InputError:
            continue
        yield conformed, " and ".join(steps)
