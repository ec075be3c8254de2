"""Writes the changes of a `Retyping`: Cast nodes, and the attributes that state a result's dtype."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from explorer.formats.onnx.guards import opset_of
from explorer.formats.onnx.reader import nested_nodes
from explorer.formats.onnx.tensors import code_of
from explorer.graph import Graph, Network, Node
from explorer.graph.dtypes import DType
from explorer.graph.rewriting import Retyping

_NUMBERED_TYPES = 6  # before this opset, Cast takes the name of a type
_CASTS_BFLOAT16 = 13


class CastWriter:
    """Casts a value at most once in each graph, and always from the dtype that it was made in."""

    def __init__(self, network: Network, retyping: Retyping, fresh: Callable[[str], str]) -> None:
        self._network, self._retyping, self._fresh = network, retyping, fresh
        self._opset = opset_of(network) or _CASTS_BFLOAT16
        self._casts: dict[Graph, dict[tuple[str, DType], onnx.NodeProto]] = defaultdict(dict)
        self._renamed: dict[str, str] = {}
        """The model's outputs keep their names. So the value that is cast to one of them needs another."""
        main = network.graph
        for at, dtype in retyping.results.get(main, {}).items():
            if (name := main.outputs[at]) not in self._renamed:
                self._renamed[name] = fresh(f"{name}.{retyping.dtypes[name].name}")
                self._casts[main][name, dtype] = self._cast_node(name, name, dtype)

    def retype_node(self, node: Node, graph: Graph, proto: onnx.NodeProto) -> None:
        """Makes the `proto` of a node in `graph` read its operands, and give its results, in their new dtypes."""
        proto.input[:] = self._read(graph, list(proto.input), self._retyping.operands.get(node, {}))
        proto.output[:] = [self._renamed.get(name, name) for name in proto.output]
        if node.outputs and (dtype := self._retyping.dtypes.get(node.outputs[0])) is not None:
            self._state_dtype(node, proto, dtype)

    def retype_ports(self, graph: Graph, proto: onnx.GraphProto) -> None:
        """Corrects what `proto` declares about the values of `graph`."""
        for info in (*proto.input, *proto.output, *proto.value_info):
            if info.name in self._retyping.dtypes:
                info.type.tensor_type.elem_type = code_of(self._retyping.dtypes[info.name])
        dtypes = self._retyping.results.get(graph, {})
        for at, name in enumerate(self._read(graph, graph.outputs, dtypes)):
            proto.output[at].name = name
            if at in dtypes:
                proto.output[at].type.tensor_type.elem_type = code_of(dtypes[at])

    def with_casts(self, graph: Graph, nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
        """The nodes of `graph`, with each cast before its first reader. The casts of its results come last."""
        self._read(graph, graph.outputs, self._retyping.results.get(graph, {}))
        pending, ordered = {cast.output[0]: cast for cast in self._casts[graph].values()}, []
        for node in nodes:
            ordered += [pending.pop(name) for name in node.input if name in pending]
            ordered.append(node)
        return [*ordered, *pending.values()]

    def finish(self, model: onnx.ModelProto) -> None:
        """Removes the types that functions declare, and imports the standard opset where only casts need it."""
        for function in model.functions:
            del function.value_info[:]
        for imports, nodes in [
            (model.opset_import, model.graph.node),
            *((f.opset_import, f.node) for f in model.functions),
        ]:
            is_imported = any(entry.domain in ("", "ai.onnx") for entry in imports)
            if not is_imported and any(not node.domain for node in nested_nodes(nodes)):
                imports.add(domain="", version=self._opset)

    def _read(self, graph: Graph, names: Sequence[str], dtypes: Mapping[int, DType]) -> list[str]:
        """The names to write for these values, of which those at the positions in `dtypes` are cast."""
        return [
            self._cast(graph, name, dtypes[at]) if at in dtypes else self._renamed.get(name, name)
            for at, name in enumerate(names)
        ]

    def _cast(self, graph: Graph, name: str, dtype: DType) -> str:
        casts = self._casts[graph]
        if (name, dtype) not in casts:
            casts[name, dtype] = self._cast_node(name, self._fresh(f"{name}.{dtype.name}"), dtype)
        return casts[name, dtype].output[0]

    def _cast_node(self, name: str, result: str, dtype: DType) -> onnx.NodeProto:
        label = self._fresh(f"{name}.to_{dtype.name}")
        return helper.make_node("Cast", [self._renamed.get(name, name)], [result], label, to=self._type(dtype))

    def _type(self, dtype: DType) -> int | str:
        return code_of(dtype) if self._opset >= _NUMBERED_TYPES else onnx.TensorProto.DataType.Name(code_of(dtype))

    def _state_dtype(self, node: Node, proto: onnx.NodeProto, dtype: DType) -> None:
        if (node.domain, node.op_type) == ("", "Cast"):
            stated = helper.make_attribute("to", self._type(dtype))
        elif (node.domain, node.op_type) == ("", "ConstantOfShape"):
            fill = node.attributes.get("value", np.zeros(1))
            stated = helper.make_attribute("value", numpy_helper.from_array(getattr(fill, "array", fill).astype(dtype)))
        else:
            return
        others = [attribute for attribute in proto.attribute if attribute.name != stated.name]
        del proto.attribute[:]
        proto.attribute.extend([stated, *others])
