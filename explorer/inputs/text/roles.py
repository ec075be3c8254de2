"""Finds what each input of a language model is for: by its name, or else by the solver's facts."""

from __future__ import annotations

import enum
import re
from collections.abc import Collection, Iterable, Mapping

from explorer.dims import Size
from explorer.graph import Network, ValueType
from explorer.graph.dtypes import BOOL, STRING, is_float, is_integer
from explorer.inputs.indexing import indexed_sizes
from explorer.solver.inference import Inference

_MOST_SEGMENTS = 2


class Role(enum.StrEnum):
    """What an input holds in a call that gives a model some new tokens, after those that it has cached."""

    IDS = "ids"
    MASK = "mask"
    POSITIONS = "positions"
    SEGMENTS = "segments"
    USE_CACHE = "use_cache"
    """Whether there are cached tokens. It chooses the branch of a merged export."""
    BEAMS = "beams"
    """For each sequence, the row of the cache that it continues."""
    PAST_LENGTH = "past_length"
    TOTAL_LENGTH = "total_length"
    LAST_POSITION = "last_position"
    SOURCE_IDS = "source_ids"
    """The prompt, in a graph that holds both an encoder and its decoder."""
    SOURCE_MASK = "source_mask"
    SOURCE_STATES = "source_states"
    """The encoder's output."""


_NAMES = {
    Role.IDS: r"(decoder_)?(input_(word_)?ids?|(input_)?tokens?(_ids?)?|ids)",
    Role.MASK: r"(decoder_)?(att(ention|n)_|input_)?mask",
    Role.POSITIONS: r"(decoder_)?(pos(ition)?(s|_ids?)?|cache_position|input_pos)",
    Role.SEGMENTS: r"token_types?(_ids)?|segment_ids|(input_)?type_ids",
    Role.USE_CACHE: r"use_(cache|past)(_branch)?",
    Role.BEAMS: r"beam_idx",
    Role.PAST_LENGTH: r"past_(seq(uence)?_)?len(gth)?",
    Role.TOTAL_LENGTH: r"total_(seq(uence)?_)?len(gth)?",
    Role.LAST_POSITION: r"seqlens_k",
    Role.SOURCE_IDS: r"encoder_input_ids",
    Role.SOURCE_MASK: r"encoder_(attention_)?mask",
    Role.SOURCE_STATES: r"encoder_(hidden_states?|last_hidden_state|outputs?|out)|memory|audio_features",
}
_BESIDE_A_DECODER = {Role.IDS: Role.SOURCE_IDS, Role.MASK: Role.SOURCE_MASK}


def roles_by_name(network: Network) -> dict[str, Role]:
    """The roles of the inputs that have a usual name, and a type that suits it."""
    plain = {name: name.lower().removesuffix(":0") for name in network.required_inputs}
    roles = {
        name: role
        for name in plain
        for role, pattern in _NAMES.items()
        if re.fullmatch(pattern, plain[name]) and _suits(role, network.values[name].declared)
    }
    if "decoder_input_ids" in plain.values():  # then, as in transformers, names without a prefix are the encoder's
        roles |= {
            name: _BESIDE_A_DECODER.get(role, role)
            for name, role in roles.items()
            if not plain[name].startswith("decoder_")
        }
    return roles


def _suits(role: Role, declared: ValueType) -> bool:
    dtype, rank = declared.dtype, len(declared.shape or ())
    if role is Role.SOURCE_STATES:
        return dtype is None or is_float(dtype)
    if role in (Role.MASK, Role.SOURCE_MASK, Role.USE_CACHE):
        return dtype != STRING and rank <= 2
    return (dtype is None or is_integer(dtype)) and rank <= 2


def input_with(role: Role, roles: Mapping[str, Role]) -> str | None:
    return next((name for name in roles if roles[name] is role), None)


def vocabulary_size(inference: Inference, name: str) -> int:
    """The number of rows of the largest table that an input indexes, or 0."""
    return max((size for size in indexed_sizes(inference, name) if isinstance(size, int)), default=0)


def ids_by_facts(inference: Inference, candidates: Iterable[str]) -> str | None:
    """The candidate whose table has a row for each score in an output; or else the first, if its table is largest."""
    values = inference.network.values
    tables = {name: vocabulary_size(inference, name) for name in candidates if _suits(Role.IDS, values[name].declared)}
    indices = [name for name in tables if tables[name]]
    widths = {shape[-1] for name in inference.network.graph.outputs if (shape := inference.fact(name).shape)}
    if len(scored := [name for name in indices if tables[name] in widths]) == 1:
        return scored[0]
    return indices[0] if indices and tables[indices[0]] == max(tables.values()) else None


def role_by_facts(inference: Inference, name: str, tokens: Size | None, totals: Collection[Size]) -> Role | None:
    """The role of an input, if its use shows it. `tokens` counts the new tokens, and each of `totals` all tokens."""
    fact = inference.fact(name)
    if not fact.shape or len(fact.shape) > 2 or fact.dtype is None or tokens is None:
        return None
    if fact.shape[-1] in totals:
        return Role.MASK if fact.dtype == BOOL or is_integer(fact.dtype) else None
    if fact.shape[-1] == tokens and is_integer(fact.dtype) and (rows := vocabulary_size(inference, name)):
        return Role.POSITIONS if rows > _MOST_SEGMENTS else Role.SEGMENTS
    return None
