"""Reads a ModelProto. A local function is read anew for each call, so each call site has its own nodes."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import onnx
from onnx import AttributeProto
from onnx.external_data_helper import uses_external_data

from explorer.dims import SymbolTable
from explorer.formats.limits import NodeCount, check_calls, check_nesting, check_unfolding
from explorer.formats.onnx.locations import Locator
from explorer.formats.onnx.nodes import OnnxNode, decode
from explorer.formats.onnx.tables import onnx_table
from explorer.formats.onnx.tables.control import with_body_ranks
from explorer.formats.onnx.tensors import Weights, read_type
from explorer.formats.op_table import OpTable, stand_in
from explorer.graph import Call, Loop, Network, OperandError, Weight
from explorer.graph.builder import GraphDraft, NodeDraft, build
from explorer.io.files import File
from explorer.io.protobuf import text

_FunctionKey = tuple[str, str, str]


@dataclass(frozen=True)
class OnnxSource:
    model: onnx.ModelProto
    domains: Mapping[str, OpTable]
    function_weights: Mapping[bytes, Weight]
    """The external tensors of all functions, called or not, by their serialised TensorProto."""
    is_part: bool = False
    """An extracted part is made to be passed on, so its stack traces are written without folders."""


def read_model(
    model: onnx.ModelProto, name: str, file: File | None, domains: Mapping[str, OpTable], weights: Weights | None = None
) -> Network:
    reader = _Reader(model, weights or Weights(file), domains)
    opsets = _opsets(model.opset_import) or {"": 1}
    draft = reader.graph(model.graph, "main", _Context(opsets))
    about = {
        "opsets": ", ".join(itertools.starmap(_about_opset, opsets.items())),
        "producer": f"{text(model.producer_name)} {text(model.producer_version)}".strip(),
    }
    stored = {tensor.SerializeToString(): reader.weights.dense(tensor) for tensor in external_tensors(model.functions)}
    return build(draft, name=text(name), format="ONNX", about=about, source=OnnxSource(model, domains, stored))


@dataclass(frozen=True)
class _Context:
    opsets: Mapping[str, int]
    nesting: int = 0
    calls: int = 0
    arguments: Mapping[str, AttributeProto] = field(default_factory=dict)
    """The attributes of the call whose function is being read."""
    omitted: frozenset[str] = frozenset()
    """The function's inputs that the call leaves out."""


def _body_order(name: str) -> tuple[bool, str]:
    return name != "then_branch", name


def _domain(name: str | bytes) -> str:
    return "" if name == "ai.onnx" else text(name)


def _opsets(imports: Any) -> dict[str, int]:
    return {_domain(entry.domain): entry.version for entry in imports}


def _about_opset(domain: str, version: int) -> str:
    newest = onnx.defs.onnx_opset_version()
    return f"{domain or 'ai.onnx'} {version}" + (f" (read as {newest})" if not domain and version > newest else "")


def _dim_names(graph: onnx.GraphProto) -> Iterator[str]:
    for info in (*graph.input, *graph.output, *graph.value_info):
        yield from (text(dim.dim_param) for dim in info.type.tensor_type.shape.dim if dim.dim_param)


def nested_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, followed by those in their bodies at any depth."""
    pending = list(nodes)
    for node in pending:
        yield node
        pending += (inner for attribute in node.attribute if attribute.HasField("g") for inner in attribute.g.node)


def external_tensors(functions: Iterable[onnx.FunctionProto]) -> Iterator[onnx.TensorProto]:
    """The tensors in these functions whose data lies in another file."""
    for function in functions:
        attributes = [attribute for node in nested_nodes(function.node) for attribute in node.attribute]
        for attribute in (*attributes, *function.attribute_proto):
            yield from filter(uses_external_data, (attribute.t, *attribute.g.initializer))


class _Reader:
    def __init__(self, model: onnx.ModelProto, weights: Weights, domains: Mapping[str, OpTable]) -> None:
        self.weights = weights
        self._domains = domains
        self._functions = {(_domain(f.domain), f.name, f.overload): f for f in model.functions}
        self._symbols = SymbolTable(_dim_names(model.graph))
        self._defaults_are_constants = model.ir_version < 4  # before IR 4, every weight was also an input
        self._in_functions: dict[int, dict[str, Any]] = {}
        """The attributes of functions' nodes by `id`, so that calls share constants. `_kept` keeps each `id` in use."""
        self._kept: list[onnx.NodeProto] = []
        self._count = NodeCount()
        self._locator = Locator(text(tensor.name) for tensor in model.graph.initializer)
        if self._functions:
            check_unfolding(self._calls(model.graph.node), self._contents)

    def _calls(self, nodes: Iterable[onnx.NodeProto]) -> Iterator[_FunctionKey]:
        keys = ((_domain(node.domain), node.op_type, node.overload) for node in nested_nodes(nodes))
        return filter(self._functions.__contains__, keys)

    def _contents(self, key: _FunctionKey) -> tuple[str, int, Iterator[_FunctionKey]]:
        nodes = self._functions[key].node
        return text(key[1]), sum(1 for _ in nested_nodes(nodes)), self._calls(nodes)

    def graph(self, graph: onnx.GraphProto, role: str, context: _Context) -> GraphDraft:
        self._count.add(len(graph.node))
        weights = {text(tensor.name): self.weights.dense(tensor) for tensor in graph.initializer}
        weights |= {text(tensor.values.name): self.weights.sparse(tensor) for tensor in graph.sparse_initializer}
        inputs = [text(info.name) for info in graph.input]
        if self._defaults_are_constants:
            inputs = [name for name in inputs if name not in weights]
        infos = (*graph.value_info, *graph.output, *graph.input)
        return GraphDraft(
            role,
            inputs,
            [text(info.name) for info in graph.output],
            [self._node(node, context) for node in graph.node],
            weights,
            {text(info.name): read_type(info.type, self._symbols) for info in infos},
        )

    def _node(self, proto: onnx.NodeProto, context: _Context) -> NodeDraft:
        if context.calls or context.nesting:
            proto = _with_arguments(proto, context.arguments)
        domain, op_type = _domain(proto.domain), text(proto.op_type)
        inputs = ["" if name in context.omitted else text(name) for name in proto.input[:]]
        while inputs and not inputs[-1] and op_type != "Loop":
            inputs.pop()
        outputs = [text(name) for name in proto.output[:]]
        attributes = self._in_functions.get(id(proto)) if context.calls else None
        if attributes is None:
            attributes = {text(attribute.name): decode(attribute, self.weights) for attribute in proto.attribute[:]}
            if context.calls:
                self._in_functions[id(proto)] = attributes
                self._kept.append(proto)
        plain = {name: value for name, value in attributes.items() if not isinstance(value, onnx.GraphProto)}
        draft = NodeDraft(text(proto.name), op_type, inputs, outputs, Call(), plain, domain, source=proto)
        draft.scope, draft.location = self._locator.locate(proto)
        try:
            if self._functions and (function := self._functions.get((domain, proto.op_type, proto.overload))):
                draft.bodies = [self._function(function, proto, draft, context)]
                return draft
            if len(plain) < len(attributes):
                deeper = replace(context, nesting=context.nesting + 1)
                check_nesting(deeper.nesting, f"{op_type} '{draft.name}'")
                for name in sorted(attributes.keys() - plain.keys(), key=_body_order):
                    draft.bodies.append(self.graph(attributes[name], name.removesuffix("_branch"), deeper))
        except OperandError as error:
            draft.op = stand_in(error)
            return draft
        node = OnnxNode(attributes, op_type, inputs, outputs, context.opsets.get(domain, 1), proto=proto, domain=domain)
        (self._domains.get(domain) or onnx_table(domain)).interpret(node, draft)
        if op_type == "Scan" and isinstance(draft.op, Loop):
            draft.signature = with_body_ranks(draft.signature, draft.op, draft.bodies[0])
        return draft

    def _function(
        self, function: onnx.FunctionProto, proto: onnx.NodeProto, call: NodeDraft, context: _Context
    ) -> GraphDraft:
        if len(call.inputs) > len(function.input) or len(call.outputs) > len(function.output):
            raise OperandError(
                f"it has {len(call.inputs)} inputs and {len(call.outputs)} outputs, "
                f"but the function has {len(function.input)} and {len(function.output)}"
            )
        given = [text(formal) for formal, actual in zip(function.input, call.inputs, strict=False) if actual]
        inner = _Context(
            {**context.opsets, **_opsets(function.opset_import)},
            context.nesting,
            context.calls + 1,
            {attribute.name: attribute for attribute in (*function.attribute_proto, *proto.attribute)},
            frozenset(map(text, function.input)).difference(given),
        )
        check_calls(inner.calls, text(function.name))
        self._count.add(len(function.node))
        nodes = [self._node(node, inner) for node in function.node]
        return GraphDraft(text(function.name), given, [text(name) for name in function.output], nodes)


def _with_arguments(node: onnx.NodeProto, arguments: Mapping[str, AttributeProto]) -> onnx.NodeProto:
    """The node with each reference to a function's attribute replaced, or dropped if the call has none."""
    if not any(attribute.ref_attr_name for attribute in node.attribute):
        return node
    resolved = onnx.NodeProto()
    resolved.CopyFrom(node)
    del resolved.attribute[:]
    for attribute in node.attribute:
        if source := arguments.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute:
            resolved.attribute.append(source)
            resolved.attribute[-1].name = attribute.name
    return resolved
