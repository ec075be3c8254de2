"""The long tail of ONNX, left to onnx's own reference kernels and shape inference, and labelled as such."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference

from explorer.dims import Size, SymbolTable
from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.onnx.tensors import code_of, read_type
from explorer.graph import Container, Misfit, Provider
from explorer.ops.op import Op
from explorer.solver import Fact, Rules, Variable
from explorer.solver.facts import is_symbolic


class Fallback(Op):
    rule_provider = Provider.FALLBACK
    kernel_provider = Provider.FALLBACK
    lost_axis = "lost"

    node: OnnxNode

    @property
    def summary(self) -> str:
        doc = self.node.schema.doc if self.node.schema else ""
        return " ".join((doc or "").split()).partition(". ")[0].rstrip(".")[:200] + "."

    @functools.cached_property
    def _proto(self) -> onnx.NodeProto:
        """The node with names that say only where each operand stands."""
        proto = onnx.NodeProto(op_type=self.node.op_type, domain=self.node.domain, attribute=self.node.proto.attribute)
        proto.input.extend(name and f"in{at}" for at, name in enumerate(self.node.inputs))
        proto.output.extend(f"out{at}" for at in range(len(self.node.outputs)))
        return proto

    @functools.cached_property
    def _evaluator(self) -> Any:
        from onnx.reference import ReferenceEvaluator  # slow to import, and few models need it

        untyped = helper.make_empty_tensor_value_info
        proto = self._proto
        graph = helper.make_graph(
            [proto], "node", [untyped(n) for n in proto.input if n], [untyped(n) for n in proto.output]
        )
        return ReferenceEvaluator(graph, opsets={"": self.node.opset, self.node.domain: self.node.opset})

    def run(self, *operands: Any) -> tuple[Any, ...]:
        feeds = {name: operand for name, operand in zip(self._proto.input, operands, strict=True) if name}
        try:
            results = self._evaluator.run(None, feeds)
        except Exception as error:
            raise Misfit(f"onnx's reference kernel, which runs this op, says: {error.__cause__ or error}") from error
        return tuple(r.astype(object) if isinstance(r, np.ndarray) and r.dtype.kind == "U" else r for r in results)

    async def infer(self, s: Rules, *operands: Variable | None) -> None:
        assert self.node.schema is not None
        facts = {name: operand.fact() for name, operand in zip(self._proto.input, operands, strict=True) if operand}
        if any(fact.dtype is None or fact.container is not Container.TENSOR for fact in facts.values()):
            return
        tokens: dict[Size | None, str] = {}

        def token(size: Size | None) -> int | str | None:
            return size if size is None or isinstance(size, int) else tokens.setdefault(size, f"token{len(tokens)}")

        types = {
            name: helper.make_tensor_type_proto(
                code_of(fact.dtype), None if fact.shape is None else list(map(token, fact.shape))
            )  # type: ignore[arg-type]
            for name, fact in facts.items()
        }
        data = {
            n: numpy_helper.from_array(f.value, n)
            for n, f in facts.items()
            if f.value is not None and not is_symbolic(f.value)
        }
        imports = [helper.make_opsetid(self.node.domain, self.node.opset)]
        try:
            inferred = shape_inference.infer_node_outputs(
                self.node.schema, self._proto, types, data, opset_imports=imports
            )
        except (shape_inference.InferenceError, onnx.checker.ValidationError):
            return  # it also refuses nodes that run, so this is no conflict
        sizes = {name: size for size, name in tokens.items()}
        for name, output in zip(self._proto.output, s.outputs, strict=True):
            if name in inferred:
                found = Fact.of(read_type(inferred[name], SymbolTable(sizes)))
                s.states(
                    output, found.map(lambda size: size if isinstance(size, int) else sizes.get(str(size))), operands
                )
