"""Decides whether the results of a run can support a verdict.

Two runs that both give only NaN, only infinities or nothing at all are equal whatever their models compute.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Mapping
from enum import StrEnum
from typing import Any

import numpy as np

from explorer.analysis.differences import is_inexact, tensors_in
from explorer.graph import Array, Category, Network, Node, Weight
from explorer.graph.traversal import ancestors, direct_sources, reachable

_MASK_BUILDERS = (Category.CONSTANT, Category.SHAPE, Category.INDEX, Category.CAST, Category.LOGIC, Category.CONTROL)


class Content(StrEnum):
    """What a value holds. Each member completes the sentence "The output ..."."""

    NUMBERS = "has finite numbers"
    NAN = "is all NaN"
    INFINITE = "is all infinite"
    EMPTY = "is empty"


def content_of(data: Any) -> Content:
    """What a tensor, sequence, map or optional holds. A handle holds no numbers, so it counts as empty."""
    found = {Content.EMPTY}
    for content in map(_tensor_content, tensors_in(data)):
        if content is Content.NUMBERS:
            return content
        found.add(content)
    return next(content for content in Content if content in found)


def _tensor_content(tensor: Array) -> Content:
    if not tensor.size:
        return Content.EMPTY
    # The first element settles it for almost every tensor.
    if not is_inexact(tensor) or np.isfinite(tensor.flat[0]) or np.isfinite(tensor).any():
        return Content.NUMBERS
    return Content.NAN if np.isnan(tensor).any() else Content.INFINITE


class Evidence:
    """Records which values of a run hold finite numbers."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._contents: dict[str, Content] = {}
        """The most that each tensor has held in any iteration."""

    def observe(self, name: str, data: Any) -> None:
        if isinstance(data, np.ndarray) and self._contents.get(name) is not Content.NUMBERS:
            self._contents[name] = _tensor_content(data)

    def doubt(self, results: Mapping[str, Content]) -> str:
        """Why a verdict cannot rest on these results, or "" if it can.

        An empty result or a mask of infinities is normal, provided that another result has numbers from the inputs.
        """
        blanks = {name: each for name, each in self._contents.items() if each is not Content.NUMBERS}
        if not blanks and all(content is Content.NUMBERS for content in results.values()):
            return ""
        reasons, fed = {}, self._fed_by_inputs(blanks)
        for name, content in results.items():
            if content is not Content.NUMBERS:
                reasons[name] = f"{self._title(name)} {content}"
            elif name not in fed and (source := self._blank_source(name, blanks)):
                cause = f"'{source}', which {blanks[source]}"
                reasons[name] = f"{self._title(name)} depends on the inputs only through {cause}"
                if blanks[source] is Content.NAN:
                    return reasons[name]
            if content is Content.NAN or (content is Content.INFINITE and not self._is_mask(name)):
                return reasons[name]
        sound = (name for name in results if name not in reasons)
        if not reasons or any(name in fed or not self._network.graph.inputs for name in sound):
            return ""
        return next(iter(reasons.values()))

    def _title(self, name: str) -> str:
        return f"the {'output' if name in self._network.graph.outputs else 'value'} '{name}'"

    def _is_mask(self, name: str) -> bool:
        """Whether its infinities are copied from a constant of the model, rather than made by an overflow."""
        network = self._network
        for each in ancestors(network, [name], through=_passes_infinity):
            node = network.producer(each)
            stored = [network.values[each].weight, *(node.attributes.values() if node else ())]
            if any(map(_holds_infinity, stored)):
                return True
        return False

    def _blank_source(self, name: str, blanks: Mapping[str, Content]) -> str | None:
        """A value without numbers that cuts this one off from the inputs, as NaN logits do with their ArgMax."""
        sources = ancestors(self._network, [name], through=reads_data)
        suspects = [each for each in blanks if each in sources]
        fed = self._fed_by_inputs(()) if suspects else ()
        return next((each for each in suspects if each in fed), None)

    def _fed_by_inputs(self, blanks: Container[str]) -> set[str]:
        """The values that the numbers in some input reach, not by way of `blanks`. Constants and sizes are not."""
        network, made_from = self._network, defaultdict(list)
        for name in network.values:
            if (node := network.maker(name)) and reads_data(node):
                for source in direct_sources(network, name):
                    made_from[source].append(name)
        return set(reachable(network.graph.inputs, lambda name: [] if name in blanks else made_from[name]))


def reads_data(node: Node) -> bool:
    """Whether the node reads the elements of its operands, and not only their shapes."""
    return node.op.lost_axis != "measured"


def _passes_infinity(node: Node) -> bool:
    """Whether the node hands on an infinity that one of its operands holds."""
    return node.op.category in _MASK_BUILDERS or (node.op.elementwise and len(node.inputs) > 1)


def _holds_infinity(stored: Any) -> bool:
    stored = stored.array if isinstance(stored, Weight) else stored
    return any(is_inexact(tensor) and np.isinf(tensor).any() for tensor in tensors_in(stored))
