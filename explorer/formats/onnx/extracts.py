"""Builds the ONNX header, functions and annotations with which an extracted part can be saved as a model."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import onnx

from explorer.formats.onnx.annotations import Annotations
from explorer.formats.onnx.reader import OnnxSource, nested_nodes
from explorer.formats.onnx.rewriting import header_of, type_proto
from explorer.graph import Network
from explorer.graph.traversal import reachable


def source_of_part(whole: Network, part: Network) -> OnnxSource:
    """The source of an extracted part: the functions that it calls, and the opsets of the model and its functions."""
    source: OnnxSource = whole.source
    model = header_of(source.model)
    model.configuration.extend(source.model.configuration)
    functions = {(each.domain, each.name, each.overload): each for each in source.model.functions}

    def callees(nodes: Iterable[onnx.NodeProto]) -> set[tuple[str, str, str]]:
        return {(node.domain, node.op_type, node.overload) for node in nested_nodes(nodes)} & functions.keys()

    top_level = [node.source for node in part.graph.nodes if node.source is not None]
    called = set(reachable(callees(top_level), lambda key: callees(functions[key].node)))
    model.functions.extend(function for key, function in functions.items() if key in called)
    imported = {entry.domain for entry in model.opset_import}
    others = {entry.domain: entry for function in functions.values() for entry in function.opset_import}
    model.opset_import.extend(entry for domain, entry in others.items() if domain not in imported)

    graph = source.model.graph
    model.graph.name = graph.name
    in_file = {info.name: info.type for info in (*graph.value_info, *graph.input, *graph.output)}
    for infos, names in ((model.graph.input, part.graph.inputs), (model.graph.output, part.graph.outputs)):
        for name in names:
            infos.add(name=name, type=type_proto(part.values[name].declared, in_file.get(name)))
    Annotations(whole).copy_to_part(part, model.graph)
    return replace(source, model=model)
