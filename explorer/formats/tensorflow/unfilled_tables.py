"""Finds the lookup tables that are read but never filled, as when freezing a graph has dropped their initialisers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from explorer.graph import Network
from explorer.graph.edges import edges
from explorer.graph.traversal import reachable
from explorer.notes import Note
from explorer.ops.state.lookup_tables import DeclaredTable, Find, ReadTable


def unfilled_table_notes(network: Network) -> Iterator[Note]:
    """A note for each table whose handle reaches only ops that read it, one of them a lookup."""
    handles: dict[str, list[str]] = defaultdict(list)
    for node in network.nodes:
        if isinstance(node.op, DeclaredTable) and not node.op.handle.is_mutable:
            handles[node.op.handle.key] += node.outputs
    copies: dict[str, list[str]] = defaultdict(list)
    for node in network.nodes if handles else ():
        for edge in edges(node):
            copies[edge.source].append(edge.target)
        if node.copied_input:
            copies[node.copied_input] += node.outputs
    for key, names in handles.items():
        takers = (node for name in reachable(names, copies.__getitem__) if name for node in network.consumers[name])
        users = [node for node in takers if node.computes and not node.copied_input]
        lookups = [node for node in users if isinstance(node.op, Find)]
        if lookups and all(isinstance(node.op, ReadTable) for node in users):
            sentence = (
                f"The table {key!r} is never initialised: no node fills it, so {lookups[0].title} fails. If the graph "
                f"was frozen, keep 'init_all_tables' among its outputs; or set session.state[{key!r}] to a dict."
            )
            yield Note(sentence, "table_never_initialised", [names[0], *lookups[0].outputs])
