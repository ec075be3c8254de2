"""TFLite's three kinds of state: resource variables, variable tensors, and whether a CALL_ONCE has run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.tflite.records import Model, Operator, Tensor
from explorer.formats.tflite.recurrent import FusedWithState, Unrolled
from explorer.graph import Branch, Handle, ValueType, Weight
from explorer.graph.builder import GraphDraft, NodeDraft, UniqueNames
from explorer.graph.dtypes import BOOL
from explorer.graph.types import common_shape
from explorer.io.weight_files import check_unfolded
from explorer.ops.base.effects import StateOp
from explorer.ops.state.lookup_tables import TableOp
from explorer.ops.state.variables import Declared, ReadState, WriteState


def _key(options: Mapping[str, Any]) -> str:
    return "/".join(str(part) for name in ("container", "shared_name") if (part := options.get(name))) or "variable"


def resource_entries(model: Model) -> Entries:
    """The entry for VAR_HANDLE. The file gives a variable no type, so it gets the one that its readers declare."""
    reads: dict[str, list[ValueType]] = defaultdict(list)
    for subgraph in model.subgraphs:
        keys: dict[Tensor | None, str] = {}
        for operator in subgraph.operators:
            if operator.op_type == "VAR_HANDLE":
                keys |= dict.fromkeys(operator.outputs, _key(operator.options))
            elif operator.op_type == "READ_VARIABLE" and operator.inputs and (key := keys.get(operator.inputs[0])):
                reads[key] += (result.declared for result in operator.outputs if result)

    def handle(key: str) -> Handle:
        dtypes = {each.dtype for each in reads[key]}
        shape = common_shape([each.shape for each in reads[key]])
        return Handle(key, ValueType(dtypes.pop() if len(dtypes) == 1 else None, shape))

    return {"VAR_HANDLE": OpSchema("-> resource", lambda node: Declared(handle(_key(node.attributes))))}


def _read(variable: Handle, value: str, *initial: str) -> NodeDraft:
    return NodeDraft(f"{value} read", "READ_VARIABLE", list(initial), [value], ReadState(variable), synthetic=True)


def _write(variable: Handle, value: str) -> NodeDraft:
    store = WriteState(variable, has_effect=True, is_sink=True)
    return NodeDraft(f"{value} write", "ASSIGN_VARIABLE", [value], [], store, synthetic=True)


class VariableTensors:
    """A fused recurrent op overwrites some of its inputs. Here it gives their next contents as further results."""

    def __init__(self) -> None:
        self._keys = UniqueNames()
        self._handles: dict[Tensor, Handle] = {}

    def around(
        self, draft: NodeDraft, operator: Operator, names: UniqueNames, graph: GraphDraft
    ) -> Iterator[NodeDraft]:
        """The node, after a read of each variable tensor among its inputs, and before the writes."""
        variables = {at: tensor for at, tensor in enumerate(operator.inputs) if tensor and tensor.is_variable}

        def new_value(tensor: Tensor, suffix: str) -> str:
            name = names.claim(f"{self._handle(tensor).key} {suffix}")
            if tensor.quantisation:
                graph.quantisation[name] = tensor.quantisation
            return name

        for at, tensor in variables.items():
            initial = {new_value(tensor, "initial"): codes} if (codes := _zero_codes(tensor)) else {}
            graph.weights |= initial
            draft.inputs[at] = new_value(tensor, "before")
            yield _read(self._handle(tensor), draft.inputs[at], *initial)
        yield draft
        for at in draft.op.states if isinstance(draft.op, Unrolled | FusedWithState) else ():
            draft.outputs.append(new_value(variables[at], "after"))
            yield _write(self._handle(variables[at]), draft.outputs[-1])

    def _handle(self, tensor: Tensor) -> Handle:
        if tensor not in self._handles:
            self._handles[tensor] = Handle(self._keys.claim(tensor.name or "state"), tensor.declared)
        return self._handles[tensor]


def _zero_codes(tensor: Tensor) -> Weight | None:
    """The first contents of an int8 variable tensor, which are its zero point. All others start as zeros."""
    if tensor.quantisation is None or tensor.declared.dtype != np.int8:
        return None
    shape: Any = tensor.declared.shape
    check_unfolded(tensor.name, shape, np.dtype(np.int8))
    return Weight.of(np.broadcast_to(tensor.quantisation.zero_point.flat[0].astype(np.int8), shape))


@dataclass(frozen=True)
class CallOnce(Branch):
    summary = "Runs its subgraph, which gives the variables their first values, in the first call of a session."


def called_once(draft: NodeDraft, operator: Operator, names: UniqueNames) -> Iterator[NodeDraft]:
    """Makes CALL_ONCE a branch on a flag in the session's state, which its subgraph sets."""
    flag = Handle(f"subgraph {operator.options['init_subgraph_index']} has run", ValueType(BOOL, ()))
    has_run, done, (init,) = names.claim(flag.key), names.claim("done"), draft.bodies
    while done in init.declared:
        done = names.claim("done")
    init.weights[done] = Weight.of(np.array(True))
    init.nodes.append(_write(flag, done))
    draft.inputs, draft.bodies = [has_run], [GraphDraft("later calls", [], [], []), init]
    yield from (_read(flag, has_run), draft)


def order_accesses(graph: GraphDraft) -> None:
    """Makes each node that uses state wait for the last write before it, since the file's order is its only link.

    All resource variables and tables count as one, because a handle may reach a node through a subgraph.
    """
    last_writes: dict[str | None, NodeDraft] = {}
    for node in graph.nodes:
        inner = (each for body in node.bodies for part in body.walk() for each in part.nodes)
        if accesses := [each.op for each in (node, *inner) if isinstance(each.op, StateOp | TableOp)]:
            key = node.op.state_key
            node.after = [last_writes[key]] if key in last_writes else []
            if any(op.has_effect for op in accesses):
                last_writes[key] = node
