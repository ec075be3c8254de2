"""Carries what an ONNX file says about its graphs and values into a model that is written from it.

That is doc strings, metadata, denotations and quantisation annotations. Nodes and functions are copied whole, and
so keep their own.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Iterator, Set
from typing import Any

import onnx

from explorer.graph import Call, Graph, Network, Node
from explorer.io.protobuf import text


def copy_annotations(network: Network, model: onnx.ModelProto) -> None:
    """Annotates `model`, which was written from `network` and has its values under their unique names."""
    source = network.source.model
    model.configuration.extend(source.configuration)
    Annotations(network).apply(model.graph, source.graph)


class Annotations:
    """What the file says about each value, by the value's unique name."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._infos: dict[str, list[onnx.ValueInfoProto]] = {}
        self._tensors: dict[str, onnx.TensorProto] = {}
        self._quantisation: dict[str, onnx.TensorAnnotation] = {}
        """The scales and zero points in these annotations also have their unique names."""
        self._functions = {(each.domain, each.name, each.overload): each for each in network.source.model.functions}
        self._collect(network.graph, network.source.model.graph, ChainMap())

    def _collect(self, graph: Graph, original: onnx.GraphProto, outer: ChainMap[str, str]) -> None:
        names = outer.new_child({self._network.values[name].file_name: name for name in graph.values})
        for info in (*original.input, *original.output, *original.value_info):
            self._infos.setdefault(names.get(text(info.name), ""), []).append(info)
        for tensor in (*original.initializer, *(sparse.values for sparse in original.sparse_initializer)):
            self._tensors[names.get(name := text(tensor.name), name)] = tensor
        for annotation in original.quantization_annotation:
            name = text(annotation.tensor_name)
            renamed = onnx.TensorAnnotation(tensor_name=names.get(name, name))
            for entry in annotation.quant_parameter_tensor_names:
                renamed.quant_parameter_tensor_names.add(key=entry.key, value=names.get(entry.value, entry.value))
            self._quantisation[renamed.tensor_name] = renamed
        for node in graph.nodes:
            for body, inner in self._bodies(node):
                self._collect(body, inner, names)

    def _bodies(self, node: Node) -> Iterator[tuple[Graph, onnx.GraphProto]]:
        if not node.bodies or (source := node.source) is None:
            return
        if isinstance(node.op, Call):
            if function := self._functions.get((source.domain, source.op_type, source.overload)):
                yield node.bodies[0], onnx.GraphProto(value_info=function.value_info)
            return
        originals = {each.name.removesuffix("_branch"): each.g for each in source.attribute if each.HasField("g")}
        yield from ((body, originals[body.role]) for body in node.bodies if body.role in originals)

    def apply(self, graph: onnx.GraphProto, original: onnx.GraphProto, outer: Set[str] = frozenset()) -> None:
        """Annotates `graph` and its bodies from `original`, its source. `outer` has the names of enclosing graphs."""
        _copy_notes(original, graph)
        self._add_quantisation(graph, defined := _defined_in(graph), {*outer, *defined})
        for tensor in graph.initializer:
            if tensor.name in self._tensors:
                _copy_notes(self._tensors[tensor.name], tensor)
        described = {info.name for info in (*graph.input, *graph.output, *graph.value_info)}
        for name in defined:
            if name not in described and (noted := next(filter(_has_notes, self._infos.get(name, ())), None)):
                graph.value_info.add(name=name, type=noted.type if noted.HasField("type") else None)
        self._describe((*graph.input, *graph.output, *graph.value_info))
        visible = outer | _defined_in(graph).keys()
        for node in graph.node:
            self._apply_to_node(node, visible)

    def copy_to_part(self, part: Network, graph: onnx.GraphProto) -> None:
        """Copies the annotations of an extracted `part` into `graph`, which serves as the source of that part."""
        _copy_notes(self._network.source.model.graph, graph)
        for name in part.graph.values:
            for info in self._infos.get(name, ()):
                graph.value_info.append(info)
                graph.value_info[-1].name = name
            if name in self._tensors:
                _copy_notes(self._tensors[name], graph.initializer.add(name=name))
        self._add_quantisation(graph, part.graph.values, set(part.values))

    def _describe(self, infos: Iterable[onnx.ValueInfoProto]) -> None:
        for info in infos:
            for original in self._infos.get(info.name, ()):
                _copy_notes(original, info)
                _copy_denotations(original.type, info.type)

    def _apply_to_node(self, proto: onnx.NodeProto, visible: Set[str]) -> None:
        made = next((name for name in proto.output if name in self._network.values), None)
        node = None if made is None else self._network.producer(made)
        if node is None or node.source is None or node.op_type != proto.op_type:
            return
        originals = {attribute.name: attribute for attribute in node.source.attribute}
        for attribute in proto.attribute:
            if (original := originals.get(attribute.name)) and attribute.HasField("t"):
                _copy_notes(original.t, attribute.t)
            elif original and attribute.HasField("g") and not isinstance(node.op, Call):
                self.apply(attribute.g, original.g, visible)

    def _add_quantisation(self, graph: onnx.GraphProto, names: Iterable[str], present: set[str]) -> None:
        """Copies quantisation annotations, and restores the scales and zero points that were dropped as unused."""
        for name in filter(self._quantisation.__contains__, names):
            graph.quantization_annotation.append(annotation := self._quantisation[name])
            for entry in annotation.quant_parameter_tensor_names:
                if entry.value not in present and (tensor := self._stored(entry.value)):
                    graph.initializer.append(tensor)
                    present.add(entry.value)

    def _stored(self, name: str) -> onnx.TensorProto | None:
        if (value := self._network.values.get(name)) is None:
            return self._tensors.get(name)  # `copy_to_part` put it there
        return None if value.weight is None else onnx.numpy_helper.from_array(value.weight.array, name)


def _defined_in(graph: onnx.GraphProto) -> dict[str, None]:
    given = (each.name for each in (*graph.input, *graph.initializer))
    return dict.fromkeys([*given, *(name for node in graph.node for name in node.output if name)])


def _has_notes(info: onnx.ValueInfoProto) -> bool:
    denotations = (each.denotation for each in (info.type, *info.type.tensor_type.shape.dim))
    return bool(info.doc_string or info.metadata_props or any(denotations))


def _copy_notes(original: Any, copy: Any) -> None:
    """Copies the doc string and the metadata, without overwriting any that the copy has."""
    if original.doc_string and not copy.doc_string:
        copy.doc_string = text(original.doc_string)
    keys = {entry.key for entry in copy.metadata_props}
    copy.metadata_props.extend(entry for entry in original.metadata_props if entry.key not in keys)


def _copy_denotations(original: onnx.TypeProto, copy: onnx.TypeProto) -> None:
    if original.denotation:
        copy.denotation = text(original.denotation)
    kind = copy.WhichOneof("value")
    if kind in ("sequence_type", "optional_type") and original.HasField(kind):
        _copy_denotations(getattr(original, kind).elem_type, getattr(copy, kind).elem_type)
    elif len(dims := original.tensor_type.shape.dim) == len(copy.tensor_type.shape.dim):
        for dim, copied in zip(dims, copy.tensor_type.shape.dim, strict=True):
            if dim.denotation:
                copied.denotation = text(dim.denotation)
