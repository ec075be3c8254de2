"""Describes the inputs of a language model, and makes the arrays that give it some tokens."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.dims import Dim, Size
from explorer.errors import InputError
from explorer.graph import Array, Network, Shape
from explorer.graph.dtypes import INT64
from explorer.inputs.text.caches import Cache, find_caches, output_for
from explorer.inputs.text.roles import Role, ids_by_facts, input_with, role_by_facts, roles_by_name
from explorer.inputs.text.tokenizer import Encoding
from explorer.phrases import count
from explorer.solver import Fact
from explorer.solver.checking import bind_sizes
from explorer.solver.inference import Inference

_AS_SOURCE = {Role.SOURCE_IDS: Role.IDS, Role.SOURCE_MASK: Role.MASK}
_ONE_FOR_EACH_TOKEN = (Role.IDS, Role.MASK, Role.POSITIONS, Role.SEGMENTS)
_BATCH = re.compile(r".*batch.*|b|bs|bsz|n", re.IGNORECASE)
_LENGTH = re.compile(r"seq|len|time", re.IGNORECASE)


@dataclass(frozen=True)
class Ports:
    """What is known of the inputs of a model that takes tokens. An input with no role and no cache is unknown."""

    facts: Mapping[str, Fact]
    """For every input that a run needs."""
    roles: Mapping[str, Role]
    caches: Mapping[str, Cache]
    is_stateful: bool
    """Whether the model keeps its cache in variables of its own."""
    batch_last: frozenset[str] = frozenset()
    """The inputs that are `[tokens, batch]`, as in PyTorch's recurrent layers, or `[batch]` for one token."""

    def named(self, role: Role) -> str | None:
        return input_with(role, self.roles)

    @property
    def remembers(self) -> bool:
        """Whether a call needs only the tokens that are new."""
        return self.is_stateful or any(not cache.is_cross for cache in self.caches.values())

    def fixed_length(self, role: Role = Role.IDS) -> int | None:
        """The number of tokens in the input with that role, if the model allows only one."""
        shape = self.facts[name].shape if (name := self.named(role)) else None
        shape = shape[:-1] if shape and name in self.batch_last else shape
        size = 1 if shape == () else shape and shape[-1]
        return size if isinstance(size, int) else None

    def cached_tokens(self, held: Mapping[str, Any]) -> int:
        """How many tokens there are in a cache, which is given as inputs or as a session's state."""
        for name, cache in self.caches.items():
            if name in held and cache.axis is not None and not cache.is_cross:
                return int(np.shape(held[name])[cache.axis])
        if self.named(Role.MASK) and any(
            np.any(held.get(name, 0)) for name in self.caches if not self.caches[name].is_cross
        ):
            raise InputError("The cache has a fixed length, so it is not known where the text goes in it. Give arrays.")
        variables = (data for key, data in held.items() if self.is_stateful and key not in self.facts)
        return next((np.shape(data)[-2] for data in variables if np.ndim(data) == 4), 0)

    def for_tokens(self, rows: Sequence[Encoding], past: int = 0, padding: int = 0) -> dict[str, Array]:
        """The ids, mask and so on for one call. Short rows are padded at their end, with the token `padding`."""
        return self._arrays(self.roles, rows, past, padding, self.fixed_length())

    def for_source(self, rows: Sequence[Encoding], padding: int = 0, width: int | None = None) -> dict[str, Array]:
        """The ids and the mask of the encoder's tokens, padded to `width`."""
        roles = {name: _AS_SOURCE[role] for name, role in self.roles.items() if role in _AS_SOURCE}
        return self._arrays(roles, rows, 0, padding, width or self.fixed_length(Role.SOURCE_IDS))

    def empty_caches(self, others: Mapping[str, Any], batch: int = 1) -> dict[str, Array]:
        """The caches before the first call, to go with the other inputs. One of unknown shape is left out."""
        sizes = bind_sizes(self.facts, {name: data for name, data in others.items() if isinstance(data, np.ndarray)})
        empty = {name: cache.empty(batch, sizes) for name, cache in self.caches.items()}
        return {name: array for name, array in empty.items() if array is not None}

    def _arrays(
        self, roles: Mapping[str, Role], rows: Sequence[Encoding], past: int, padding: int, fixed: int | None
    ) -> dict[str, Array]:
        lengths = np.array([len(row.ids) for row in rows])
        width = fixed or int(lengths.max())
        if lengths.max() > width:
            raise InputError(f"The model takes {count(width, 'token')} at a time, but these are {lengths.max():,}.")
        ids, segments = np.full((len(rows), width), padding), np.zeros((len(rows), width), INT64)
        for at, row in enumerate(rows):
            ids[at, : lengths[at]], segments[at, : lengths[at]] = row
        mask_length = max(past + width, (roles is self.roles and self.fixed_length(Role.MASK)) or 0)
        contents = {
            Role.IDS: ids,
            Role.MASK: np.arange(mask_length) < past + lengths[:, None],
            Role.POSITIONS: np.tile(np.arange(past, past + width), (len(rows), 1)),
            Role.SEGMENTS: segments,
            Role.USE_CACHE: np.array([past > 0]),
            Role.BEAMS: np.arange(len(rows)),
            Role.PAST_LENGTH: np.array([past]),
            Role.TOTAL_LENGTH: np.array([past + width]),
            Role.LAST_POSITION: past + lengths - 1,
        }
        return {name: self._fitted(name, role, contents[role]) for name, role in roles.items() if role in contents}

    def _fitted(self, name: str, role: Role, array: Array) -> Array:
        """The array in the input's dtype and rank."""
        fact = self.facts[name]
        rank = array.ndim if fact.shape is None else len(fact.shape)
        if name in self.batch_last:
            array = array.T
        elif rank < array.ndim and len(array) > 1 and role is not Role.POSITIONS:
            raise InputError(f"The input '{name}' is {fact}, which has no batch axis. Give one text at a time.")
        if role in _ONE_FOR_EACH_TOKEN:
            array = array[(0,) * (array.ndim - rank)]
        else:
            array = array.reshape((-1, *[1] * (rank - 1)) if rank else ())
        return np.asarray(array, fact.dtype or (array.dtype if role is Role.USE_CACHE else INT64))


def find_ports(
    inference: Inference, stated: Mapping[str, Role] | None = None, feedback: Mapping[str, str] | None = None
) -> Ports:
    """`stated` and `feedback` are what the user has said of inputs, which overrides what is found."""
    network, stated, feedback = inference.network, stated or {}, feedback or {}
    facts = {name: inference.fact(name) for name in network.required_inputs}
    taken = {*feedback.values(), *stated}
    roles = {name: role for name, role in roles_by_name(network).items() if name not in taken}
    if (states := input_with(Role.SOURCE_STATES, roles)) and _is_renewed(network, states):
        del roles[states]
    roles = {name: role for name, role in roles.items() if role not in stated.values()} | dict(stated)
    if Role.IDS not in roles.values() and (ids := ids_by_facts(inference, [n for n in facts if n not in roles])):
        roles[ids] = Role.IDS
    ids = input_with(Role.IDS, roles)
    shape = (facts[ids].shape if ids else None) or (None,)
    others, is_stateful = [name for name in facts if name not in roles], any(n.has_effect for n in network.graph.nodes)
    batch_last: frozenset[str] = frozenset()
    if _ends_in_batch(inference, shape, find_caches(inference, others, None, feedback).values(), is_stateful):
        per_token = (name for name in roles if roles[name] in _ONE_FOR_EACH_TOKEN)
        batch_last = frozenset(name for name in per_token if (facts[name].shape or ())[-1:] == shape[-1:])
        shape = shape[-1], shape[0] if len(shape) > 1 else 1
    caches = find_caches(inference, others, shape[0] if len(shape) > 1 else None, feedback)
    totals = _total_lengths(network, caches.values(), shape[-1])
    for name in [name for name in facts if name not in roles and name not in caches]:
        if (role := role_by_facts(inference, name, shape[-1], totals)) and role not in roles.values():
            roles[name] = role
    if (states := input_with(Role.SOURCE_STATES, roles)) and Role.SOURCE_MASK not in roles.values():
        source = (facts[states].shape or ())[:2]
        masks = [name for name in facts if name not in caches and roles.get(name, Role.MASK) is Role.MASK]
        roles |= {
            name: Role.SOURCE_MASK for name in masks if name not in stated and facts[name].shape == source != shape
        }
    return Ports(facts, roles, caches, is_stateful, batch_last)


def _is_renewed(network: Network, name: str) -> bool:
    """Whether an output is named as the next value of an input, as `new_memory` is for `memory`."""
    return "encoder" not in name.lower() and output_for(name, network.graph.outputs) not in (None, name)


def _ends_in_batch(inference: Inference, ids: Shape, caches: Collection[Cache], is_stateful: bool) -> bool:
    """Whether the last axis of the ids is the batch, by the cache's batch, the sizes' names or the outputs."""
    *first, last = ids
    batches = {
        cache.fact.shape[cache.batch_axis] for cache in caches if cache.fact.shape and cache.batch_axis is not None
    }
    if isinstance(last, Dim) and batches:
        return last in batches and batches.isdisjoint(first)
    if len(first) != 1 or not isinstance(first[0], Dim) or _BATCH.fullmatch(str(first[0])) or first[0] in batches:
        return False
    if not isinstance(last, Dim):
        return last == 1 and (bool(_LENGTH.search(str(first[0]))) or not (caches or is_stateful))
    shapes = (inference.fact(name).shape or () for name in inference.network.graph.outputs)
    return "batch" in str(last).lower() or all(shape[:-1] == (last,) for shape in shapes)


def _total_lengths(network: Network, caches: Iterable[Cache], tokens: Size | None) -> set[Size]:
    """The forms in which the number of all tokens appears: as a sum, and as the declared length of a new cache."""
    totals: set[Size | None] = set()
    for cache in caches:
        if cache.output and cache.fact.shape and cache.axis is not None and not cache.is_cross:
            past, declared = cache.fact.shape[cache.axis], network.values[cache.output].declared.shape or ()
            totals.update(declared[cache.axis : cache.axis + 1])
            totals.add(None if past is None or tokens is None else past + tokens)
    return {size for size in totals if size is not None and size != tokens}
