"""Assumptions about the value of a bool or integer input of one element, such as `use_cache_branch == 1`.

Such an input gets a symbol for its value. The assumption is then a condition on symbols, like any other.
"""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from explorer.dims import identifier, symbol, symbols_of
from explorer.errors import InputError
from explorer.graph import Container, Network
from explorer.graph.dtypes import BOOL, INT32, INT64, dtype_name, integer_range, is_integer
from explorer.notes import note
from explorer.solver import Fact
from explorer.solver.engine.declarations import is_placeholder, merged_with_stated

_WORD = re.compile(r"[^\W\d]\w*(?!\w|\s*\()")  # a name that is not called as a function
_BARE_NAME = re.compile(r"\s*(not\s+)?([^\W\d]\w*)\s*")


def spelled_out(network: Network, text: str) -> str:
    """The assumption as comparisons of symbols. For example, `not is_training:0` becomes `is_training == 0`."""
    names = {_symbol_name(name): name for name in network.graph.inputs}
    for short, name in sorted(names.items(), key=lambda pair: -len(pair[1])):
        for written in (name, name.removesuffix(":0")):
            if written != short and not written.isdigit():
                text = re.sub(rf"(?<!\w){re.escape(written)}(?!\w)", short, text)

    def comparison(clause: str) -> str:
        if (bare := _BARE_NAME.fullmatch(clause)) and bare[2] in names:
            return f"{bare[2]} {'==' if bare[1] else '!='} 0"
        return re.sub(r"(?<=[=!]=)\s*(true|false)\s*$", lambda found: f" {found[1].capitalize()}", clause)

    return " and ".join(map(comparison, text.split(" and ")))


def with_assumed_values(network: Network, stated: Mapping[str, Fact], assumptions: Sequence[str]) -> dict[str, Fact]:
    """The stated facts, and for each input that an assumption names, a fact whose value is a symbol."""
    words = {word for text in assumptions for word in _WORD.findall(text)}
    if not (named := [name for name in network.graph.inputs if _symbol_name(name) in words]):
        return dict(stated)
    merged, _, _ = merged_with_stated(network, stated)
    facts = {name: merged.get(name) or _own_fact(network, name) for name in network.graph.inputs}
    sizes = symbols_of(*(size for fact in facts.values() for size in fact.shape or ()))
    found = dict(stated)
    for name in (name for name in named if _symbol_name(name) not in sizes):
        fact, shape = facts[name], _shape_of_one_element(name, facts[name])
        has_symbol_already = fact.dtype in (INT32, INT64) and (name in stated or name in network.required_inputs)
        if not (has_symbol_already and fact.shape == shape):
            value = np.array(symbol(_symbol_name(name), *_limits(fact)), object).reshape(shape)
            found[name] = dataclasses.replace(fact, shape=shape, value=value)
    return found


def flags(network: Network) -> Iterator[str]:
    """The name that an assumption has for each bool input of one element."""
    for name in network.graph.inputs:
        fact = _own_fact(network, name)
        if fact.dtype == BOOL and all(size == 1 for size in fact.shape or ()):
            yield _symbol_name(name)


def _symbol_name(name: str) -> str:
    return identifier(name.removesuffix(":0"))


def _own_fact(network: Network, name: str) -> Fact:
    value = network.values[name]
    return Fact.of(value.declared) if value.weight is None else Fact(value.weight.dtype, value.weight.shape)


def _limits(fact: Fact) -> tuple[float, float]:
    if fact.dtype == BOOL:
        return 0, 1
    return (-math.inf, math.inf) if fact.dtype in (None, INT32, INT64) else integer_range(fact.dtype)


def _shape_of_one_element(name: str, fact: Fact) -> tuple[int, ...]:
    """The input's shape, with 1 for each size that has no name. Raises if no assumption can give its value."""
    is_whole = fact.dtype is not None and (fact.dtype == BOOL or is_integer(fact.dtype))
    is_tensor = fact.container is Container.TENSOR and not fact.optional
    may_be_single = all(size in (None, 1) or is_placeholder(str(size)) for size in fact.shape or ())
    shape = (1,) * len(fact.shape or ())
    single = Fact(fact.dtype, shape)
    if not (is_whole and is_tensor and may_be_single):
        can_be_stated = is_whole and is_tensor and fact.symbols
        raise InputError(
            f"An assumption can give the value of a bool or integer input of one element, but '{name}' is {fact}.",
            advice=f"State that it is {single}." if can_be_stated else "For its sizes, use the symbols in its shape.",
        )
    if fact.shape != shape:
        note(f"The {dtype_name(fact.dtype)} input '{name}' is taken to be {single}, since you assume its value.")
    return shape
