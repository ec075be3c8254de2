"""The default engine: the explorer's own kernels, and onnxruntime's for ONNX ops that have none."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from explorer.engines.ort import ONNXRUNTIME, has_onnxruntime
from explorer.errors import InputError
from explorer.evaluator.engine import Engine, Kernel
from explorer.formats.registry import format_of
from explorer.graph import Network, Node, OperandError, Provider
from explorer.graph.operation import CannotRun
from explorer.notes import Note
from explorer.ops.base.custom import Custom
from explorer.ops.base.unsupported import Unimplemented
from explorer.phrases import quoted

if TYPE_CHECKING:
    from explorer.engines.ort.engine import OnnxRuntimeEngine

_WITHOUT_KERNEL = Custom | Unimplemented


class DefaultEngine(Engine):
    name = "default"
    is_external = False

    def __init__(self, network: Network) -> None:
        self._network = network

    def for_network(self, network: Network) -> Engine:
        return DefaultEngine(network)

    @functools.cached_property
    def _runtime(self) -> OnnxRuntimeEngine | None:
        if ONNXRUNTIME not in format_of(self._network).runtimes or not has_onnxruntime():
            return None
        from explorer.engines.ort.engine import OnnxRuntimeEngine  # few models need it

        try:
            return OnnxRuntimeEngine(self._network)
        except InputError:  # the installation is broken
            return None

    def _lender(self, node: Node) -> OnnxRuntimeEngine | None:
        """onnxruntime, if the node has no kernel of ours and onnxruntime knows its op."""
        runtime = self._runtime if isinstance(node.op, _WITHOUT_KERNEL) else None
        return runtime if runtime and runtime.runtime_of(node) else None

    def kernel(self, node: Node) -> Kernel | None:
        lender = self._lender(node)
        if lender is None or (borrowed := lender.kernel(node)) is None:
            return None
        own = node.operation.kernel()
        # onnxruntime may lack the same feature of a known op, and it reports that as it would a bad operand.
        refusals = OperandError if isinstance(node.op, Unimplemented) else CannotRun

        def run(*operands: Any) -> Any:
            if node.op.kernel_provider is Provider.USER:  # a user may register one at any time
                return own(*operands)
            try:
                return borrowed(*operands)
            except refusals as refusal:
                try:
                    return own(*operands)
                except CannotRun as advice:
                    raise CannotRun(f"{advice}. {refusal}") from None

        return run

    def runtime_of(self, node: Node) -> str:
        return ONNXRUNTIME if node.op.kernel_provider is Provider.NONE and self._lender(node) else ""

    @property
    def notes(self) -> list[Note]:
        if not (nodes := list(filter(self.runtime_of, self._network.nodes))):
            return []
        op_types = quoted(dict.fromkeys(node.op_type for node in nodes))
        sentence = f"These ops run on onnxruntime, because the explorer has no kernel for them: {op_types}."
        return [Note(sentence, "runs_on_onnxruntime", [node.name for node in nodes])]
