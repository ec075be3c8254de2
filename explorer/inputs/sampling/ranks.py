"""Ranks for the inputs that declare none, chosen so that the nodes that read them have no conflict."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.dims import identifier, symbol
from explorer.graph import Container, Provider
from explorer.graph.traversal import users
from explorer.solver import Fact
from explorer.solver.inference import Inference

_LIKELY_RANKS = (2, 1, 3, 4, 0, 5)
_MAX_SOLVES = 64


def with_ranks(inference: Inference, given: Mapping[str, Any]) -> Iterator[Inference]:
    """The model solved with each possible choice of ranks, the likeliest first. Nothing if there is none to choose."""
    network, solution = inference.network, inference.sure
    unranked = [name for name in network.required_inputs if _lacks_rank(inference, name)]
    chosen = [name for name in unranked if name not in given]
    # A reader without a rule accepts any rank, so a choice would only be a guess.
    if not chosen or any(node.op.rule_provider is Provider.NONE for name in chosen for node in users(network, name)):
        return
    budget = iter(range(_MAX_SOLVES))

    def choose(stated: Mapping[str, Fact], names: list[str]) -> Iterator[Inference]:
        name, stem = names[0], identifier(names[0].removesuffix(":0"))
        for rank, _ in zip(_LIKELY_RANKS, budget, strict=False):
            shape = tuple(symbol(f"{stem}_dim{axis}") for axis in range(rank))
            facts = {**stated, name: replace(solution.inputs[name], shape=shape)}
            trial = Inference(network, facts, solution.assumptions)
            if len(trial.violations) <= len(inference.violations):
                rest = [other for other in names[1:] if _lacks_rank(trial, other)]
                yield from choose(facts, rest) if rest else [trial]

    arrays = {name: data for name in unranked if isinstance(data := given.get(name), np.ndarray)}
    yield from choose({**solution.stated, **{name: Fact(x.dtype, x.shape) for name, x in arrays.items()}}, chosen)


def _lacks_rank(inference: Inference, name: str) -> bool:
    fact = inference.fact(name)
    return fact.shape is None and fact.container is Container.TENSOR
