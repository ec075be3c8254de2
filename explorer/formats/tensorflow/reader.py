"""Reads a MetaGraph: its graph, with a signature's inputs and outputs, and the way to restore its variables."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from explorer.errors import ModelError
from explorer.formats.limits import check_all_nesting
from explorer.formats.op_schema import OpSchema
from explorer.formats.tensorflow.assets import Assets, asset_paths
from explorer.formats.tensorflow.checkpoint import Checkpoint, Restore
from explorer.formats.tensorflow.frame_assignment import gather_frames
from explorer.formats.tensorflow.graphs import GraphReader, Library, tensor_name
from explorer.formats.tensorflow.restoring import INIT_SIGNATURE, initialisers, saved_state
from explorer.formats.tensorflow.tables.control import INPUT
from explorer.formats.tensorflow.tables.lookups import from_text_file
from explorer.formats.tensorflow.tensors import shape_of, type_of
from explorer.formats.tensorflow.unfilled_tables import unfilled_table_notes
from explorer.formats.tensorflow.vocabularies import FillFromText
from explorer.formats.tf_family.signatures import InputSymbols, choose_signature
from explorer.graph import Gate, Network, Node, Shape, Signature, ValueType, Weight, While
from explorer.graph.builder import GraphDraft, NodeDraft, build
from explorer.graph.dtypes import STRING
from explorer.graph.pruning import with_functions_pruned
from explorer.graph.tf_frames import FrameGates, frame_of
from explorer.io.protobuf import text
from explorer.ops.array.creation import Constant
from explorer.ops.array.reshaping import Identity
from explorer.ops.base.unsupported import Refused
from explorer.ops.control_flow import Relay
from explorer.ops.state.variables import ByReference
from explorer.solver.control_flow.liveness import Liveness

_LAST_AMBIGUOUS_VERSION = 21  # up to this GraphDef version, an empty placeholder shape meant unknown
_LEFT_BY_FREEZING = "unused_control_flow_input"
_HOUSEKEEPING = re.compile(
    "Assign|ReadVariableOp|VarIsInitializedOp|IsVariableInitialized|StackPush"
    "|TensorArray(Write|Scatter|Split|Size)?V3|TensorList(Reserve|FromTensor|SetItem|PushBack)|EmptyTensorList"
)


def read_meta_graph(
    meta: Any, name: str, checkpoint: Checkpoint | None, assets: Assets, signature: str | None, debug_info: Any
) -> Network:
    entries = from_text_file(assets)
    if checkpoint:
        entries["RestoreV2"] = OpSchema("string string string -> dtypes", Restore(checkpoint))
    library = Library(meta.graph_def, meta.meta_info_def.stripped_op_list.op, entries, debug_info)
    nodes = GraphReader(library, meta.graph_def.node)
    signatures = {text(entry.key): entry.value for entry in meta.signature_def}
    key = choose_signature([key for key in signatures if key != INIT_SIGNATURE], signature)
    main = _Main(nodes, meta.graph_def.versions.producer)
    main.fix_saver_path(text(meta.saver_def.filename_tensor_name))
    main.bind_assets(assets, asset_paths(meta))
    if key is None:
        main.feed_placeholders()
    else:
        main.apply_signature(key, signatures[key])
    version = text(meta.meta_info_def.tensorflow_version)
    about = {"producer": version and f"TensorFlow {version}", "signature": key or ""}
    draft = main.draft()
    check_all_nesting(draft)  # the depths of frames and functions add up
    about = {label: fact for label, fact in about.items() if fact}
    network = with_functions_pruned(build(draft, name=name, format="TensorFlow", about=about, on_demand=True))
    if key is None:
        network = dataclasses.replace(
            network, graph=dataclasses.replace(network.graph, outputs=likely_outputs(network))
        )
    network = dataclasses.replace(network, notes=tuple(unfilled_table_notes(network)))
    if checkpoint is None and not initialisers(meta):
        return network
    return dataclasses.replace(network, saved_state=functools.cache(lambda: saved_state(network, meta, checkpoint)))


class _Main:
    """Chooses the inputs and outputs of the main graph."""

    def __init__(self, nodes: GraphReader, version: int) -> None:
        self._nodes, self._version = nodes, version
        self._graph = GraphDraft("main", [], [], [])
        self._names: dict[str, str] = {}
        """The signature's name for each of its tensors."""
        self._symbols = InputSymbols()

    def _producer(self, tensor: str) -> NodeDraft | None:
        return self._nodes.drafts.get(tensor.rpartition(":")[0])

    def fix_saver_path(self, tensor: str) -> None:
        """Makes the saver's file name a constant and not an input, since only the model's checkpoint is read."""
        node = self._producer(tensor_name(tensor))
        while node is not None and node.op_type == "PlaceholderWithDefault" and node.inputs:
            node.op, node = Identity(), self._producer(node.inputs[0])
        if node is not None and node.gate is Gate.INPUT:
            node.op, node.gate = Constant(Weight.of(np.array("", STRING))), None

    def bind_assets(self, assets: Assets, paths: Mapping[str, str]) -> None:
        """Gives the tensors that name assets their `paths`, as TensorFlow's loader does, and pins the tables' files."""
        for tensor, path in paths.items():
            if (node := self._producer(tensor_name(tensor))) is not None and len(node.outputs) == 1:
                node.op, node.gate, node.inputs = Constant(Weight.of(np.array(path, STRING))), None, []
                node.signature = Signature()
                assets.pin(path)
        for node in self._nodes.drafts.values():
            source = self._producer(node.inputs[-1]) if isinstance(node.op, FillFromText) else None
            if source and isinstance(source.op, Constant) and source.op.weight.dtype == STRING:
                for path in source.op.weight.array.flat[:1]:
                    assets.pin(path)

    def feed_placeholders(self) -> None:
        for node in self._nodes.drafts.values():
            if node.gate is Gate.INPUT and node.name.startswith(_LEFT_BY_FREEZING):
                node.op, node.gate = Refused("it is only left over from freezing the model"), None
            elif node.gate is Gate.INPUT or self._default(node) is not None:
                shape = node.source.shape("shape") if isinstance(node.attributes.get("shape"), tuple) else None
                is_ambiguous = (
                    shape == () and node.op_type == "Placeholder" and 0 < self._version <= _LAST_AMBIGUOUS_VERSION
                )
                self._feed(node, node.outputs[0], node.attributes.get("dtype"), None if is_ambiguous else shape)

    def _default(self, node: NodeDraft) -> Weight | None:
        if node.op_type != "PlaceholderWithDefault" or type(node.op) is not Relay:
            return None
        source = self._producer(node.inputs[0])
        return source.op.weight if source and isinstance(source.op, Constant) and not source.after else None

    def _feed(self, node: NodeDraft, name: str, dtype: Any, shape: Shape | None) -> None:
        if (default := self._default(node)) is not None:
            self._graph.weights[name] = default
        sizes = self._symbols.fill(name, shape)
        self._graph.inputs.append(name)
        self._graph.declared[name] = ValueType(dtype if isinstance(dtype, np.dtype) else None, sizes)
        node.op, node.gate, node.after, node.bodies = INPUT, Gate.INPUT, [], []

    def apply_signature(self, key: str, signature: Any) -> None:
        unfed = Refused(f"it is no input of the signature {key!r}; load the model with another")
        for other in self._nodes.drafts.values():
            if other.gate is Gate.INPUT:
                other.op, other.gate = unfed, None
        for name, tensor, known in self._tensors(key, signature.inputs):
            node = self._producer(tensor)
            if node is None or len(node.outputs) != 1 or tensor in self._names:
                raise ModelError(f"The input {name!r} feeds '{tensor}', which is not implemented for such a tensor.")
            self._names[tensor] = name
            # Old exports may state a wrong dtype in the signature. TensorFlow goes by the graph.
            self._feed(node, name, node.attributes.get("dtype", known.dtype), known.shape)
        for name, tensor, known in self._tensors(key, signature.outputs):
            name = f"outputs/{name}" if name in self._graph.inputs else name
            if tensor in self._names:  # a value has one name, so a second needs a copy
                self._graph.nodes.append(
                    NodeDraft(f"{name} copy", "Identity", [tensor], [name], Identity(), synthetic=True)
                )
            self._names.setdefault(tensor, name)
            self._graph.outputs.append(name)
            self._graph.declared[name] = known

    def _tensors(self, key: str, entries: Iterable[Any]) -> Iterable[tuple[str, str, ValueType]]:
        for entry in sorted(entries, key=lambda entry: text(entry.key)):
            name, tensor, dtype = text(entry.key), tensor_name(text(entry.value.name)), type_of(entry.value.dtype)
            if not entry.value.name:
                raise ModelError(
                    f"{name!r} of the signature {key!r} is a sparse or composite tensor, which is not implemented. "
                    "Export the model with plain tensors."
                )
            shape = shape_of(entry.value.tensor_shape) if entry.value.HasField("tensor_shape") else None
            yield name, self._nodes.resolve(tensor), ValueType(None if isinstance(dtype, str) else dtype, shape)

    def draft(self) -> GraphDraft:
        nodes = [*self._nodes.drafts.values(), *self._graph.nodes]
        for node in nodes:
            node.inputs = [self._names.get(name, name) for name in node.inputs]
            node.outputs = [self._names.get(name, name) for name in node.outputs]
        aliases: dict[str, tuple[str, ...]] = {name: (tensor,) for tensor, name in self._names.items()}
        return dataclasses.replace(self._graph, nodes=gather_frames(nodes), aliases=aliases)


def likely_outputs(network: Network) -> tuple[str, ...]:
    """For a graph without a signature: the outputs that nothing reads or waits for, except TensorFlow's bookkeeping."""
    awaited = {name for node in network.nodes for name in node.after}
    liveness, unrunnable = Liveness(network, network.graph), _unrunnable(network)

    def is_end(node: Node) -> bool:
        return node.name not in awaited and not any(network.consumers[name] for name in node.outputs)

    def is_left_over(node: Node) -> bool:
        if results := _results_of_its_loop(network, node):  # such as a counter, when another result is used
            return not all(map(is_end, results))
        is_idle = node.gate is Gate.INPUT or not (node.inputs or node.after)
        is_snapshot = isinstance(node.op, ByReference) and node.op_type == "Identity"
        return is_idle or is_snapshot or node.name in unrunnable or bool(_HOUSEKEEPING.match(node.op_type))

    ends = [node for node in network.graph.nodes if node.outputs and is_end(node)]
    ends = [node for node in ends if all(test.outcome is None for test in liveness.values[node.outputs[0]])]
    chosen = [node for node in ends if not is_left_over(node)] or ends
    return tuple(name for node in chosen for name in node.outputs[: 1 if node.gate is Gate.MERGE else None])


def _results_of_its_loop(network: Network, node: Node) -> list[Node]:
    """If the node is one of those that TensorFlow puts after a loop, one for each loop variable, all of them."""
    if node.gate is Gate.EXIT:
        return FrameGates(network, frame_of(network, node)).exits
    loop = network.producer(node.inputs[0]) if node.op_type == "Identity" and node.inputs else None
    if loop is None or not isinstance(loop.op, While) or not node.name.startswith(f"{loop.name}/"):
        return []
    return [reader for name in loop.outputs for reader in network.consumers[name]]


def _unrunnable(network: Network) -> set[str]:
    """The nodes that do external I/O, as a saver does, or depend on one that does."""
    found: set[str] = set()
    for node in network.graph.nodes:
        earlier = [*node.after, *(network.values[name].producer for name in node.inputs)]
        inside = node.walk()
        if not found.isdisjoint(earlier) or any(isinstance(n.op, Refused) or n.op_type == "RestoreV2" for n in inside):
            found.add(node.name)
    return found
