"""Small values: constants folded by the op's own kernel, and sizes carried through it as Dims.

Value numbering recognises values that are computed alike, so that one source of data-dependent sizes gets one symbol.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from explorer.dims import Dim, Equal, bounds
from explorer.dims.guarantee import fits
from explorer.errors import ExplorerError, FileChangedError
from explorer.graph import Array, Container, Node, Operation, Provider, Weight
from explorer.graph.dependence.formulas import copied_element
from explorer.graph.dependence.parts import Computation
from explorer.graph.dtypes import INT32, INT64, integer_range, is_integer
from explorer.graph.operation import as_results
from explorer.solver.engine.scope import MAX_DIM_WEIGHT, Reason, Scope
from explorer.solver.engine.symbols import Role, stem_of
from explorer.solver.engine.terms import Aspect, Cell, Element, How, Source, Step, Variable
from explorer.solver.facts import Fact, is_symbolic

MAX_CONSTANT_SIZE = 1024
MAX_SYMBOLIC_SIZE = 64
MAX_NAMED_SIZE = 8  # enough for a shape

_NUMBERING_DEPTH = 5  # how far upstream two computations are compared
_MAX_OPERANDS = 5


def _small_contents(weight: Weight) -> Array | None:
    try:
        return weight.array if math.prod(weight.shape) <= MAX_CONSTANT_SIZE and weight.dtype.kind != "O" else None
    except FileChangedError:
        raise
    except ExplorerError:  # a missing weights file stops a run, not the solver
        return None


def fact_of_weight(weight: Weight) -> Fact:
    return Fact(weight.dtype, weight.shape, value=_small_contents(weight))


def store(variable: Variable, weight: Weight, step: Step) -> None:
    """Fills the variable from a weight. This is a fast path, since half the nodes of some models are constants."""
    scope = variable.scope
    if any(cell.content is not None or cell.watchers for cell in variable.cells()):
        return scope.fill(variable, fact_of_weight(weight), step)
    variable.dims = [Cell(variable, Aspect.DIM, axis) for axis in range(len(weight.shape))]
    contents = (Container.TENSOR, False), weight.dtype, len(weight.shape), *weight.shape, _small_contents(weight)
    for cell, content in zip(variable.cells(), contents, strict=False):
        cell.content, cell.step = content, None if content is None else step
    if scope.shared.journal:
        scope.shared.journal.filled(variable.rank)
    return None


def fold(scope: Scope, node: Node, op: Operation, inputs: Sequence[Variable | None], outputs: list[Variable]) -> None:
    """Gives the outputs values, if the inputs have them and the results are sure to be small."""
    if op.stateful or op.kernel_provider in (Provider.NONE, Provider.USER):
        return
    if any(variable is not None and variable.value.content is None for variable in inputs):
        return
    wanted = [output for output in outputs if output.value.content is None and output.rank.content is not None]
    operands = [None if variable is None else variable.value.peek() for variable in inputs]
    symbolic = any(operand is not None and is_symbolic(operand) for operand in operands)
    limit = MAX_SYMBOLIC_SIZE if symbolic else MAX_CONSTANT_SIZE
    if not wanted or any(_largest_size(output) > limit for output in outputs):
        return
    try:
        with np.errstate(all="ignore"):
            dtypes = [None if variable is None else variable.dtype.content for variable in inputs]
            results = op.symbolic(operands, dtypes) if symbolic else op.kernel()(*operands)
    except Exception:  # the rule or the run reports the failure
        return
    for position, (output, result) in enumerate(zip(outputs, as_results(results), strict=False)):
        if result is None or output not in wanted:
            continue
        value = np.asarray(result, object if symbolic else None)
        if value.ndim != output.rank.content:
            continue
        if symbolic and not op.moved(len(inputs)):
            value = _without_overflow(value, output, node)
        if not _is_usable(value, symbolic):
            continue
        for cell, size in zip(output.dims, value.shape, strict=True):
            scope.learn(Equal(cell.peek() or 0, size), Reason(node, "its operands are constants"))
        how = How.COPIED if op.moved(len(inputs)) else How.COMPUTED
        trace = _tracer(op, inputs, operands, position, value.shape)
        scope.assign(output.value, value, Step(how, node, trace=trace))


def _without_overflow(value: Array, output: Variable, node: Node) -> Array:
    """Gives a symbol, bounded by the dtype, to each integer element that has no formula or may wrap around."""
    scope, dtype = output.scope, output.dtype.content
    if dtype is None or not is_integer(dtype):
        return value
    limits = integer_range(dtype)
    lost = [at for at, size in enumerate(value.flat) if size is None or not fits(size, limits, scope.shapes)]
    if not lost:
        return value
    key, value = _result_key(output), value.copy()
    for at in lost:
        if (key, "element", at) not in scope.named:
            name = stem_of(node) if value.size == 1 else f"{stem_of(node)}_{at}"
            scope.named[key, "element", at] = scope.shared.symbols.fresh(name, Role.DATA, node, *limits)
        value.flat[at] = scope.named[key, "element", at]
    return value


def _result_key(result: Variable) -> Hashable:
    node = result.maker
    return (computation(result.scope, node), node.outputs.index(result.name)) if node and result.name else result


def _largest_size(output: Variable) -> float:
    if output.rank.content is None:
        return math.inf
    # An empty tensor can still have an axis that is too long to build.
    return math.prod(max(bounds(dim.peek() or 0)[1], 1) for dim in output.dims)


def _is_usable(value: Array, symbolic: bool) -> bool:
    if not symbolic:
        return value.dtype.kind not in "OUS"
    return not any(item is None or (isinstance(item, Dim) and item.weight > MAX_DIM_WEIGHT) for item in value.flat)


def _tracer(
    op: Operation, inputs: Sequence[Variable | None], operands: list[Any], position: int, shape: tuple[int, ...]
) -> Callable[[int], list[Source]]:
    def trace(index: int) -> list[Source]:
        origins = _origins(Computation.of(op, operands, np.zeros(shape, bool), position), index)
        cells = {at: variable.value for at, variable in enumerate(inputs) if variable is not None}
        return [cells[at] if element is None else Element(cells[at], element) for at, element in origins]

    return trace


def _origins(computation: Computation, flat: int) -> list[tuple[int, int | None]]:
    """(operand, flat index) for each source of one element of the result. None stands for any element."""
    op, operands, result = computation
    index = tuple(map(int, np.unravel_index(flat, result.shape)))
    present = {at: x for at, x in enumerate(operands) if x}
    if copied := copied_element(computation, index):
        indices = [copied]
    elif op.elementwise:
        indices = [(at, x.broadcast_at(index).index) for at, x in present.items()]
    else:
        return [(at, None) for at in present]
    return [(at, int(np.ravel_multi_index(own, present[at].shape)) if own else 0) for at, own in indices]


def name_unknown_integers(variable: Variable, role: Role) -> None:
    """Gives a symbol to each element of a small integer tensor, so that all sizes made from it agree."""
    if variable.value.content is not None or variable.dtype.content not in (INT32, INT64):
        return
    shape = variable.static_shape
    if shape is None or math.prod(shape) > MAX_NAMED_SIZE or (variable.container.content or (0, False))[1]:
        return
    node, count = variable.maker, math.prod(shape)
    stem = variable.name.removesuffix(":0") if node is None else stem_of(node)
    names = [stem] if count == 1 else [f"{stem}_{index}" for index in range(count)]
    scope, key = variable.scope, _result_key(variable)
    if key not in scope.named:
        scope.named[key] = [scope.shared.symbols.fresh(name, role, node, -math.inf) for name in names]
    scope.assign(variable.value, np.array(scope.named[key], object).reshape(shape), Step(How.NAMED, node))


def computation(scope: Scope, node: Node, depth: int = _NUMBERING_DEPTH) -> Hashable:
    """A key that is equal for two nodes only if they give equal results in every run."""
    is_plain = all(isinstance(value, int | float | str | list) for value in node.attributes.values())
    if not node.is_pure or node.op.kernel_provider is not Provider.OURS:
        return node
    if depth == 0 or not is_plain or len(node.inputs) > _MAX_OPERANDS:
        return node
    operands = tuple(name and _contents(scope, scope.variable(name), depth - 1) for name in node.inputs)
    # Nodes of one type can stand under different opsets, in different functions; their signatures then differ.
    return node.op_type, id(node.signature), repr(dict(node.attributes)), operands


def _contents(scope: Scope, variable: Variable, depth: int) -> Hashable:
    while (source := _unchanged_from(scope, variable)) is not None:
        variable = source
    value = variable.value.peek()
    if value is not None and value.size <= 8:
        return str(variable.dtype.content), value.shape, repr(value.tolist())
    if variable.maker is None:
        return variable.name
    return computation(scope, variable.maker, depth), variable.maker.outputs.index(variable.name)


def _unchanged_from(scope: Scope, variable: Variable) -> Variable | None:
    """The input, if the variable is a reshaping or a broadcast of it to the shape that it had already."""
    node = variable.maker
    if node is None or not node.op.keeps_order or node.name in scope.shared.network.defects:
        return None
    source = scope.variable(node.inputs[0])
    shape = variable.fact().shape
    return source if shape is not None and shape == source.fact().shape else None
