"""onnxruntime as the other side.

One run of the whole model gives every top-level value. A body's values cannot be asked of onnxruntime, so for those
our machine walks the body, from the operands that onnxruntime had, and has onnxruntime run each node in it.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import onnx
from onnx import helper
from onnx.external_data_helper import uses_external_data

from explorer.analysis.compare.sides.base import Follower, IsAwaited, ModelSide, Run
from explorer.debugger.search import Iterations
from explorer.engines.ort import CPU, import_onnxruntime, quiet_options
from explorer.engines.ort.engine import OnnxRuntimeEngine
from explorer.engines.ort.values import is_numpy_type
from explorer.errors import InputError, ModelError, NodeError
from explorer.evaluator import Kernel, Machine, Memory, Program
from explorer.evaluator.runner import report_progress, run
from explorer.formats.onnx import rewriting
from explorer.formats.onnx.reader import nested_nodes
from explorer.formats.onnx.tensors import dtype_of
from explorer.formats.registry import format_of
from explorer.graph import Category, Loop, Network, Node, OperandError
from explorer.graph.persistent_list import ListValue
from explorer.graph.rewriting import Rewrite

_LONGEST_SEQUENCE = 16


class RuntimeSide:
    title = "onnxruntime"

    def __init__(self, model: ModelSide, inputs: Mapping[str, Any]) -> None:
        self.network = network = model.network
        check_format(network)
        self._model = model
        self._sessions, self._engine = Sessions(network), OnnxRuntimeEngine(network)
        self.failure: NodeError | None = None
        self.values: dict[str, Any] = {}
        self.declined: set[str] = set()
        """The values in bodies that onnxruntime could not compute."""
        self._program: Program | None = None
        if any(isinstance(node.op, Loop) for node in network.nodes):
            _check_that_it_ends(model)
        start = model.begin()
        try:
            self.values = self._run_whole(inputs, lambda: report_progress(start))
        except NodeError as failure:
            self.failure = failure

    def _run_whole(self, inputs: Mapping[str, Any], meanwhile: Callable[[], None]) -> dict[str, Any]:
        return self._sessions.run_whole(inputs, meanwhile)

    def follow(self, node: Node, is_awaited: IsAwaited) -> Follower | None:
        """A run through the bodies of a top-level node. None if the whole run did not give all its operands."""
        made = [name for name in node.reads if self.network.values[name].weight is None]
        if not all(name in self.values for name in made):
            return None
        if self._program is None:
            self._program = self._model.program.with_kernels(self._runtime_kernel)
        machine = Machine(self._program, self.values, Memory())
        machine.frames[0].pc = self.network.graph.nodes.index(node)
        return Follower(Run(machine, self._model.max_steps), is_awaited)

    def _runtime_kernel(self, node: Node, own: Kernel) -> Kernel:
        """Has onnxruntime run the node. If it cannot, our kernel runs instead, and the outputs are not compared."""
        if node.op.category is Category.CONSTANT:
            return own
        runtime_kernel = self._engine.runtime_kernel(node)

        def kernel(*arguments: Any) -> Any:
            # onnxruntime would copy every item in every iteration. The loop's result is still compared.
            if not (node.op.category is Category.CONTAINER and any(map(_is_long_sequence, arguments))):
                with contextlib.suppress(OperandError):
                    return runtime_kernel(*arguments)
            self.declined.update(node.outputs)
            return own(*arguments)

        return kernel


def check_format(network: Network) -> None:
    if "onnxruntime" not in format_of(network).runtimes:
        raise InputError(
            f"onnxruntime runs only ONNX models, and this one is {network.format}. "
            "Compare it with its conversion to ONNX, or with saved tensors."
        )


def _check_that_it_ends(model: ModelSide) -> None:
    """Runs the model on our machine first, because onnxruntime has no limit on steps."""
    run(machine := model.begin(), model.max_steps)
    if not machine.finished and not machine.failure:
        raise InputError(
            f"The model made {model.max_steps:,} steps without finishing, and was stopped {machine.position}. "
            "If it never ends, look inside with model.debug(); if it does, raise max_steps."
        )


class RuntimeFollower:
    """One pass over onnxruntime's values, in the order in which the model computes them."""

    def __init__(self, side: RuntimeSide, is_awaited: IsAwaited) -> None:
        self._side, self._is_awaited = side, is_awaited
        self._inside: tuple[Node, Follower | None] | None = None

    def fetch(self, names: Collection[str], iterations: Iterations) -> dict[str, Any]:
        network, values = self._side.network, self._side.values
        around = [node for name in names for node in network.enclosing(network.values[name])]
        if not around:
            return {name: values[name] for name in names if name in values}
        if self._inside is None or self._inside[0] is not around[0]:
            self._inside = around[0], self._side.follow(around[0], self._is_awaited)
        found = {} if self._inside[1] is None else self._inside[1].fetch(names, iterations)
        return {name: data for name, data in found.items() if name not in self._side.declined}


def _is_long_sequence(data: Any) -> bool:
    return isinstance(data, ListValue) and len(data) > _LONGEST_SEQUENCE


class Sessions:
    """Has onnxruntime run a whole model."""

    def __init__(self, network: Network) -> None:
        self._module = import_onnxruntime()
        graph = network.source.model.graph
        unfeedable = (each for each in graph.initializer if getattr(dtype_of(each.data_type), "isbuiltin", 1) != 1)
        attributes = (attribute for node in nested_nodes(graph.node) for attribute in node.attribute)
        inner = (tensor for attribute in attributes for tensor in (attribute.t, *attribute.g.initializer))
        if any(map(uses_external_data, (*inner, *unfeedable))):
            network = rewriting.rewrite(network, Rewrite(lambda name: network.values[name].declared))  # embeds them
        self._network = network
        self._proto: onnx.ModelProto = network.source.model

    def _session(self, proto: onnx.ModelProto) -> Any:
        options = quiet_options()
        options.enable_cpu_mem_arena = False
        return self._module.InferenceSession(proto.SerializeToString(), options, [CPU])

    def run_whole(self, inputs: Mapping[str, Any], meanwhile: Callable[[], None]) -> dict[str, Any]:
        """Returns every top-level value that NumPy can hold. Raises a NodeError if a node fails."""
        network, proto = self._network, onnx.ModelProto()
        names = {network.values[name].file_name: name for name in network.graph.values if network.maker(name)}
        proto.CopyFrom(self._proto)
        listed = {info.name for info in proto.graph.output}
        proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in listed)
        feed = self._as_inputs(proto.graph) | {network.values[name].file_name: data for name, data in inputs.items()}
        unread = {network.values[name].file_name for name in network.required_inputs if not network.consumers[name]}
        for at, info in reversed(list(enumerate(proto.graph.input))):
            if info.name in unread and info.name not in feed and info.name not in listed:
                del proto.graph.input[at]
        try:
            session = self._session(proto)
            asked = [each.name for each in session.get_outputs() if is_numpy_type(each.type)]
            results = self._run_stoppably(session, asked, feed, meanwhile) if asked else []
        except Exception as error:  # its errors have no base of their own
            raise self._explained(" ".join(str(error).split())) from None
        return {**inputs, **{names.get(name, name): data for name, data in zip(asked, results, strict=True)}}

    def _run_stoppably(self, session: Any, asked: list[str], feed: Any, meanwhile: Callable[[], None]) -> list[Any]:
        """Runs on a thread, because onnxruntime does not react to a KeyboardInterrupt."""
        options = self._module.RunOptions()
        with ThreadPoolExecutor(1) as pool:
            try:
                running = pool.submit(session.run, asked, feed, options)
                while not wait([running], timeout=0.1).done:
                    meanwhile()
            finally:
                options.terminate = True
        return running.result()

    def _as_inputs(self, graph: onnx.GraphProto) -> dict[str, Any]:
        """Turns external weights into inputs, so that onnxruntime opens no file, and returns their arrays."""
        values = (self._network.values[name] for name in self._network.graph.values)
        weights = {value.file_name: value.weight for value in values if value.weight is not None}
        listed, feed = {info.name for info in graph.input}, {}
        for at, tensor in reversed(list(enumerate(graph.initializer))):
            if uses_external_data(tensor):
                feed[tensor.name] = weights[tensor.name].array
                if tensor.name not in listed:
                    graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
                del graph.initializer[at]
        return feed

    def _explained(self, message: str) -> Exception:
        """Converts onnxruntime's message to an error that names the node, if the message identifies one."""
        blamed = re.findall(r"while running (\S+) node\. Name:'(.*?)' Status", message)
        for op_type, name in reversed(blamed):  # the innermost comes last
            nodes = [node for node in self._network.nodes if (node.op_type, node.file_name) == (op_type, name)]
            if len(nodes) == 1:
                return NodeError(f"{nodes[0].title} failed: {message.rpartition('Status Message: ')[2]}", nodes[0].name)
        return ModelError(f"onnxruntime cannot run this model, so there is nothing to compare it with: {message}")
