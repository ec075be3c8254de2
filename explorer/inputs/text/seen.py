"""The tokens that one call of a language model sees."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from explorer.inputs.text.roles import Role, input_with


class Tokens(NamedTuple):
    """The ids that a call sees, in the first row of its batch. Queries run over `new`, and keys over `all`."""

    past: tuple[int, ...] | None
    """Those that earlier calls left in the cache. None if the cache came from elsewhere."""
    new: tuple[int, ...]
    """Those that the call is given."""
    source: tuple[int, ...] = ()
    """Those that the encoder was given, over which cross-attention runs."""

    @property
    def all(self) -> tuple[int, ...] | None:
        return None if self.past is None else self.past + self.new


def tokens_of_rows(first: Tokens, inputs: Mapping[str, Any], roles: Mapping[str, Role]) -> list[Tokens]:
    """The tokens of each row of a call's batch, given those of the `first`. A cache is known only if it is empty."""
    ids = inputs[input_with(Role.IDS, roles) or ""]
    if np.size(ids) == len(first.new):
        return [first]
    batched = {name: inputs[name] for name in roles if np.shape(inputs.get(name, 0))[:1] == (len(ids),)}
    rows = ({name: data[at : at + 1] for name, data in batched.items()} for at in range(len(ids)))
    return [tokens for row in rows if (tokens := tokens_in(row, roles, () if first.past == () else None))]


def tokens_in(
    inputs: Mapping[str, Any], roles: Mapping[str, Role], past: tuple[int, ...] | None, source: tuple[int, ...] = ()
) -> Tokens | None:
    """The tokens of a call with these inputs, after the cached tokens `past`. None if it is given no ids."""

    def first_row(role: Role) -> tuple[int, ...] | None:
        data = inputs.get(input_with(role, roles) or "")
        if not isinstance(data, np.ndarray) or not data.size:
            return None
        return tuple((data[0] if data.ndim > 1 else data).ravel().tolist())

    if (new := first_row(Role.IDS)) is None:
        return None
    return Tokens(past, new, first_row(Role.SOURCE_IDS) or source)
