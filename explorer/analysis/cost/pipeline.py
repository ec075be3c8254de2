"""Measures costs in a run, or estimates them from the facts if the model cannot run on what is given."""

from __future__ import annotations

import functools
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from explorer.analysis.cost.costs import Costs, Share, nodes_of, peak_bytes, written_by
from explorer.analysis.cost.estimates import estimate
from explorer.analysis.cost.parameters import Parameters
from explorer.errors import NodeError
from explorer.evaluator import Kernel, Machine
from explorer.evaluator.runner import ProgressLine, run_node_by_node
from explorer.graph import Node, Weight, type_of
from explorer.graph.persistent_list import ListValue, changed_part
from explorer.inputs.preparation import Inputs, prepare_inputs
from explorer.inputs.stated_facts import infer_with, split_facts
from explorer.model_runner import ModelRunner
from explorer.notes import Note
from explorer.solver import Fact
from explorer.solver.engine.values import MAX_NAMED_SIZE, fact_of_weight
from explorer.solver.macs import may_multiply, multiply_accumulates

_MOST_TIMED_RUNS = 4
_ENOUGH_SECONDS = 2.0


def find_costs(
    runner: ModelRunner, inputs: Inputs, assume: Sequence[str], rename: Mapping[str, str] | None, max_steps: int
) -> tuple[dict[str, Any] | None, Costs]:
    """Returns the arrays that the model ran on, or None if it did not run, and the costs."""
    network, program, notes = runner.network, runner.plain_program(), []
    stated, rest = split_facts(network, inputs)
    arrays = prepare_inputs(network, rest)
    missing = [name for name in network.required_inputs if program.uses(name) and name not in arrays]
    if inputs is not None and not stated and all(network.values[name].declared.optional for name in missing):
        try:
            with ProgressLine():
                costs = _measure(runner.start_plain(arrays), lambda machine: runner.finish(machine, arrays, max_steps))
            if assume:
                costs.notes.append(Note("`assume` was not used, as these are the numbers of a run.", "assume_unused"))
            return arrays, costs
        except NodeError as error:
            sentence = f"Nothing was measured, as the run did not finish. {error.message} {error.advice}"
            notes.append(Note(sentence.rstrip(), "run_failed", [error.node]))
    elif arrays and missing:
        notes.append(Note(f"Nothing was measured, as there is no array for '{missing[0]}'.", "input_missing", missing))
    inference = infer_with(network, stated | arrays, assume, rename)
    if conflict := next(iter(inference.conflicts), None):
        if inference.sure.scope.failure:
            raise NodeError(f"The model cannot run, so it has no cost. {conflict}", conflict.node or "")
        sentence = f"The model has a conflict, which model.infer() explains. {conflict.message}"
        notes.append(Note(sentence, "conflict", [conflict.node]))
    costs = estimate(program, inference)
    costs.notes += notes
    return None, costs


def _measure(start: Machine, finish: Callable[[Machine], None]) -> Costs:
    """`finish` runs a machine to its end, or raises."""
    seconds = _time(start, finish)
    # A plain run may skip results that nothing reads. One with chosen kernels computes them all.
    program, machine = start.program, start.with_kernels(lambda node, kernel: kernel)
    parameters, count = Parameters(program), _Count(machine)
    for node in run_node_by_node(machine):
        count.observe(node)

    def share(node: Node) -> Share:
        written = sum(count.written[name] for name in written_by(node) if name not in parameters.stored)
        amounts = count.macs.get(node, 0), written, seconds.get(node, 0.0), count.runs[node]
        return Share.of_node(parameters.counts.get(node.name, 0), *amounts)

    def largest(node: Node, name: str) -> int:
        return 0 if name in parameters.stored else count.largest[name]

    peak = peak_bytes(program, largest, count.runs.__contains__)
    return Costs({node: share(node) for node in nodes_of(program)}, peak, is_measured=True)


def _time(start: Machine, finish: Callable[[Machine], None]) -> dict[Node, float]:
    """Each kernel's best of a few runs, since the first also reads the weights and warms the caches."""
    spent: defaultdict[Node, float] = defaultdict(float)

    def timed(node: Node, kernel: Kernel) -> Kernel:
        def run(*operands: Any) -> Any:
            began = time.perf_counter()
            results = kernel(*operands)
            spent[node] += time.perf_counter() - began
            return results

        return run

    machine, deadline = start.with_kernels(timed), time.perf_counter() + _ENOUGH_SECONDS
    best: dict[Node, float] = {}
    for _ in range(_MOST_TIMED_RUNS):
        finish(machine.copy())
        best = {node: min(seconds, best.get(node, seconds)) for node, seconds in spent.items()}
        spent.clear()
        if time.perf_counter() > deadline:
            break
    return best


class _Count:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.runs: Counter[Node] = Counter()
        self.macs: dict[Node, int | None] = {}
        self.written: Counter[str] = Counter()
        self.largest: Counter[str] = Counter()
        self._known: dict[Hashable, int | None] = {}
        self._sequences: dict[str, tuple[ListValue, int]] = {}
        self._may_multiply = functools.cache(may_multiply)

    def observe(self, node: Node) -> None:
        """Counts the node that has just run."""
        read = self._machine.read
        self.runs[node] += 1
        for name in (*node.reads, *filter(None, node.outputs)):
            data = read(name)
            size = self._sequence_bytes(name, data) if isinstance(data, ListValue) else _bytes([data])
            self.largest[name] = max(self.largest[name], size)
            if isinstance(data, np.ndarray) and name in node.outputs:
                self.written[name] += size
        if self._may_multiply(node):
            before, now = self.macs.get(node, 0), self._macs(node)
            self.macs[node] = None if before is None or now is None else before + now

    def _sequence_bytes(self, name: str, items: ListValue) -> int:
        """Adds up only the items that have changed, so that a loop which appends is not quadratic."""
        before, size = self._sequences.get(name, ([], 0))
        removed, added = changed_part(before, items)
        size += _bytes(items[added]) - _bytes(before[removed])
        self._sequences[name] = items, size
        return size

    def _macs(self, node: Node) -> int | None:
        values = [self._machine.read(name) if name else None for name in (*node.inputs, *node.outputs)]
        key: Hashable = id(node.op), *map(_cache_key, values)
        if key not in self._known:
            facts, split = list(map(_fact, values)), len(node.inputs)
            found = multiply_accumulates(self._machine.program.network, node, facts[:split], facts[split:])
            self._known[key] = found if isinstance(found, int) else None
        return self._known[key]


def _bytes(items: list[Any]) -> int:
    return sum(getattr(item, "nbytes", 0) for item in items)


def _may_hold_sizes(data: Any) -> bool:
    return isinstance(data, np.ndarray) and data.dtype.kind == "i" and data.size <= MAX_NAMED_SIZE


def _cache_key(data: Any) -> Hashable:
    return getattr(data, "shape", None), data.tobytes() if _may_hold_sizes(data) else None


def _fact(data: Any) -> Fact | None:
    if data is None:
        return None
    return fact_of_weight(Weight.of(data)) if _may_hold_sizes(data) else Fact.of(type_of(data))
