"""A session's stored tensors, as a mapping that users can read and set."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import TYPE_CHECKING, Any

from explorer.errors import UnknownNameError, suggestion
from explorer.evaluator.readonly import read_only
from explorer.graph import Handle, Node, ValueType, describe
from explorer.graph.types import UNKNOWN, static_shape
from explorer.inputs.preparation import conform
from explorer.ops.state.variables import Declared, ReadState, WriteState

if TYPE_CHECKING:
    from explorer.api.model import Model


class StateTypes(Mapping[str, ValueType]):
    """For each key of a session's state, the type that the model reads there. Types are inferred on first use."""

    def __init__(self, model: Model, fed_inputs: Iterable[str]) -> None:
        self._model = model
        self._declared: dict[str, ValueType] = {}
        self._readers: dict[str, Node] = {}
        """The nodes that need what is stored to be like their input."""
        for node in model.network.nodes:
            match node.op:
                case Declared(handle=handle) | ReadState(variable=Handle() as handle, like_initial=False):
                    self._declared[handle.key] = handle.content
                case ReadState(variable=Handle(key=key)):
                    self._declared[key], self._readers[key] = ValueType(), node
                case WriteState(variable=Handle(key=key)):
                    self._declared.setdefault(key, UNKNOWN)
        self._declared |= {name: model.network.values[name].declared for name in fed_inputs}

    def __getitem__(self, key: str) -> ValueType:
        if key not in self._readers:
            return self._declared[key]
        fact = self._model._inference().sure.fact(self._readers[key].outputs[0])
        return ValueType(fact.dtype, static_shape(fact.shape), fact.container)

    def __contains__(self, key: object) -> bool:
        return key in self._declared

    def __iter__(self) -> Iterator[str]:
        return iter(self._declared)

    def __len__(self) -> int:
        return len(self._declared)


class State(MutableMapping[str, Any]):
    """The value of `Session.state`. An array that is assigned is converted, checked and copied as an input is."""

    def __init__(
        self,
        entries: Callable[[], dict[str, Any]],
        types: Mapping[str, ValueType],
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        self._entries, self._on_change = entries, on_change
        self.types = types
        """The type of every key, also of those that hold nothing yet."""

    def _check(self, key: str) -> None:
        if not isinstance(key, str) or key not in self.types:
            known = f" Its keys are {', '.join(map(repr, self.types))}." if self.types else " The model has no state."
            raise UnknownNameError(f"There is no state {key!r}.{suggestion(str(key), self.types) or known}")

    def __getitem__(self, key: str) -> Any:
        self._check(key)
        if key not in self._entries():
            raise UnknownNameError(f"Nothing is stored as {key!r} yet. Run the model, or set it.")
        return read_only(self._entries()[key])

    def __setitem__(self, key: str, data: Any) -> None:
        self._entries()[key] = self._conformed(key, data)
        self._on_change()

    def update(self, entries: Any = (), /, **more: Any) -> None:
        """Sets all of the entries, or none if one of them is refused."""
        self._entries().update({key: self._conformed(key, data) for key, data in dict(entries, **more).items()})
        self._on_change()

    def _conformed(self, key: str, data: Any) -> Any:
        self._check(key)
        expected, stored = self.types[key], self._entries().get(key)
        if expected.dtype is None and isinstance(data, list | tuple | int | float):  # Python's numbers have no dtype
            expected = dataclasses.replace(expected, dtype=getattr(stored, "dtype", None))
        return conform(f"The state {key!r}", data, expected, copy=True)

    def __delitem__(self, key: str) -> None:
        self[key]
        del self._entries()[key]
        self._on_change()

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries())

    def __len__(self) -> int:
        return len(self._entries())

    def __repr__(self) -> str:
        return f"{{{', '.join(f'{key!r}: {describe(data)}' for key, data in self._entries().items())}}}"
