"""Tells what a repair has added to a model from what the original had."""

from __future__ import annotations

from explorer.graph import Network, Node


def added_values(original: Network, network: Network) -> set[str]:
    known = {name for value in original.values.values() for name in (value.name, value.file_name)}
    return {name for name, value in network.values.items() if value.file_name not in known}


def nodes_in_original(original: Network, network: Network) -> dict[str, Node]:
    """By name, each node's counterpart in an original that lost none. For an added node, that of the next one."""
    added, counterparts, at = added_values(original, network), {}, 0
    for node in network.nodes:
        counterparts[node.name] = original.nodes[at]
        at += added.isdisjoint(node.outputs)
    return counterparts
