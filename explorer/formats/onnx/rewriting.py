"""Writes a Network that was read from ONNX, with every value under its unique name."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

import onnx
from onnx import helper, numpy_helper

from explorer.formats.onnx.annotations import Annotations, copy_annotations
from explorer.formats.onnx.casts import CastWriter
from explorer.formats.onnx.functions import Functions, forget_sizes, is_call
from explorer.formats.onnx.guards import GuardWriter
from explorer.formats.onnx.locations import remove_folders
from explorer.formats.onnx.reader import OnnxSource, external_tensors, nested_nodes, read_model
from explorer.formats.onnx.tensors import SharedWeights, code_of
from explorer.graph import Call, Category, Container, Graph, Network, Node, ValueType, Weight
from explorer.graph.rewriting import Rewrite, inherit_metadata
from explorer.graph.traversal import reachable

_IR_WITH_PLAIN_WEIGHTS = 4  # before it, every weight had to be an input too
_Store = Callable[[str, Weight], onnx.TensorProto]


def rewrite(network: Network, changes: Rewrite, *, share_weights: bool = False) -> Network:
    """The network with the changes applied. With `share_weights`, it shares large weights with the original."""
    shared = SharedWeights() if share_weights else None
    model = model_proto(network, changes, shared.tensor if shared else _embedded)
    rewritten = read_model(model, network.name, None, network.source.domains, shared)
    return inherit_metadata(replace(rewritten, files=network.files, saved_state=network.saved_state), network)


def _embedded(name: str, weight: Weight) -> onnx.TensorProto:
    return numpy_helper.from_array(weight.array, name)


def model_proto(network: Network, changes: Rewrite, store: _Store = _embedded) -> onnx.ModelProto:
    model = _Writer(network, changes, store).model()
    copy_annotations(network, model)
    for holder in (model.graph, *model.functions) if network.source.is_part else ():
        for node in nested_nodes(holder.node):
            remove_folders(node)
    return model


def header_of(source: onnx.ModelProto) -> onnx.ModelProto:
    """The model without its graph and functions."""
    return onnx.ModelProto(
        ir_version=max(source.ir_version, _IR_WITH_PLAIN_WEIGHTS),
        opset_import=source.opset_import,
        producer_name=source.producer_name,
        producer_version=source.producer_version,
        domain=source.domain,
        model_version=source.model_version,
        doc_string=source.doc_string,
        metadata_props=source.metadata_props,
    )


class _Writer:
    def __init__(self, network: Network, changes: Rewrite, store: _Store) -> None:
        self._network = network
        self._changes = changes
        self._store = store
        self._source: onnx.ModelProto = network.source.model
        self._guards = GuardWriter(network)
        self._unguarded = {name: self._guards.fresh(f"{name}>unguarded") for name in changes.guarded}
        """The name that each guarded constant is stored under."""
        self._sizes = GuardWriter(network, "repair") if changes.targets or changes.expanded else self._guards
        self._casts = changes.retyping and CastWriter(network, changes.retyping, self._guards.fresh)
        self._model = header_of(self._source)
        self._model.functions.extend(self._source.functions)
        self._changed_calls = {
            node for item in changes.edited(network) for node in network.enclosing(item) if is_call(node)
        }
        self._functions = Functions(network, self._model, self._changed_calls)

    def model(self) -> onnx.ModelProto:
        model = self._model
        for tensor in external_tensors(model.functions):  # these refer to files beside the source
            tensor.CopyFrom(self._store(tensor.name, self._network.source.function_weights[tensor.SerializeToString()]))
        self._graph(self._network.graph, model.graph, self._source.graph)
        for function in model.functions if self._changes.resized else ():
            forget_sizes(function)
        if self._casts:
            self._casts.finish(model)
        return model

    def _graph(self, graph: Graph, proto: onnx.GraphProto, original: onnx.GraphProto) -> set[str]:
        """Fills `proto`, and gives the names that it reads from outside."""
        changes = self._changes
        proto.name = original.name or graph.role
        needed = set(graph.outputs)
        nodes, defined = self._nodes(graph, needed)
        nodes = self._in_order(graph, nodes)
        proto.node.extend(self._guards.with_checks(nodes) if graph is self._network.graph else nodes)
        inputs = [name for name in graph.inputs if name not in changes.fixed_inputs]
        made = {name for node in nodes for name in node.output}
        read = {name for node in nodes for name in node.input}
        for name in defined:
            weight = changes.constants.get(name) or changes.replaced.get(name) or self._network.values[name].weight
            if weight is None:
                continue
            if name in made and self._unguarded.get(name) in read:
                proto.initializer.append(self._store(self._unguarded[name], weight))
            elif name not in made and (name in needed or name in inputs or not changes.prune):
                proto.initializer.append(self._store(name, weight))
        declared = {info.name: info.type for info in (*original.input, *original.output)}
        proto.input.extend(self._infos(inputs, declared))
        proto.output.extend(self._infos(graph.outputs, declared))
        inner = [name for name in defined if name in made and name not in graph.outputs]
        proto.value_info.extend(info for info in self._infos(inner, {}) if info.HasField("type"))
        if self._casts:
            self._casts.retype_ports(graph, proto)
        return needed.difference(defined)

    def _in_order(self, graph: Graph, last_first: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
        return self._casts.with_casts(graph, last_first[::-1]) if self._casts else last_first[::-1]

    def _nodes(self, graph: Graph, needed: set[str]) -> tuple[list[onnx.NodeProto], list[str]]:
        """The nodes, last first, and the names that are defined among them. What they read is added to `needed`."""
        changes, nodes, defined = self._changes, [], list(graph.values)
        for node in reversed(graph.nodes):
            wanted = [name for name in node.outputs if name in needed and name not in changes.constants]
            is_kept = not changes.prune or bool(wanted) or node.has_effect
            if is_kept and node.name not in changes.taken:
                nodes += (edited := self._edited_node(node, needed))
                if self._casts:
                    self._casts.retype_node(node, graph, edited[0])
                continue
            for name in node.outputs:
                if name in needed and name in changes.constants and name in changes.guarded:
                    nodes += self._guarded_copy(self._unguarded[name], name, needed)
            if not is_kept:
                continue
            body = node.bodies[changes.taken[node.name]]
            for name, result in zip(node.outputs, body.outputs, strict=True):
                if name in wanted:
                    copy = helper.make_node("Identity", [result], [name], f"{node.name}>{name}")
                    nodes += self._guarded_copy(result, name, needed) if name in changes.guarded else [copy]
                    needed.add(result)
            inlined, names = self._nodes(body, needed)
            nodes += inlined
            defined += names
        return nodes, defined

    def _guarded_copy(self, source: str, result: str, needed: set[str]) -> list[onnx.NodeProto]:
        """The nodes that copy `source` to `result` after its guards have passed, in reverse order."""
        guards = self._changes.guarded[result]
        needed.update(probe.value for guard in guards for probe in guard.probes.values())
        return self._guards.passing(source, result, guards)[::-1]

    def _edited_node(self, node: Node, needed: set[str]) -> list[onnx.NodeProto]:
        """The node, followed by any new nodes that it needs, last first."""
        if node.outputs and (weight := self._changes.replaced.get(node.outputs[0])):
            constant = helper.make_node("Constant", [], node.outputs, node.file_name and node.name)
            constant.attribute.append(helper.make_attribute("value", self._store("", weight)))
            constant.metadata_props.extend(node.source.metadata_props if node.source else ())
            return [constant]
        operands = self._new_operands(node, needed)
        inputs = tuple(operands[at][-1].output[0] if at in operands else name for at, name in enumerate(node.inputs))
        proto = self._node(replace(node, inputs=inputs) if operands else node, needed)
        if node in self._changed_calls:
            nodes, _ = self._nodes(node.bodies[0], set(node.bodies[0].outputs))
            proto.op_type = self._functions.specialise(node, self._in_order(node.bodies[0], nodes))
        return [proto, *(each for nodes in operands.values() for each in reversed(nodes))]

    def _new_operands(self, node: Node, needed: set[str]) -> dict[int, list[onnx.NodeProto]]:
        """For each operand that changes, by position, the nodes that compute it."""
        operands = {
            at: self._sizes.expansion(self._store("", weight), shape)
            for at, (weight, shape) in self._changes.expanded.get(node.name, {}).items()
        }
        if target := self._changes.targets.get(node.name):
            operands[len(node.inputs) - 1] = self._sizes.vector(target)
            needed.update(probe.value for probe in target.probes.values())
        return operands

    def _node(self, node: Node, needed: set[str]) -> onnx.NodeProto:
        proto, source = onnx.NodeProto(), node.source or onnx.NodeProto(op_type=node.op_type)
        proto.CopyFrom(source)
        proto.name = node.name if node.file_name or _is_random(node) else ""  # draws are seeded by the name
        proto.input[:], proto.output[:] = node.inputs, node.outputs
        needed.update(filter(None, node.inputs))
        bodies = {} if isinstance(node.op, Call) else {body.role: body for body in node.bodies}
        for attribute, original in zip(proto.attribute, source.attribute, strict=True):
            if attribute.type == onnx.AttributeProto.GRAPH and (
                body := bodies.get(attribute.name.removesuffix("_branch"))
            ):
                attribute.g.Clear()
                needed |= self._graph(body, attribute.g, original.g)
            elif isinstance(weight := node.attributes.get(attribute.name), Weight) and attribute.HasField("t"):
                attribute.t.CopyFrom(self._store(attribute.t.name, weight))  # an external tensor
        return proto

    def _infos(self, names: Iterable[str], declared: dict[str, onnx.TypeProto]) -> list[onnx.ValueInfoProto]:
        infos = []
        for name in names:
            original = declared.get(self._network.values[name].file_name)
            infos.append(onnx.ValueInfoProto(name=name, type=type_proto(self._changes.type_of(name), original)))
        return infos


def _is_random(node: Node) -> bool:
    return any(each.op.stateful and each.op.category is Category.RANDOM for each in node.walk())


def type_proto(known: ValueType, original: onnx.TypeProto | None) -> onnx.TypeProto | None:
    """The known type as a proto; or the type in the file, if the dtype or the rank is not known."""
    fallback = original if original is not None and original.WhichOneof("value") else None
    if known.dtype is None or known.container not in (Container.TENSOR, Container.SEQUENCE):
        return fallback
    if known.shape is None and fallback is not None:
        return fallback
    shape = (
        None
        if known.shape is None
        else [size if size is None or isinstance(size, int) else str(size) for size in known.shape]
    )
    proto = helper.make_tensor_type_proto(code_of(known.dtype), shape)
    if known.container is Container.SEQUENCE:
        proto = helper.make_sequence_type_proto(proto)
    return helper.make_optional_type_proto(proto) if known.optional else proto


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
    return replace(source, model=model, is_part=True)
