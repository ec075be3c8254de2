"""The local functions of a model that is being written. A call whose body has changed gets a function of its own."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set

import onnx

from explorer.formats.onnx.reader import nested_nodes
from explorer.graph import Call, Network, Node

_Key = tuple[str, str, str]


class Functions:
    """Adds to the functions of `model`. `changed` are the calls whose bodies differ from their functions."""

    def __init__(self, network: Network, model: onnx.ModelProto, changed: Set[Node]) -> None:
        self._network, self._model = network, model
        self._originals = {(each.domain, each.name, each.overload): each for each in model.functions}
        self._in_use = {_key(node) for node in network.nodes if is_call(node) and node not in changed}
        self._variants: dict[tuple[_Key, bytes], str] = {}

    def specialise(self, call: Node, nodes: Sequence[onnx.NodeProto]) -> str:
        """Returns the name of a function like that of `call`, but with these nodes, which have unique names.

        It takes the place of the original function if no other call needs that.
        """
        key = _key(call)
        function = onnx.FunctionProto()
        function.CopyFrom(self._originals[key])
        del function.node[:]
        function.node.extend(nodes)
        self._restore_file_names(call, function)
        contents = key, function.SerializeToString(deterministic=True)
        if contents not in self._variants:
            if key in self._in_use:
                function.name = self._fresh_name(function.name)
                self._model.functions.append(function)
            else:
                self._originals[key].CopyFrom(function)
                self._in_use.add(key)
            self._variants[contents] = function.name
        return self._variants[contents]

    def _fresh_name(self, name: str) -> str:
        taken = {each.name for each in self._model.functions}
        return next(fresh for number in itertools.count(2) if (fresh := f"{name}_{number}") not in taken)

    def _restore_file_names(self, call: Node, function: onnx.FunctionProto) -> None:
        bodies = (body for node in call.walk() for body in node.bodies)
        values = {name: self._network.values[name].file_name for body in bodies for name in body.values}
        labels = {node.name: node.file_name for node in call.walk()}
        for node in nested_nodes(function.node):
            node.name = labels.get(node.name, node.name)
            node.input[:], node.output[:] = _renamed(node.input, values), _renamed(node.output, values)
        for graph in _graphs_in(function):
            for each in (*graph.input, *graph.output, *graph.value_info, *graph.initializer):
                each.name = values.get(each.name, each.name)


def is_call(node: Node) -> bool:
    return isinstance(node.op, Call) and bool(node.bodies)


def forget_sizes(function: onnx.FunctionProto) -> None:
    """Removes the sizes that a function declares. Runtimes trust them, and an edit may have made them false."""
    del function.value_info[:]
    for graph in _graphs_in(function):
        del graph.value_info[:]
        for info in (*graph.input, *graph.output):
            for dim in info.type.tensor_type.shape.dim:
                dim.ClearField("value")


def _key(call: Node) -> _Key:
    return call.source.domain, call.source.op_type, call.source.overload


def _renamed(names: Iterable[str], new: Mapping[str, str]) -> list[str]:
    return [new.get(name, name) for name in names]


def _graphs_in(function: onnx.FunctionProto) -> Iterator[onnx.GraphProto]:
    return (each.g for node in nested_nodes(function.node) for each in node.attribute if each.HasField("g"))
