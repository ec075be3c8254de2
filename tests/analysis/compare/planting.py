"""Copies of an ONNX model with one node changed, or with every name changed."""

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper

SWAPS = {
    "Add": "Sub", "Sub": "Add", "Mul": "Add", "Div": "Mul", "Pow": "Mul", "Relu": "Abs", "Tanh": "Sigmoid",
    "Sigmoid": "Tanh", "Erf": "Tanh", "Sqrt": "Abs", "Neg": "Abs", "Identity": "Neg", "Sin": "Cos", "Cos": "Sin",
    "Softmax": "LogSoftmax", "ReduceMean": "ReduceMax", "ReduceMax": "ReduceMin", "ReduceSum": "ReduceMean",
    "Less": "Greater", "Greater": "Less", "Equal": "Less", "And": "Or", "Not": "Identity", "ArgMax": "ArgMin",
    "GlobalAveragePool": "GlobalMaxPool", "Min": "Max", "Max": "Min", "Gelu": "Relu",
}  # fmt: skip


def graphs(model):
    """The main graph, the functions, and every body."""

    def within(graph):
        yield graph
        for node in graph.node:
            for attribute in node.attribute:
                if attribute.type == AttributeProto.GRAPH:
                    yield from within(attribute.g)

    return [graph for outermost in (model.graph, *model.functions) for graph in within(outermost)]


def nodes(model):
    return [node for graph in graphs(model) for node in graph.node]


def copy(model):
    return onnx.ModelProto.FromString(model.SerializeToString())


def with_node_names(model):
    """So that a test can say which node it changed."""
    model = copy(model)
    for at, node in enumerate(nodes(model)):
        node.name = f"node{at}"
    return model


def changes(model):
    """Each change that can be planted, as (the node's name, a kind, a detail)."""
    weights = {tensor.name for graph in graphs(model) for tensor in getattr(graph, "initializer", ())}
    numbers = (
        AttributeProto.INT,
        AttributeProto.INTS,
        AttributeProto.FLOAT,
        AttributeProto.FLOATS,
        AttributeProto.TENSOR,
    )
    for node in nodes(model):
        if node.op_type in SWAPS and not node.domain:
            yield node.name, "op", SWAPS[node.op_type]
        yield from ((node.name, "weight", at) for at, name in enumerate(node.input) if name in weights)
        yield from (
            (node.name, "attribute", each.name)
            for each in node.attribute
            if each.type in numbers and not each.ref_attr_name
        )
        if node.op_type == "If":
            yield node.name, "branches", None


def planted(model, name, kind, detail):
    model = copy(model)
    (node,) = [node for node in nodes(model) if node.name == name]
    if kind == "op":
        node.op_type = detail
    elif kind == "branches":
        first, second = node.attribute
        first.name, second.name = second.name, first.name
    elif kind == "weight":  # a copy of it, since other nodes may read it too
        tensor = next(t for g in graphs(model) for t in getattr(g, "initializer", ()) if t.name == node.input[detail])
        node.input[detail] = "planted"
        model.graph.initializer.append(_changed(tensor, "planted"))
    else:
        (attribute,) = [each for each in node.attribute if each.name == detail]
        attribute.CopyFrom(
            helper.make_attribute(detail, _other(helper.get_attribute_value(attribute)), attr_type=attribute.type)
        )
    return model


def _other(setting):
    if isinstance(setting, onnx.TensorProto):
        return _changed(setting, setting.name)
    if isinstance(setting, list):
        return setting[::-1] if setting != setting[::-1] else [each + 1 for each in setting]
    return setting * 2 + 0.5 if isinstance(setting, float) else 0 if setting else 1


def _changed(tensor, name):
    array = numpy_helper.to_array(tensor)
    changed = ~array if array.dtype == bool else array * 1.5 + 0.25 if array.dtype.kind == "f" else array ^ 1
    return numpy_helper.from_array(np.asarray(changed, array.dtype), name)


def renamed(model):
    """Inputs and outputs too."""
    model, names = copy(model), {"": ""}

    def new(name):
        return names.setdefault(name, f"v{len(names)}")

    for graph in graphs(model):
        for node in graph.node:
            node.name, node.input[:], node.output[:] = "", [*map(new, node.input)], [*map(new, node.output)]
        if isinstance(graph, onnx.FunctionProto):
            graph.input[:], graph.output[:] = [*map(new, graph.input)], [*map(new, graph.output)]
        else:
            for each in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
                each.name = new(each.name)
    return model
