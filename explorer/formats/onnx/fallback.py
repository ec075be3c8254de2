"""The fallback for ONNX ops that have no op of ours: onnx's reference kernels and shape inference."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import defs, helper, numpy_helper, shape_inference

from explorer.dims import Dim, SymbolTable
from explorer.formats.onnx.nodes import DefinedSchema, OnnxNode
from explorer.formats.onnx.tensors import code_of, read_type
from explorer.graph import Container, OperandError, Provider, Signature
from explorer.graph.dtypes import STRING, DType
from explorer.graph.memory_limit import check_allocation, check_results
from explorer.graph.persistent_list import ListValue
from explorer.ops.base.precision import widened
from explorer.ops.op import Op
from explorer.settings import limits
from explorer.solver import Fact, Rules, Variable
from explorer.solver.facts import is_symbolic

_PROBE = 5040  # stands for symbolic sizes; most block sizes and head counts divide it
_MAX_SHAPE_OPERAND_SIZE = 16
_MAX_CHECKED_SIZES = 256


class Fallback(Op):
    rule_provider = Provider.FALLBACK
    kernel_provider = Provider.FALLBACK
    lost_axis = "lost"

    node: OnnxNode
    _evaluators: dict[tuple[Any, ...], Any] = dataclasses.field(default_factory=dict, init=False, repr=False)
    """A reference evaluator for each combination of dtypes and ranks, on which a function op may depend."""
    _checked_sizes: set[tuple[Any, ...]] = dataclasses.field(default_factory=set, init=False, repr=False)

    @property
    def identity(self) -> Hashable:
        return self.node.domain, self.node.op_type

    @property
    def summary(self) -> str:
        doc = self.node.definition.doc if self.node.definition else ""
        return " ".join((doc or "").split()).partition(". ")[0].rstrip(".")[:200] + "."

    @functools.cached_property
    def _proto(self) -> onnx.NodeProto:
        """A copy of the node whose inputs and outputs are named by position."""
        proto = onnx.NodeProto(op_type=self.node.op_type, domain=self.node.domain, attribute=self.node.proto.attribute)
        proto.input.extend(name and f"in{at}" for at, name in enumerate(self.node.inputs))
        proto.output.extend(f"out{at}" for at in range(len(self.node.outputs)))
        return proto

    @functools.cached_property
    def _opsets(self) -> dict[str, int]:
        return {"": defs.onnx_opset_version(), self.node.domain: self.node.opset}

    def _evaluator(self, feeds: Mapping[str, Any]) -> Any:
        from onnx.reference import ReferenceEvaluator  # slow to import, and few models need it

        kinds = {name: (x.dtype, x.ndim) for name, x in feeds.items() if isinstance(x, np.ndarray)}
        key = tuple(kinds.items())
        if key not in self._evaluators:
            inputs = [
                helper.make_tensor_value_info(name, code_of(kinds[name][0]), [None] * kinds[name][1])
                if name in kinds
                else helper.make_empty_tensor_value_info(name)
                for name in feeds
            ]
            outputs = list(map(helper.make_empty_tensor_value_info, self._proto.output))
            graph = helper.make_graph([self._proto], "node", inputs, outputs)
            self._evaluators[key] = ReferenceEvaluator(graph, opsets=self._opsets)
        return self._evaluators[key]

    def run(self, *operands: Any) -> tuple[Any, ...]:
        # Copies, because some reference kernels work in place.
        feeds = {name: _copy(operand) for name, operand in zip(self._proto.input, operands, strict=True) if name}
        self._check_result_size(feeds)
        dtypes = self._result_dtypes(operands)
        if all(dtype is not None for dtype in dtypes) and not any(each.HasField("g") for each in self._proto.attribute):
            # The reference would round 16-bit floats after every step. Its results are rounded once, below.
            feeds = {name: widened(x) if _is_half(x) else x for name, x in feeds.items()}
        try:
            results = self._evaluator(feeds).run(None, feeds)
        except Exception as error:
            raise OperandError(
                f"onnx's reference kernel, which runs this op, says: {error.__cause__ or error}"
            ) from error
        check_results(results)
        return tuple(map(_as_specified, results, dtypes))

    def _check_result_size(self, feeds: Mapping[str, Any]) -> None:
        """Raises if onnx infers a result over the memory limit. Inference is slow, so cases that pass are cached."""
        if not all(isinstance(x, np.ndarray) for x in feeds.values()):
            return
        settings = {name: x for name, x in feeds.items() if x.size <= _MAX_SHAPE_OPERAND_SIZE and x.dtype.kind in "iu"}
        key = limits.tensor_bytes, *(x.shape for x in feeds.values()), *(x.tobytes() for x in settings.values())
        if key in self._checked_sizes:
            return
        facts = {name: Fact(x.dtype, x.shape, value=settings.get(name)) for name, x in feeds.items()}
        for proto in self._inferred(facts, {}).values():
            result = read_type(proto, SymbolTable(()))
            check_allocation(
                [size for size in result.shape or () if isinstance(size, int)], (result.dtype or STRING).itemsize
            )
        if len(self._checked_sizes) < _MAX_CHECKED_SIZES:
            self._checked_sizes.add(key)

    @functools.cached_property
    def _signature(self) -> Signature:
        assert self.node.definition is not None
        return DefinedSchema("", self, definition=self.node.definition).signature(self.node)

    def _result_dtypes(self, operands: Sequence[Any]) -> list[DType | None]:
        """The dtype of each output, or None where the schema does not determine it."""
        signature = self._signature
        groups = {
            formal.group: operand.dtype
            for formal, operand in zip(signature.inputs, operands, strict=True)
            if formal.group and isinstance(operand, np.ndarray)
        }
        return [
            next(iter(formal.allowed))
            if formal.allowed and len(formal.allowed) == 1
            else groups.get(formal.group or "")
            for formal in signature.outputs
        ]

    async def infer(self, s: Rules, *operands: Variable | None) -> None:
        facts = {name: operand.fact() for name, operand in zip(self._proto.input, operands, strict=True) if operand}
        if any(fact.dtype is None or fact.container is not Container.TENSOR for fact in facts.values()):
            return
        dims = dict.fromkeys(size for fact in facts.values() for size in fact.shape or () if isinstance(size, Dim))
        tokens = {dim: f"token{at}" for at, dim in enumerate(dims)}
        inferred = self._inferred(facts, tokens)
        probed = self._inferred(facts, dict.fromkeys(dims, _PROBE)) if dims else inferred
        if not (inferred or probed or self._inferred(facts, dict.fromkeys(dims, 1))):
            self._check_shapes(facts, tokens)
        for name, output in zip(self._proto.output, s.outputs, strict=True):
            if name in inferred:
                found = _confirmed(inferred[name], probed.get(name), {token: dim for dim, token in tokens.items()})
                s.states(output, found, operands)

    def _check_shapes(self, facts: Mapping[str, Fact], tokens: Mapping[Dim, str]) -> None:
        """Raises OperandError if onnx refuses the shapes alone, as a runtime then does when it loads the model."""
        if all(fact.shape is not None for fact in facts.values()):
            try:
                self._infer({name: dataclasses.replace(fact, value=None) for name, fact in facts.items()}, tokens)
            except shape_inference.InferenceError as error:
                reason = str(error).rpartition("Error] ")[2].strip(". \n")
                raise OperandError(f"onnx's shape inference refuses its operands ({reason})") from None
            except onnx.checker.ValidationError:
                return

    def _inferred(self, facts: Mapping[str, Fact], substitutes: Mapping[Any, int | str]) -> dict[str, onnx.TypeProto]:
        """Like `_infer`, but empty if onnx raises. With unknown ranks or substituted sizes, it rejects valid nodes."""
        try:
            return self._infer(facts, substitutes)
        except (shape_inference.InferenceError, onnx.checker.ValidationError):
            return {}

    def _infer(self, facts: Mapping[str, Fact], substitutes: Mapping[Any, int | str]) -> dict[str, onnx.TypeProto]:
        """What onnx infers with these numbers or names in place of the symbolic sizes."""
        assert self.node.definition is not None
        types, data = {}, {}
        for name, fact in facts.items():
            assert fact.dtype is not None
            shape: Any = fact.shape and [substitutes.get(size, size) for size in fact.shape]
            types[name] = helper.make_tensor_type_proto(code_of(fact.dtype), shape)
            if fact.value is not None and not is_symbolic(fact.value):
                data[name] = numpy_helper.from_array(fact.value, name)
        imports = [helper.make_opsetid(*entry) for entry in self._opsets.items()]
        return shape_inference.infer_node_outputs(self.node.definition, self._proto, types, data, opset_imports=imports)


def _is_half(operand: Any) -> bool:
    return isinstance(operand, np.ndarray) and operand.dtype.name in ("float16", "bfloat16")


def _copy(operand: Any) -> Any:
    return list(operand) if isinstance(operand, ListValue) else copy.copy(operand)


def _as_specified(result: Any, dtype: DType | None) -> Any:
    """The result in its specified dtype. Reference kernels may return NumPy strings, or a wider dtype."""
    if not isinstance(result, np.ndarray | np.generic):
        return result
    array = np.asarray(result)
    return array.astype(STRING if array.dtype.kind == "U" else dtype or array.dtype, copy=False)


def _confirmed(inferred: onnx.TypeProto, probed: onnx.TypeProto | None, dims: Mapping[str, Dim]) -> Fact:
    """The inferred fact, with only the constant sizes that the probe confirms: onnx may read an unknown size as 0."""
    fact = Fact.of(read_type(inferred, SymbolTable(dims)))
    check = None if probed is None else read_type(probed, SymbolTable(())).shape
    if fact.shape is None:
        return fact
    numbers = check if check is not None and len(check) == len(fact.shape) else [None] * len(fact.shape)
    shape = [
        (size if size == number else None) if isinstance(size, int) else dims.get(str(size))
        for size, number in zip(fact.shape, numbers, strict=True)
    ]
    return dataclasses.replace(fact, shape=tuple(shape))
