"""The names by which quantisers know the nodes of a float model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from explorer.analysis.sensitivity.groups import SiteGroup
from explorer.engines.ort import ONNXRUNTIME
from explorer.formats.registry import format_of
from explorer.graph import Graph, Network, Node


def quantiser_names(
    network: Network, nodes: Sequence[Node], groups: Iterable[SiteGroup], *, is_renamed: bool
) -> list[str]:
    """With `is_renamed`, the names are for the copy that `with_node_names` makes."""
    dynamic = {group.node for group in groups if any(not (site.is_weight or site.quantisation) for site in group.sites)}

    def name_of(node: Node) -> str:
        name = node.name if is_renamed else format_of(network).quantiser_name(network, node)
        # onnxruntime's dynamic quantiser replaces a Gemm with a MatMul before it looks at the list.
        return f"{name}_MatMul" if node in dynamic and node.op_type == "Gemm" else name

    return list(dict.fromkeys(map(name_of, nodes)))


def unnamed_nodes(network: Network, nodes: Iterable[Node]) -> list[Node]:
    """Those of the nodes that onnxruntime's quantiser could not find. Other formats have no unnamed nodes."""
    return [node for node in nodes if not node.file_name] if ONNXRUNTIME in format_of(network).runtimes else []


def with_node_names(network: Network) -> Network:
    """The same network, which is written with the explorer's name on every node."""

    def named(graph: Graph) -> Graph:
        nodes = (replace(node, file_name=node.name, bodies=tuple(map(named, node.bodies))) for node in graph.nodes)
        return replace(graph, nodes=tuple(nodes))

    return replace(network, graph=named(network.graph))
