"""A session's stored tensors, as a mapping that users can read and set."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

from explorer.api.handouts import read_only
from explorer.api.inputs import conform
from explorer.errors import UnknownNameError, suggestion
from explorer.graph import ValueType, describe


class State(MutableMapping[str, Any]):
    def __init__(self, entries: Callable[[], dict[str, Any]], types: Mapping[str, ValueType]) -> None:
        self._entries = entries
        self._types = types

    def _check(self, key: str) -> None:
        if not isinstance(key, str) or key not in self._types:
            known = f" Its keys are {', '.join(map(repr, self._types))}." if self._types else " The model has no state."
            raise UnknownNameError(f"There is no state {key!r}.{suggestion(str(key), self._types) or known}")

    def __getitem__(self, key: str) -> Any:
        self._check(key)
        if key not in self._entries():
            raise UnknownNameError(f"Nothing is stored as {key!r} yet. Run the model, or set it.")
        return read_only(self._entries()[key])

    def __setitem__(self, key: str, data: Any) -> None:
        self._check(key)
        self._entries()[key] = conform(f"The state {key!r}", data, self._types[key], copy=True)

    def __delitem__(self, key: str) -> None:
        self[key]
        del self._entries()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries())

    def __len__(self) -> int:
        return len(self._entries())

    def __repr__(self) -> str:
        return f"{{{', '.join(f'{key!r}: {describe(data)}' for key, data in self._entries().items())}}}"
