"""Tries each node of a run in lower precision, on its full-precision operands.

Each finding is therefore caused by its own node, and the NaNs from one overflow do not hide the next.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.analysis.differences import Difference, difference
from explorer.analysis.precision.accumulators import largest_sum
from explorer.analysis.precision.rounding import Rounding, computes, is_wide, overflowed
from explorer.evaluator import Kernel, Machine
from explorer.graph import Array, Handle, Node
from explorer.graph.operation import as_results

_LARGEST_FLOAT16 = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class Finding:
    node: str
    value: str
    """A result of the node, or an input or weight that it reads."""
    iterations: tuple[int, ...]
    """Where the first overflow or underflow happens, or the worst loss."""
    amount: float
    """The largest magnitude or sum, the share of the nonzero elements that become 0, or the relative error."""
    message: str
    times: int = 1
    """In how many runs of the node it happens."""


def overflow(node: Node, name: str, iterations: tuple[int, ...], lost: Array) -> Finding:
    extreme = float(lost.flat[np.abs(lost).argmax()])
    message = f"{extreme:.4g} becomes infinite" + (f", as do {lost.size - 1:,} more" if lost.size > 1 else "")
    return Finding(node.name, name, iterations, abs(extreme), message)


class Hazards:
    def __init__(self, rounding: Rounding, kept: Container[Node]) -> None:
        self._rounding, self._kept = rounding, kept
        self.overflows: dict[tuple[str, str], Finding] = {}
        self.underflows: dict[tuple[str, str], Finding] = {}
        self.losses: dict[str, Finding] = {}
        self.accumulator_overflows: dict[tuple[str, str], Finding] = {}
        """The sums that are out of range inside a node whose operands and results are not."""
        self.out_of_range: set[Node] = set()
        """The nodes that make or read a value that overflows."""
        self.carriers: set[Node] = set()
        """The loops and branches that such a value comes through."""
        self.errors: dict[Node, float] = {}
        """For each node that rounds anything, its relative errors summed over its runs."""
        self._examined: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()
        """A value that comes through a port or a gate is the same array, and is not reported again."""
        self._kernels: dict[Node, Kernel] = {}

    def observe(self, node: Node, machine: Machine) -> None:
        """Examines the node that has just run."""
        if not computes(node) or node in self._kept:
            self._observe_carried(node, machine)
            return
        operands = [machine.read(name) if name else None for name in node.inputs]
        made = {name: machine.read(name) for name in node.outputs if name}
        results = {name: data for name, data in made.items() if not isinstance(data, Handle)}
        if not any(map(is_wide, (*operands, *results.values()))):
            return
        iterations, is_copy = machine.iterations, bool(node.operation.moved(len(operands)))
        is_handed = is_beyond = False
        for at in self._rounding.rounded_inputs(node):
            name, exact = node.inputs[at], operands[at]
            operands[at] = self._rounding.operand(name, exact)
            is_new = id(exact) not in self._examined
            if self._examine(node, name, iterations, exact, operands[at], is_new, is_new):
                is_handed = True
                self.carriers.update(self._rounding.carriers[name])
        for name, exact in results.items():
            is_own = not is_handed or (node.name, name) in self.overflows
            is_beyond |= self._examine(node, name, iterations, exact, self._rounding(exact), is_own, not is_copy)
        self.errors.setdefault(node, 0.0)
        if is_handed or is_beyond:
            self.out_of_range.add(node)
        elif not is_copy:
            if node not in self._kernels:
                self._kernels[node] = machine.program.kernel(node, node.operation)
            self._try(node, iterations, operands, results)
            if self._rounding.dtype == np.float16 and results:
                self._check_sums(node, iterations, operands, *next(iter(results.items())))

    def _check_sums(self, node: Node, iterations: tuple[int, ...], operands: list[Any], name: str, result: Any) -> None:
        found = largest_sum(node.operation, self._kernels[node], operands, result) if is_wide(result) else None
        if found is None or found.peak <= _LARGEST_FLOAT16:
            return
        if found.total > _LARGEST_FLOAT16:
            amount, message = found.total, f"its sum of {found.terms} reaches {found.total:.4g}"
        else:
            amount, message = found.peak, f"its sum of {found.terms} can reach {found.peak:.4g} before terms cancel"
        record(self.accumulator_overflows, Finding(node.name, name, iterations, amount, message))

    def _observe_carried(self, node: Node, machine: Machine) -> None:
        """Checks the outputs of a loop, branch or Constant, which may have no reader that rounds them."""
        for name in filter(None, node.outputs):
            carriers, exact = self._rounding.holders(name), machine.read(name)
            if carriers and is_wide(exact) and overflowed(exact, self._rounding(exact)) is not None:
                self.carriers.update(carriers)

    def _examine(
        self, node: Node, name: str, iterations: tuple[int, ...], exact: Any, rounded: Any, over: bool, under: bool
    ) -> bool:
        """Returns whether the value overflows. `over` and `under` say which findings to record for this node."""
        if not is_wide(exact):
            return False
        self._examined[id(exact)] = exact
        if under and (flushed := (nonzero := np.count_nonzero(exact)) - np.count_nonzero(rounded)):
            largest = float(np.abs(exact[rounded == 0]).max())
            message = (
                f"{float(exact.sum()):.3g} becomes 0"
                if exact.size == 1
                else f"{flushed:,} of {nonzero:,} nonzero elements become 0, up to {largest:.3g}"
            )
            record(self.underflows, Finding(node.name, name, iterations, float(flushed / nonzero), message))
        lost = overflowed(exact, rounded)
        if over and lost is not None:
            record(self.overflows, overflow(node, name, iterations, exact[lost]))
        return lost is not None

    def _try(self, node: Node, iterations: tuple[int, ...], operands: list[Any], results: dict[str, Any]) -> None:
        try:
            tried = self._results(node, operands, results)
            found = {name: difference(self._rounding(tried[name]), exact) for name, exact in results.items()}
        except (ValueError, IndexError, OverflowError) as error:
            found = {name: Difference(math.inf, math.inf, mismatch=f"it fails: {error}") for name in results}
        name, worst = max(found.items(), key=lambda item: item[1].relative, default=("", Difference()))
        if not worst.relative:
            return
        self.errors[node] += worst.relative
        loss = Finding(node.name, name, iterations, worst.relative, describe_error(worst))
        if earlier := self.losses.get(node.name):
            loss = replace(max(earlier, loss, key=lambda each: each.amount), times=earlier.times + 1)
        self.losses[node.name] = loss

    def _results(self, node: Node, operands: list[Any], exact: dict[str, Any]) -> dict[str, Any]:
        """The node's results for these operands. A stateful node cannot run twice, so its exact results are used."""
        if node.op.stateful:
            return exact
        with np.errstate(all="ignore"):
            return dict(zip(node.outputs, as_results(self._kernels[node](*operands)), strict=False))


def record(findings: dict[tuple[str, str], Finding], finding: Finding) -> None:
    """Keeps the first finding for each node and value, and counts the later ones."""
    first = findings.get(key := (finding.node, finding.value))
    findings[key] = finding if first is None else replace(first, times=first.times + 1)


def describe_error(found: Difference) -> str:
    if found.mismatch:
        return found.mismatch
    if found.nonfinite:
        return f"{found.nonfinite:,} of {found.size:,} elements become NaN or infinite"
    return f"relative error {found.relative:.2g}"
