"""The names by which quantisers know the nodes of a float model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from explorer.analysis.sensitivity.groups import SiteGroup
from explorer.engines.ort import ONNXRUNTIME
from explorer.formats.registry import format_of
from explorer.graph import Graph, Network, Node

_FUSED_WITH_BIAS = "/MatMulAddFusion"  # quant_pre_process adds this to the name of a MatMul that it makes a Gemm


def quantiser_names(
    network: Network, quantised: Network, nodes: Sequence[Node], groups: Iterable[SiteGroup]
) -> list[str]:
    """A node that has no name gets the one that it has in the copy from `with_node_names`."""
    fused = {stem for node in quantised.nodes if (stem := node.file_name.rpartition(_FUSED_WITH_BIAS)[0])}
    dynamic = {group.node for group in groups if any(not (site.is_weight or site.quantisation) for site in group.sites)}

    def name_of(node: Node) -> str:
        name, is_gemm = format_of(network).quantiser_name(network, node), node.op_type == "Gemm"
        if name in fused:
            name, is_gemm = name + _FUSED_WITH_BIAS, True
        # onnxruntime's dynamic quantiser replaces a Gemm with a MatMul before it looks at the list.
        return f"{name}_MatMul" if node in dynamic and is_gemm else name

    return list(dict.fromkeys(map(name_of, nodes)))


def unnamed_nodes(network: Network, nodes: Iterable[Node]) -> list[Node]:
    """Those of the nodes that onnxruntime's quantiser could not find. Other formats have no unnamed nodes."""
    return [node for node in nodes if not node.file_name] if ONNXRUNTIME in format_of(network).runtimes else []


def with_node_names(network: Network) -> Network:
    """The same network, which is written with the explorer's name on every node that has none."""

    def named(graph: Graph) -> Graph:
        nodes = (
            replace(node, file_name=node.file_name or node.name, bodies=tuple(map(named, node.bodies)))
            for node in graph.nodes
        )
        return replace(graph, nodes=tuple(nodes))

    return replace(network, graph=named(network.graph))
