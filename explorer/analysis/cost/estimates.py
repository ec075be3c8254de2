"""Costs as expressions in the symbols of the inputs, without running."""

from __future__ import annotations

import itertools
import math
from collections import ChainMap
from collections.abc import Callable

from explorer.analysis.cost.choices import Choice, Path, alternatives, costliest_path
from explorer.analysis.cost.costs import Costs, Share, nodes_of, peak_bytes, written_by
from explorer.analysis.cost.parameters import Parameters
from explorer.analysis.cost.repeats import Repeats
from explorer.dims import Size, bounds, evaluate, product, symbols_of
from explorer.evaluator import Program
from explorer.graph import Container, Node
from explorer.notes import Note
from explorer.phrases import listed
from explorer.solver import Fact
from explorer.solver.engine.solution import Solution
from explorer.solver.engine.symbols import Role
from explorer.solver.inference import Inference
from explorer.solver.macs import multiply_accumulates

_EXAMPLE_SIZE = 128
_MOST_PATHS = 64  # through a graph's Switches, each with its own peak; beyond this they are searched, not listed


class _NotANumber(Exception):
    pass


def estimate(program: Program, inference: Inference) -> Costs:
    """It adds symbols to the inference, which must not be used for anything else."""
    network, solution = program.network, inference.hinted
    parameters, repeats = Parameters(program), Repeats(solution)

    def facts(names: tuple[str, ...]) -> list[Fact | None]:
        return [solution.fact(name) if name else None for name in names]

    def bytes_of(name: str, *, sequences: bool) -> Size | None:
        return 0 if name in parameters.stored else _bytes(solution.fact(name), sequences)

    own = {}
    for node in nodes_of(program):
        each = multiply_accumulates(network, node, facts(node.inputs), facts(node.outputs))
        sizes = [bytes_of(name, sequences=False) for name in written_by(node)]
        written = None if None in sizes else sum(filter(None, sizes))
        macs, written, runs = (repeats.total(node, amount) for amount in (each, written, 1))
        own[node] = Share.of_node(parameters.counts.get(node.name, 0), macs, written, None, runs)

    notes: list[Note] = []
    costs = Costs(own, _peak(program, repeats, lambda name: bytes_of(name, sequences=True), notes), notes=notes)
    examples = _examples(costs, solution, repeats)
    used = symbols_of(*(size for share in own.values() for size in (share.macs, share.activation_bytes, share.runs)))
    for name in filter(used.__contains__, solution.symbols.origins):
        costs.examples[name] = examples[name]
        if not solution.symbols.is_input(name):
            costs.symbols[name] = repeats.meanings.get(name) or _meaning(solution, name)
    if any(inference.fact(name).declared for node in own for name in node.outputs if name):
        sentence = "Some sizes rest on shapes that the file declares, and so are only the file's word."
        costs.notes.append(Note(sentence, "declared_shapes_used"))
    return costs


def _peak(program: Program, repeats: Repeats, bytes_of: Callable[[str], Size | None], notes: list[Note]) -> int | None:
    """The highest peak of any path. The two sides of a Switch lie in one graph, but are never live together."""

    def on(path: Path) -> int:
        def number_of_bytes(node: Node, name: str) -> int:
            if name in repeats.sides and not repeats.sides[name].is_on(path):
                return 0
            if isinstance(size := repeats.largest(node, bytes_of(name)), int):
                return size
            raise _NotANumber

        return peak_bytes(program, number_of_bytes, lambda node: all(each.is_on(path) for each in repeats.levels[node]))

    switched = {level.choice for level in repeats.sides.values()}
    routes: dict[Choice, Path] = {}
    for levels in sorted((repeats.levels[node] for node in nodes_of(program)), key=len):
        route: dict[Choice, int] = {}
        for level in levels:
            if level.choice and level.choice in switched and not isinstance(level.times, int):
                routes.setdefault(level.choice, dict(route))
                route[level.choice] = level.option
    groups = alternatives(routes)
    try:
        if math.prod(map(len, groups)) <= _MOST_PATHS:
            return max(on(dict(ChainMap(*map(dict, ways)))) for ways in itertools.product(*groups))
        peak = on(costliest_path(routes, lambda path: (on(path),)))
    except _NotANumber:
        return None
    sentence = "There are too many paths to try. The peak is the highest found by changing one choice at a time."
    notes.append(Note(sentence, "peak_searched"))
    return peak


def _examples(costs: Costs, solution: Solution, repeats: Repeats) -> dict[str, int]:
    """A number for each symbol. Where only the data can choose a branch, the numbers are those of one costly path."""
    sizes = {name: _example(solution, name) for name in solution.symbols.origins}

    def cost(path: Path) -> tuple[int, ...]:
        numbers, whole = repeats.numbers_on(path, sizes), costs.whole
        return tuple(evaluate(amount, numbers) or 0 for amount in (whole.known_macs, whole.known_activation_bytes))

    path = costliest_path(repeats.open_choices(), cost)
    if path:
        sentence = f"The data chooses between branches. The numbers count only {listed(repeats.titles(path))}."
        costs.notes.append(Note(sentence, "branch_chosen"))
    return repeats.numbers_on(path, sizes)


def _bytes(fact: Fact, sequences: bool) -> Size | None:
    """A sequence only refers to tensors, though it keeps them from being freed."""
    is_sequence = fact.container is Container.SEQUENCE
    if fact.container in (Container.MAP, Container.RESOURCE) or (is_sequence and not sequences):
        return 0
    if fact.dtype is None or fact.shape is None or None in fact.shape or (is_sequence and fact.length is None):
        return None
    return product(fact.shape) * fact.dtype.itemsize * (fact.length if is_sequence else 1)


def _meaning(solution: Solution, name: str) -> str:
    role, node, *_ = solution.symbols.origins[name]
    if role is Role.DECLARED or node is None:
        return "a size that the file declares"
    if str(solution.trips(node.name)) == name:
        return f"the number of iterations of {node.title}, which only a run can tell"
    return f"a number that {node.title} gives, which only a run can tell"


def _example(solution: Solution, name: str) -> int:
    """A first axis is taken for a batch."""
    shapes = [fact.shape for fact in solution.inputs.values() if fact.shape]
    is_batch = any(len(shape) > 1 and str(shape[0]) == name for shape in shapes)
    low, high = bounds(solution.scope.store.simplify(solution.symbols.originals[name]))
    return int(min(max(1 if is_batch else _EXAMPLE_SIZE, low), high))
