"""Ops that users register, and the stand-in for a node whose op is not known."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable, Hashable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from explorer.dims import parse_size, substitute
from explorer.errors import InputError
from explorer.graph import Network, OperandError, Provider, Weight, type_of
from explorer.graph.memory_limit import check_allocation, check_results
from explorer.graph.operation import CannotRun
from explorer.graph.persistent_list import ListValue
from explorer.ops.op import Op
from explorer.solver import Fact, Rules, Variable, parse_fact

_LARGEST_SETTING = 16


class _Registration(NamedTuple):
    kernel: Callable[..., Any]
    rule: Callable[..., Any] | None
    serial: int


Registry: TypeAlias = Mapping[tuple[str, str], _Registration]

_registry: dict[tuple[str, str], _Registration] = {}
pinned_ops: ContextVar[Registry] = ContextVar("pinned_ops")
"""In a replay, the ops as they were registered when the step first ran."""


def register_op(domain: str, op_type: str, kernel: Callable[..., Any], rule: Callable[..., Any] | None = None) -> None:
    """Defines a custom op, also for models that are already loaded and do not know it.

    The kernel and the rule get only the attributes that they have parameters for, and None for an omitted input.

    Args:
        domain, op_type: The op's name in the file.
        kernel: `kernel(*arrays, **attributes)` returns an array, or a tuple for several outputs. It must be
            deterministic, since the debugger goes back by running again.
        rule: `rule(*facts, **attributes)` returns the output's Fact, or a tuple of them. A string such as
            "float32[batch, count]" also works; a new name in it stands for a size that depends on the data.

    >>> explorer.register_op("my", "Double", kernel=lambda x: 2 * x, rule=lambda x: explorer.Fact(x.dtype, x.shape))
    """
    if not (
        isinstance(domain, str) and isinstance(op_type, str) and callable(kernel) and (rule is None or callable(rule))
    ):
        raise InputError("register_op takes a domain, an op type, a kernel function and, optionally, a rule function.")
    _registry["" if domain == "ai.onnx" else domain, op_type] = _Registration(kernel, rule, revision() + 1)


def registered_ops() -> Registry:
    """A copy of the registry, which later registrations do not change."""
    return dict(_registry)


def revision() -> int:
    """Changes whenever an op is registered."""
    return max((entry.serial for entry in _registry.values()), default=0)


def is_registered(domain: str, op_type: str) -> bool:
    return (domain, op_type) in _registry


class Custom(Op):
    """An op that the explorer knows only if a user registers it."""

    lost_axis = "lost"

    domain: str
    op_type: str
    attributes: Mapping[str, Any]
    output_count: int
    hint: str = ""
    """A " Did you mean...?" sentence, if the op type looks like a misspelling of a known one."""

    @property
    def identity(self) -> Hashable:
        return self.domain, self.op_type

    @property
    def _registration(self) -> _Registration | None:
        return pinned_ops.get(_registry).get((self.domain, self.op_type))

    @property
    def kernel_provider(self) -> Provider:  # type: ignore[override]
        return Provider.USER if self._registration else Provider.NONE

    @property
    def rule_provider(self) -> Provider:  # type: ignore[override]
        return Provider.USER if self._registration and self._registration.rule else Provider.NONE

    def _call(self, function: Callable[..., Any], operands: list[Any]) -> tuple[Any, ...]:
        takes = _keywords(function)
        attributes = {
            name: value.array if isinstance(value, Weight) else _copy_attribute(value)
            for name, value in self.attributes.items()
            if takes is None or name in takes
        }
        results = function(*operands, **attributes)
        several = isinstance(results, tuple) or (isinstance(results, list) and self.output_count > 1)
        return tuple(results) if several else (results,)

    def run(self, *operands: Any) -> tuple[Any, ...]:
        if self._registration is None:
            raise CannotRun(
                f"there is no kernel for it.{self.hint} Give it one with "
                f"explorer.register_op({self.domain!r}, {self.op_type!r}, kernel), "
                "or run under model.debug() and supply its outputs with debugger.set()"
            )
        self._check_room(self._registration, operands)
        # Copies both ways: the kernel may write to what it is given, or reuse what it gives.
        results = self._call(self._registration.kernel, list(map(_copy, operands)))
        if all(result is None for result in results):
            raise OperandError("its registered kernel returned nothing")
        check_results(results)  # before the copy, which would unfold a broadcast view
        return tuple(map(_copy, results))

    def _check_room(self, registration: _Registration, operands: tuple[Any, ...]) -> None:
        """By the rule, as far as it tells."""
        if registration.rule is None:
            return
        facts = [None if operand is None else _fact_of(operand) for operand in operands]
        try:
            stated = self._call(registration.rule, facts)
            results = [parse_fact(each) if isinstance(each, str) else each for each in stated if each is not None]
            forms = [(fact.shape or (), np.dtype(fact.dtype or bool).itemsize) for fact in results]
        except Exception:  # the solver reports a rule that fails, and the kernel may run all the same
            return
        for shape, itemsize in forms:
            check_allocation([int(size) for size in shape if isinstance(size, int | np.integer)], itemsize)

    async def infer(self, s: Rules, *operands: Variable | None) -> None:
        if self._registration is None or self._registration.rule is None:
            return
        facts = [operand and operand.fact() for operand in operands]
        lookup = functools.cache(s.symbol)
        for output, fact in zip(s.outputs, self._call(self._registration.rule, facts), strict=False):
            if isinstance(fact, list) and len(fact) == 1:
                (fact,) = fact
            if isinstance(fact, str):
                s.states(output, parse_fact(fact, lookup), operands)
            elif fact is not None:
                # A rule that hands back its input's fact speaks of the dtype and shape, not of the contents.
                form = Fact(fact.dtype, fact.shape, fact.container)
                s.states(output, form.map(lambda size: _with_symbols(size, lookup)), operands)


def unknown_ops(network: Network) -> list[str]:
    """A sentence for each op type that is neither built in nor registered, for someone who has typed the graph."""
    ops = (node.op for node in network.nodes if node.op.kernel_provider is Provider.NONE)
    advice = " Check its spelling, or define it with explorer.register_op."
    sentences = (f"There is no op called `{op.op_type}`.{op.hint or advice}" for op in ops if isinstance(op, Custom))
    return list(dict.fromkeys(sentences))


def _fact_of(operand: Any) -> Fact:
    fact = Fact.of(type_of(operand))
    is_small = isinstance(operand, np.ndarray) and operand.size <= _LARGEST_SETTING
    return dataclasses.replace(fact, value=operand.copy()) if is_small else fact


def _with_symbols(size: Any, lookup: Callable[[str], Any]) -> Any:
    if hasattr(size, "__index__"):
        return int(size)
    if isinstance(size, str):
        return parse_size(size, lookup)
    return substitute(size, {name: lookup(name) for name in size.symbols})


def _copy(data: Any) -> Any:
    if data is None or isinstance(data, dict):
        return copy.deepcopy(data)
    if isinstance(data, ListValue) and all(isinstance(item, np.ndarray | dict) for item in data):
        return list(map(_copy, data))
    array = np.array(data)
    return array.astype(object) if array.dtype.kind == "U" else array


def _copy_attribute(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_copy_attribute, value))
    return value.copy() if isinstance(value, np.ndarray) else value


def _keywords(function: Callable[..., Any]) -> set[str] | None:
    """The names that it takes; None if it takes any."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # some built-ins have no signature
        return set()
    if isinstance(function, np.ufunc):
        return set()
    return None if any(p.kind is p.VAR_KEYWORD for p in parameters) else {p.name for p in parameters}
