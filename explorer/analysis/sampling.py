"""Made-up inputs that a model accepts."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from explorer.dims import Condition, Contradiction, Equal, Knowledge, Size, evaluate
from explorer.errors import InputError, suggestion
from explorer.graph import Array, Container, Control, Loop, Node
from explorer.graph.dtypes import BOOL, FLOAT32, STRING, integer_range, is_integer
from explorer.solver import Fact
from explorer.solver.facts import is_symbolic
from explorer.solver.inference import Inference

_USUAL_SIZES = (
    (re.compile(r"batch|^(n|b|bs)$|_dim0$", re.IGNORECASE), 1),
    (re.compile(r"height|width|^[hw]$", re.IGNORECASE), 64),
    (re.compile(r"^sr$|sampl\w*_rate", re.IGNORECASE), 16000),
    (re.compile(r"past", re.IGNORECASE), 4),
    (re.compile(r"total", re.IGNORECASE), 12),  # a decoder's past and new tokens together
)
_OTHER_SIZE = 8
_LARGEST_TRIED = 4096
_MAX_HOPS = 64


def sample_inputs(inference: Inference, seed: int, fixed: Mapping[str, int]) -> dict[str, Any]:
    network, rng = inference.network, np.random.default_rng(seed)
    sizes = _choose_sizes(inference, fixed)
    inputs: dict[str, Any] = {}
    for name in network.required_inputs:
        fact = inference.sure.inputs[name] if inference.sure.inputs[name].shape is not None else inference.fact(name)
        if fact.container is Container.MAP or (fact.shape is None and fact.container is not Container.SEQUENCE):
            raise InputError(
                f"Cannot make up the input '{name}': all that is known of it is {fact}. Supply the inputs."
            )
        shape = tuple(_number(size, sizes) for size in fact.shape or ())
        count = 3 if fact.container is Container.SEQUENCE else 1
        tensors = [_tensor(inference, name, fact, shape, sizes, rng) for _ in range(count)]
        inputs[name] = tensors if fact.container is Container.SEQUENCE else tensors[0]
    return inputs


def _number(size: Size | None, sizes: Mapping[str, int]) -> int:
    number = None if size is None else evaluate(size, sizes)
    return _OTHER_SIZE if number is None else max(number, 0)


def _choose_sizes(inference: Inference, fixed: Mapping[str, int]) -> dict[str, int]:
    """Fixes one symbol after another, each as near its usual size as the requirements then allow."""
    symbols = inference.sure.input_symbols
    knowledge = Knowledge(inference.sure.symbols.seniority)
    for requirement in inference.requirements:
        _accepts(knowledge, requirement.condition)
    for name, size in fixed.items():
        if name not in symbols:
            raise InputError(f"The inputs have no symbol {name!r}.{suggestion(name, symbols)}")
        if not _accepts(knowledge, Equal(symbols[name], int(size))):
            needs = ", ".join(str(found) for found in inference.requirements if name in found.condition.symbols)
            raise InputError(f"{name} cannot be {size}: the model needs {needs or 'a size of at least 0'}.")
    # What a body needs is no requirement, since it may never run. But samples are more use if it can.
    for scope in dict.fromkeys(variable.scope for variable in inference.sure.shared.variables.values()):
        for lesson in scope.knowledge.lessons if scope.parent and not scope.dead and not scope.clashes else ():
            is_test = lesson.reason.node is None or bool(lesson.reason.node.bodies)
            if not is_test and lesson.condition.symbols <= symbols.keys():
                _accepts(knowledge, lesson.condition.map(inference.sure.symbols.as_born))
    # A symbol that an equation has replaced follows from the others, so it goes last.
    for name in sorted(symbols, key=lambda name: str(knowledge.simplify(symbols[name])) != name):
        if not isinstance(knowledge.simplify(symbols[name]), int):
            any(_accepts(knowledge, Equal(symbols[name], size)) for size in _candidates(name, knowledge, symbols[name]))
    return {name: _number(knowledge.simplify(size), {}) for name, size in symbols.items()}


def _candidates(name: str, knowledge: Knowledge, size: Size) -> Iterator[int]:
    usual = next((size for pattern, size in _USUAL_SIZES if pattern.search(name)), _OTHER_SIZE)
    # Sizes that broadcast could be 1, but are meant to be equal.
    for lesson in knowledge.lessons:
        for option in getattr(lesson.condition.map(knowledge.simplify), "options", list)()[:1]:
            if option.symbols == {name}:
                trial = knowledge.branch()
                if _accepts(trial, option) and isinstance(number := trial.simplify(size), int):
                    yield number
    yield from itertools.chain(range(usual, max(usual + 1, _LARGEST_TRIED)), range(usual - 1, -1, -1))


def _accepts(knowledge: Knowledge, condition: Condition) -> bool:
    try:
        knowledge.learn(condition)
    except Contradiction:
        return False
    return True


def _tensor(
    inference: Inference,
    name: str,
    fact: Fact,
    shape: tuple[int, ...],
    sizes: Mapping[str, int],
    rng: np.random.Generator,
) -> Array:
    dtype = FLOAT32 if fact.dtype is None else fact.dtype
    if dtype == STRING:
        return rng.choice(np.array(["a", "b", "c"], object), shape).astype(object)
    if dtype == BOOL or re.search("mask", name, re.IGNORECASE):
        return np.ones(shape, dtype)
    if not is_integer(dtype):
        # A few numbers on their own are scales or rates more often than signals, and those must be positive.
        is_setting = all(isinstance(size, int) for size in fact.shape or ()) and len(shape) <= 1 and np.prod(shape) <= 4
        return np.asarray(rng.uniform(0.5, 1, shape) if is_setting else rng.standard_normal(shape)).astype(dtype)
    table_size = _table_size(inference, name, sizes)
    if table_size is None and fact.value is not None and is_symbolic(fact.value):
        numbers = [min(_number(element, sizes), integer_range(dtype)[1]) for element in fact.value.flat]
        return np.array(numbers, dtype).reshape(shape)
    if table_size is None and re.search("len", name, re.IGNORECASE):
        return np.full(shape, _sequence_length(inference, sizes), dtype)
    if re.search("position", name, re.IGNORECASE) and shape:
        return np.broadcast_to(np.arange(shape[-1]) % (table_size or shape[-1] or 1), shape).astype(dtype)
    limit = table_size or (integer_range(dtype)[1] + 1 if dtype.itemsize == 1 else 2)
    return np.asarray(rng.integers(0, limit, shape)).astype(dtype)


def _sequence_length(inference: Inference, sizes: Mapping[str, int]) -> int:
    seconds = [fact.shape[1] for fact in inference.sure.inputs.values() if fact.shape and len(fact.shape) > 1]
    return min((_number(size, sizes) for size in seconds), default=1)


def _table_size(inference: Inference, name: str, sizes: Mapping[str, int]) -> int | None:
    """The smallest axis that the input, or a copy of it, is used to index."""
    found, pending, seen = [], [name], set[str]()
    while pending and len(seen) < _MAX_HOPS:
        name = pending.pop()
        if name in seen:
            continue
        seen.add(name)
        for node in inference.network.consumers[name]:
            pending += _copies(node, name)
            table = inference.fact(node.inputs[0]).shape
            if table and getattr(node.op, "lost_axis", "") == "indexed" and name in node.inputs[1:2]:
                found.append(_number(table[getattr(node.op, "axis", 0) % len(table)], sizes))
    return min(found, default=None) or None


def _copies(node: Node, name: str) -> list[str]:
    if isinstance(node.op, Loop):
        ports = [port for port in node.op.inputs if port.outer is not None and node.inputs[port.outer] == name]
        return [node.bodies[-1].inputs[port.inner] for port in ports]
    if isinstance(node.op, Control):
        return []
    moved = any(node.inputs[at] == name for at in node.op.moved(len(node.inputs)))
    return [output for output in node.outputs if output] if moved or node.op.category == "cast" else []
