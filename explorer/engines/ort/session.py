"""One node as a model of its own, in an onnxruntime session."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
from onnx import helper, numpy_helper
from onnx.external_data_helper import uses_external_data

from explorer.engines.ort.providers import Providers, reason_of, session_options
from explorer.engines.ort.values import from_ort_value, is_numpy_array, is_numpy_type, to_feed, to_ort_value, type_proto
from explorer.formats.onnx.reader import nested_nodes
from explorer.formats.onnx.tensors import code_of
from explorer.graph import Array, Node, OperandError, Weight
from explorer.graph.dtypes import STRING
from explorer.graph.operation import CannotRun

_IR_VERSION = 8
_LARGEST_EMBEDDED = 4096  # bytes; shape inference must be able to read small tensors, such as axes


@dataclass(frozen=True)
class NodeModel:
    """All that a session needs to know about a node, apart from its operands."""

    node: Node
    opsets: Mapping[str, int]
    providers: Providers
    threads: int

    def proto(self, seed: int | None = None) -> onnx.NodeProto:
        """The node with its values named by position. It refers to no file, so that onnxruntime opens none."""
        node, proto = self.node, onnx.NodeProto()
        proto.CopyFrom(node.source)
        proto.domain = node.domain
        for field in ("name", "doc_string", "metadata_props"):  # so that equal nodes can share a session
            proto.ClearField(field)
        proto.input[:] = [name and f"in{at}" for at, name in enumerate(node.inputs)]
        proto.output[:] = [name and f"out{at}" for at, name in enumerate(node.outputs)]
        for attribute in proto.attribute:
            if attribute.HasField("t") and isinstance(weight := node.attributes[attribute.name], Weight):
                attribute.t.CopyFrom(numpy_helper.from_array(weight.array))
        if node.captures or any(map(uses_external_data, _tensors(proto))):
            raise CannotRun("onnxruntime cannot run it alone, because its attributes refer to outside values or files")
        if seed is not None:
            proto.attribute.append(helper.make_attribute("seed", seed if node.op_type == "Dropout" else float(seed)))
        return proto


def _tensors(proto: onnx.NodeProto) -> list[onnx.TensorProto]:
    attributes = [attribute for node in nested_nodes([proto]) for attribute in node.attribute]
    sparse = [part for each in attributes for part in (each.sparse_tensor, *each.g.sparse_initializer)]
    dense = [tensor for each in attributes for tensor in (each.t, *each.tensors, *each.g.initializer)]
    return dense + [tensor for each in sparse for tensor in (each.values, each.indices)]


class NodeSession:
    """Runs a node on operands of fixed dtypes and ranks and, `with_sizes`, of fixed shapes.

    The operands at the positions in `stored` become initializers, as they are in the whole model. onnxruntime packs
    those once, and for some ops it then takes another path that gives other bits.
    """

    def __init__(
        self,
        model: NodeModel,
        operands: Sequence[Any],
        stored: Collection[int],
        seed: int | None = None,
        *,
        with_sizes: bool = False,
    ) -> None:
        proto = model.proto(seed)
        self.initializers = [(at, operands[at]) for at in stored]
        self.inputs = [(name, at) for at, name in enumerate(proto.input) if name and at not in stored]
        self.outputs = [name for name in proto.output if name]
        self._is_given = list(map(bool, proto.output))
        self._shared: dict[str, Any] = {}
        """The large initializers, whose memory the session uses but does not own."""
        typed = [[operands[1]], *operands[1:]] if proto.op_type == "SequenceInsert" else operands  # it may be empty
        graph = helper.make_graph(
            [proto],
            "node",
            [onnx.ValueInfoProto(name=name, type=type_proto(typed[at], with_sizes)) for name, at in self.inputs],
            [onnx.ValueInfoProto(name=name) for name in self.outputs],
            [self._initializer(proto.input[at], array) for at, array in self.initializers],
        )
        imports = [helper.make_opsetid(*entry) for entry in model.opsets.items()]
        serialised = helper.make_model(graph, opset_imports=imports, ir_version=_IR_VERSION).SerializeToString()
        is_shareable = not self._shared and not model.node.op.stateful
        try:
            self._session = model.providers.open(
                model.node, serialised, lambda: self._options(model.threads), is_shareable
            )
        except Warning:  # the user has turned warnings into errors
            raise
        except Exception as error:  # onnxruntime's errors have no base class of their own
            raise CannotRun(f"onnxruntime cannot run it: {reason_of(error)}") from None
        takes_numpy = all(is_numpy_array(operands[at]) for _, at in self.inputs)
        types = [output.type for output in self._session.get_outputs()]
        self._gives_numpy = all(map(is_numpy_type, types))
        self.is_plain = takes_numpy and self._gives_numpy and all(proto.output) and "seq(" not in "".join(types)
        """Whether `run_plain` can stand in for `run`, because no operand or result needs converting."""
        # The public `run` only adds checks that the session repeats, and they take a fifth of a small node's time.
        self.run_plain = self._session._sess.run

    def _initializer(self, name: str, array: Array) -> onnx.TensorProto:
        if array.nbytes <= _LARGEST_EMBEDDED or array.dtype == STRING:
            return numpy_helper.from_array(array, name)
        self._shared[name] = to_ort_value(array)
        tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=code_of(array.dtype))
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=name)
        return tensor

    def _options(self, threads: int) -> Any:
        options = session_options(threads)
        if self._shared:
            options.add_external_initializers(list(self._shared), list(self._shared.values()))
        for name, value in self._shared.items():
            options.add_initializer(name, value)  # without this, the session keeps a copy
        return options

    def run(self, operands: Sequence[Any]) -> tuple[Any, ...]:
        """One result for each output of the node, with None for one that is omitted."""
        try:
            if not self._gives_numpy:
                feed = {name: to_ort_value(operands[at]) for name, at in self.inputs}
                results = list(map(from_ort_value, self._session.run_with_ort_values(self.outputs, feed)))
            else:
                results = self._session.run(self.outputs, {name: to_feed(operands[at]) for name, at in self.inputs})
        except Exception as error:
            kind = CannotRun if type(error).__name__ in ("NotImplemented", "EPFail", "RuntimeError") else OperandError
            raise kind(f"onnxruntime says: {reason_of(error)}") from None
        remaining = iter(results)
        return tuple(next(remaining) if is_given else None for is_given in self._is_given)
