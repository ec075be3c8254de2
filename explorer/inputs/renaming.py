"""Gives symbols the names that a user chooses, such as `frames` for `ReduceMax`."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Any

from explorer.dims import Size, bounds, identifier, substitute, symbol
from explorer.dims.algebra import symbols_in
from explorer.errors import InputError, suggestion
from explorer.graph import Network, Value
from explorer.inputs.arguments import by_name
from explorer.phrases import listed
from explorer.solver.inference import Inference


def new_names(rename: Any) -> dict[str, str]:
    """The `rename` option, checked as far as that is possible without a model."""
    names = by_name(rename, "rename", "symbols to their new names")
    for old, new in names.items():
        if not isinstance(new, str) or identifier(new) != new:
            raise InputError(f"{old} cannot be renamed to {new!r}. Use a name such as {identifier(str(new))!r}.")
    return {old: new for old, new in names.items() if old != new}


def parse_new_names(texts: Iterable[str]) -> dict[str, str]:
    """Reads texts of the form OLD=NEW."""
    pairs = [(text, *text.partition("=")[::2]) for text in texts]
    for text, old, new in pairs:
        if not (old.strip() and new.strip()):
            raise InputError(f"To rename a symbol, write OLD=NEW, like 'ReduceMax=frames', not {text!r}.")
    return {old.strip(): new.strip() for _, old, new in pairs}


def renamed_in(text: str, names: Mapping[str, str]) -> str:
    """A condition with new names for its symbols."""
    return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), text)


def old_names(names: Mapping[str, str]) -> dict[str, str]:
    return {new: old for old, new in names.items()}


def renamed(inference: Inference, names: Mapping[str, str]) -> Inference:
    """Solves again with the new names, so that every fact, requirement and explanation has them."""
    known = [*dict.fromkeys([*inference.sure.symbols.origins, *inference.hinted.symbols.origins])]
    taken = set(known)
    for old, new in names.items():
        if old not in known:
            advice = suggestion(old, known).strip() or f"The symbols are: {listed(known or ['none'], most=12)}."
            raise InputError(f"There is no symbol {old!r} to rename.", advice=advice)
        if new in taken:
            raise InputError(f"{old} cannot be renamed to {new}, since another symbol has that name.")
        taken.add(new)
    stated = {name: fact.map(lambda size: _size(size, names)) for name, fact in inference.sure.stated.items()}
    assumptions = [renamed_in(text, names) for text in inference.sure.assumptions]
    return Inference(_network(inference.network, names), stated, assumptions)


def _size(size: Size, names: Mapping[str, str]) -> Size:
    found = (each for each in symbols_in(size) if str(each) in names)
    return substitute(size, {str(each): symbol(names[str(each)], *bounds(each)) for each in found})


def _network(network: Network, names: Mapping[str, str]) -> Network:
    """The same nodes and weights, with the new names in the declared shapes."""

    def with_new_names(value: Value) -> Value:
        shape = value.declared.shape and tuple(size and _size(size, names) for size in value.declared.shape)
        return dataclasses.replace(value, declared=dataclasses.replace(value.declared, shape=shape))

    values = {name: with_new_names(value) for name, value in network.values.items()}
    return dataclasses.replace(network, values=values, symbol_names=names)
