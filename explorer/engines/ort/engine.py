"""The engine that has onnxruntime run each node."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Collection
from typing import Any

import numpy as np
import onnx

from explorer.engines.ort import ONNXRUNTIME
from explorer.engines.ort.kernels import NodeKernel, RandomKernel, may_pack_weights
from explorer.engines.ort.providers import Providers
from explorer.engines.ort.session import NodeModel
from explorer.evaluator.engine import Engine, Kernel
from explorer.evaluator.instructions import SMALL_BYTES
from explorer.graph import Call, Category, Loop, Network, Node, Origin, Provider, Weight, prepared
from explorer.graph.edges import edges
from explorer.graph.traversal import copy_chain
from explorer.notes import Note
from explorer.ops.array.creation import Constant
from explorer.ops.base.unsupported import Malformed, Refused
from explorer.phrases import quoted

_PASS_VALUES_ON = {
    *("Constant", "Identity", "CastMap", "DictVectorizer", "Optional", "OptionalGetElement", "OptionalHasElement"),
    *("SequenceAt", "SequenceConstruct", "SequenceEmpty", "SequenceErase", "SequenceInsert", "SequenceLength"),
}
"""Ops that hand on whole tensors or read a map. The machine runs them; onnxruntime would copy every item each time."""
_UNREPEATABLE = {"BiasDropout", "BitmaskBiasDropout", "BitmaskDropout"}
"""Random ops that the explorer does not know as such, so it could not number their draws."""

_FUSIONS = Note(
    "Each node runs alone, with optimisations off. By default a whole-graph run fuses nodes and folds constants, "
    'which can change the numbers. To measure that, use explorer.compare(model, "onnxruntime", optimise="all").',
    "whole_graph_fusions",
)
_FLOAT16 = Note(
    "Each float16 value is rounded to float16 here. On the CPU, onnxruntime computes most float16 ops in float32, and "
    "a whole-graph run drops the casts between them, so it rounds less often and may not overflow where this does.",
    "whole_graph_float16",
)


class OnnxRuntimeEngine(Engine):
    """Keeps a session for each node, with the node's weights as initializers. Sessions are opened on first use."""

    name = ONNXRUNTIME

    def __init__(self, network: Network, providers: Any = None, threads: int = 1) -> None:
        self._network, self._threads = network, threads
        self.providers = Providers(providers)
        self.options = {} if providers is None else {"providers": self.providers.usable}
        self.options |= {} if threads == 1 else {"threads": threads}
        self._kernels: dict[Node, Kernel] = {}
        self._packed: set[Weight] = set()
        self._repacked_bytes = 0
        model = network.source.model
        imports = (entry for owner in (*model.functions, model) for entry in owner.opset_import)
        self._opsets = {"" if entry.domain == "ai.onnx" else entry.domain: entry.version for entry in imports}

    def for_network(self, network: Network) -> Engine:
        return OnnxRuntimeEngine(network, **self.options)

    def _runs(self, node: Node) -> bool:
        if not node.computes or isinstance(node.op, Malformed | Refused) or node.source is None:
            return False
        is_left_out = node.op_type in _PASS_VALUES_ON or node.op_type in _UNREPEATABLE
        return not is_left_out and _is_known(node)

    def kernel(self, node: Node) -> Kernel | None:
        return self.runtime_kernel(node) if self._runs(node) else None

    def runtime_kernel(self, node: Node) -> Kernel:
        """onnxruntime's kernel for a node that computes, even for one that the engine leaves to the machine."""
        if node not in self._kernels:
            opsets = {domain: self._opsets.get(domain, 1) for domain in ("", node.domain)}
            threads = self._threads if node.op.category is Category.LAYER else 1  # each session has its own pool
            model = NodeModel(node, self._opsets | opsets if node.bodies else opsets, self.providers, threads)
            weights = {at: weight for at, name in enumerate(node.inputs) if name and (weight := self._weight(name))}
            if node.op.stateful:
                self._kernels[node] = RandomKernel(model)
            else:
                keeps_sessions = not may_pack_weights(node) or self._admit(weights.values())
                self._kernels[node] = NodeKernel(model, weights, keeps_sessions).run
        return self._kernels[node]

    def _admit(self, weights: Collection[Weight]) -> bool:
        """Whether one more session may keep packed copies of these weights.

        One copy of each is in proportion to the file. Any number of nodes may share a weight, so more copies must fit
        the budget for prepared weights.
        """
        extra = sum(weight.array.nbytes for weight in weights if weight in self._packed)
        if extra > SMALL_BYTES and self._repacked_bytes + extra > prepared.budget():
            return False
        self._packed.update(weights)
        self._repacked_bytes += extra
        return True

    def _weight(self, name: str) -> Weight | None:
        """The weight that a value is to onnxruntime, which makes Constants into initializers and inlines functions."""
        value, maker = self._network.values[name], self._network.maker(name)
        if maker is None:
            return value.weight if value.origin is Origin.WEIGHT else None
        if isinstance(maker.op, Call) and maker.name not in self._network.defects:
            return next((self._weight(edge.source) for edge in edges(maker) if edge.target == name), None)
        return maker.op.weight if isinstance(maker.op, Constant) else None

    def runtime_of(self, node: Node) -> str:
        if not self._runs(node):
            return ""
        provider = self.providers.of(node)
        return f"{ONNXRUNTIME} ({provider})" if provider else ONNXRUNTIME

    @property
    def notes(self) -> list[Note]:
        return [*self.providers.notes, *self._fixed_notes]

    @functools.cached_property
    def _fixed_notes(self) -> list[Note]:
        notes = [_FLOAT16, _FUSIONS] if _has_float16(self._network) else [_FUSIONS]
        with_kernel = (node for node in self._network.nodes if node.op.kernel_provider is not Provider.NONE)
        if foreign := [node for node in with_kernel if node.computes and not _is_known(node)]:
            op_types = quoted(dict.fromkeys(node.op_type for node in foreign))
            sentence = f"These ops do not run on onnxruntime, which does not know them: {op_types}."
            notes.insert(0, Note(sentence, "not_on_onnxruntime", [node.name for node in foreign]))
        if loops := [node.name for node in self._network.nodes if _ignores_condition(self._network, node)]:
            sentence = (
                "These loops have no condition as an input, so they ignore their body's, as ONNX specifies: "
                f"{quoted(loops)}. A whole-graph run obeys it, and may stop earlier."
            )
            notes.insert(0, Note(sentence, "whole_graph_loop", loops))
        return notes


def _ignores_condition(network: Network, node: Node) -> bool:
    """Whether a node is a Loop without a `cond` input, whose body computes a condition that may be false."""
    if node.op_type != "Loop" or not isinstance(node.op, Loop) or node.op.condition is not None:
        return False
    (body,) = node.bodies
    return copy_chain(network, body.outputs[0])[-1] != body.inputs[1]


def _is_known(node: Node) -> bool:
    return (node.domain, node.op_type) in _known_ops()


@functools.cache
def _known_ops() -> frozenset[tuple[str, str]]:
    """The ops of the installed build. Its other interfaces do not tell an unknown op from a faulty node."""
    schemas = importlib.import_module("onnxruntime.capi.onnxruntime_pybind11_state").get_all_operator_schema()
    return frozenset((schema.domain, schema.name) for schema in schemas)


def _has_float16(network: Network) -> bool:
    """Whether the file declares, stores or casts to a float16 tensor."""
    dtypes = (value.weight.dtype if value.weight else value.declared.dtype for value in network.values.values())
    casts = (node.attributes.get("to") for node in network.nodes if node.op_type == "Cast")
    return np.dtype(np.float16) in dtypes or onnx.TensorProto.FLOAT16 in casts
