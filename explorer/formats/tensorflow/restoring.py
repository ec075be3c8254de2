"""The state that a saved model starts with: its restored variables, and the tables that its initialisers fill."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from explorer.errors import ModelError
from explorer.evaluator import Machine, Memory, Program
from explorer.evaluator.engine import Kernel
from explorer.evaluator.readonly import read_only
from explorer.evaluator.runner import run
from explorer.formats.tensorflow.checkpoint import Checkpoint
from explorer.graph import Handle, Network, Node, Provider
from explorer.graph.pruning import demanded
from explorer.graph.traversal import reachable
from explorer.graph.types import UNKNOWN
from explorer.io.protobuf import text
from explorer.notes import note
from explorer.ops.array.creation import Constant
from explorer.ops.state.variables import Declared

INIT_SIGNATURE = "__saved_model_init_op"

_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
_MAX_RESTORING_STEPS = 10_000_000


def initialisers(meta: Any) -> list[str]:
    """The nodes that a SavedModel asks to have run once it is restored."""
    signatures = (entry.value for entry in meta.signature_def if entry.key == INIT_SIGNATURE)
    collections = (entry.value for entry in meta.collection_def if entry.key in _INIT_COLLECTIONS)
    return [
        *(text(entry.value.name) for signature in signatures for entry in signature.outputs),
        *(text(name) for collection in collections for name in collection.node_list.value),
    ]


def saved_state(network: Network, meta: Any, checkpoint: Checkpoint | None) -> Mapping[str, Any]:
    """The variables' saved values, from running the graph's restore op, which maps saved tensors to variables."""
    memory, restorer = Memory(), text(meta.saver_def.restore_op_name)
    if checkpoint is not None and restorer:
        _run(network, [network.node(restorer.partition(":")[0])], memory, "variables cannot be restored")
        if meta.HasField("object_graph_def"):
            _restore_originals(network, memory.state)
    elif checkpoint is not None:
        keys = [node.op.handle.key for node in network.nodes if isinstance(node.op, Declared)]
        memory.state = {key: checkpoint.read(key) for key in keys if key in checkpoint}
    for name in initialisers(meta):
        _run(network, _runnable_parts(network, network.node(name.partition(":")[0])), memory, "initialiser fails")
    return read_only(memory.state)


def _runnable_parts(network: Network, initialiser: Node) -> list[Node]:
    """The nodes that an initialiser groups, except those that need an op with no kernel."""

    def grouped(node: Node) -> list[Node]:
        return list(map(network.node, node.after)) if node.op_type == "NoOp" else []

    runnable = []
    for part in (node for node in reachable([initialiser], grouped) if not grouped(node)):
        needed = (each for node in demanded(network, (), [part]) for each in node.walk())
        if lacking := sorted(node.title for node in needed if _is_unknown(node)):
            note(f"The model's initialiser '{part.name}' was skipped, because {lacking[0]} cannot run.")
        else:
            runnable.append(part)
    return runnable


def _restore_originals(network: Network, state: dict[str, Any]) -> None:
    """Fills the variables that Keras 3 saved as copies inside a `tf.Module`, since functions read the originals."""
    for node in network.graph.nodes:
        read = network.producer(node.inputs[-1]) if node.op_type == "AssignVariableOp" and node.inputs else None
        if read is None or not read.name.endswith("/Initializer/ReadVariableOp") or not read.inputs:
            continue
        copy, original = (getattr(network.producer(each.inputs[0]), "op", None) for each in (node, read))
        if isinstance(copy, Declared) and isinstance(original, Declared) and copy.handle.key in state:
            state.setdefault(original.handle.key, state[copy.handle.key])


def _is_unknown(node: Node) -> bool:
    return node.op.kernel_provider is Provider.NONE


def _skip(node: Node, *operands: Any) -> tuple[()]:
    note(f"{node.title} cannot run, so the saved state that it would restore is missing.")
    return ()


def _run(network: Network, targets: list[Node], memory: Memory, consequence: str) -> None:
    def kernel(node: Node, default: Kernel) -> Kernel:
        """Custom ops that make and restore a resource of their own must not keep the variables from being restored."""
        if not _is_unknown(node):
            return default
        sources = (getattr(network.producer(name), "op", None) for name in node.inputs)
        if len(node.outputs) == 1 and all(isinstance(source, Constant) for source in sources):
            return lambda *settings: Handle(node.name, UNKNOWN)
        return default if node.outputs else functools.partial(_skip, node)

    program = Program(network, (), targets, zero_trip_types=lambda loop, operands: [], kernels=kernel)
    machine = Machine(program, {}, memory)
    run(machine, _MAX_RESTORING_STEPS)
    if not machine.finished:
        raise ModelError(f"The model's {consequence}. {machine.failure or f'{targets[0].title} never ends.'}")
