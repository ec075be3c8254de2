"""Matches the values of an export with the tensors of an eager run of the module.

Names cannot do that: exporters split, fuse and drop ops, and the module may take another branch. So the model runs
*teacher-forced*. A value that equals an eager tensor is paired with it and replaced by it, so no error builds up. A
value that equals none may be only a part of an op. But if a value leaves a module, or the model, and differs from what
that returned, a node since the last pairs is at fault. It is the first one that cures the difference when its value is
replaced by an eager tensor. After that the values are equal again, up to the next fault.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.matching.eager_index import EagerIndex, distance, form_of, is_equal
from explorer.analysis.compare.matching.pairs import Basis, Pairs
from explorer.analysis.compare.sides.base import ModelSide, Run
from explorer.analysis.compare.sides.module_side import ModuleSide
from explorer.analysis.differences import is_text
from explorer.graph import Array, Node
from explorer.graph.traversal import ancestors, direct_sources, reachable

_NEAREST, _EARLIEST = 3, 2  # how many eager tensors are tried in the place of each value
_TRIAL_RUNS, _TRIAL_MOVES = 10, 2_000  # all trials together cost at most that many runs of the model, plus these moves


def match_module(ours: ModelSide, side: ModuleSide, pairs: Pairs, mode: str) -> None:
    """Adds to `pairs`, which already holds the user's mapping."""
    for name, label, basis in _paired_outputs(ours, side):
        pairs.add([(name, label)], basis)
    if mode != "name":
        _Matcher(ours, side, pairs).match()


def _paired_outputs(ours: ModelSide, side: ModuleSide) -> Iterator[tuple[str, str, Basis]]:
    """Pairs by name, then those that are equal, and then the rest in order, or else by their distance."""
    names, run = ours.network.graph.outputs, ours.run()
    made = {name: data for name, _, data in run.all_values() if name in names}
    left: dict[str, Any] = {name: made.get(name) if ours.network.maker(name) else run.given(name) for name in names}
    results = {label: side.values[label] for label in side.run.outputs}
    is_complete, free = len(left) == len(results), dict(results)

    def fitting(name: str, among: Mapping[str, Array]) -> list[str]:
        data = left[name]
        return [label for label in among if isinstance(data, np.ndarray) and form_of(data) == form_of(among[label])]

    def pair(name: str, label: str, basis: Basis = Basis.POSITION) -> tuple[str, str, Basis]:
        del left[name]
        free.pop(label, None)
        return name, label, basis

    for name in list(left):
        if name in fitting(name, results):
            yield pair(name, name, Basis.NAME)
        elif equal := [label for label in fitting(name, results) if is_equal(left[name], results[label])]:
            yield pair(name, next((label for label in equal if label in free), equal[0]))
    if not (
        len(left) == len(free) and all(label in fitting(name, free) for name, label in zip(left, free, strict=True))
    ):
        gaps = [(distance(free[label], left[name]), name, label) for name in left for label in fitting(name, free)]
        for _, name, label in sorted(gaps):
            if name in left and label in free:
                yield pair(name, label)
        if not is_complete:
            return
    tensors = [(name, label) for name, label in zip(left, free, strict=False) if not isinstance(left[name], list)]
    yield from [pair(name, label) for name, label in tensors]


class _Matcher:
    def __init__(self, ours: ModelSide, side: ModuleSide, pairs: Pairs) -> None:
        self._ours, self._network, self._side, self._pairs = ours, ours.network, side, pairs
        self._index = EagerIndex(side)
        self._constants = constant_names(self._network)
        self._required = {name: side.positions[pair.other] for name, pair in pairs.items()}
        """The partners of the outputs, and those that the user gave."""
        self._partners: dict[str, int] = {}
        self._guessed: set[str] = set()
        self._taken = {at for at, tensor in enumerate(side.run.tensors) if not tensor.op and not tensor.operands}
        self._order: dict[str, int] = {}
        """The values that were made outside loops, in order."""
        self._trailing = ours.run()
        """Stays behind the main run, so that trials need not start from the inputs."""
        self._budget = _TRIAL_RUNS * len(self._network.nodes) + _TRIAL_MOVES

    def match(self) -> None:
        run = self._ours.run()
        while not run.is_over:
            for name, data in self._move(run).items():
                self._order.setdefault(name, len(self._order))
                if name not in self._partners and (cured := self._match_value(run, name, data)):
                    run = cured
                    break
        for name, position in self._partners.items():
            self._pairs.add([(name, self._side.labels[position])], Basis.MODULE if name in self._guessed else Basis.OP)

    def _move(self, run: Run) -> dict[str, Array]:
        """Runs one node, and replaces the values that have partners. Returns the tensors as the node made them."""
        made = run.move()
        if run.machine.iterations:
            return {}
        tensors = {name: data for name, data in made.items() if self._is_comparable(name, data)}
        for name in tensors.keys() & self._partners.keys():
            self._force(run, name, tensors[name], self._partners[name])
        return tensors

    def _is_comparable(self, name: str, data: Any) -> bool:
        is_computed = name not in self._constants and self._network.producer(name) is not None
        return is_computed and isinstance(data, np.ndarray) and not is_text(data)

    def _force(self, run: Run, name: str, data: Array, position: int) -> None:
        if form_of(theirs := self._side.arrays[position]) == form_of(data):
            run.write(name, theirs.astype(data.dtype, copy=False))

    def _pair(self, run: Run, name: str, data: Array, position: int) -> None:
        self._partners[name] = position
        self._taken.add(position)
        self._force(run, name, data, position)

    def _match_value(self, run: Run, name: str, data: Array) -> Run | None:
        """Pairs a value if it can. If an earlier node proves to be at fault, returns a run that goes on from there."""
        equal, expected = self._index.equal_to(data), self._required.get(name)
        if equal and (expected is None or is_equal(data, self._side.arrays[expected])):
            self._pair(run, name, data, self._likeliest(name, equal) if expected is None else expected)
            self._taken.update(equal)
            return None
        if expected is None and (expected := self._module_result(name, data)) is None:
            return None
        if not is_equal(data, self._side.arrays[expected]):
            if cured := self._cure(name, expected):
                return cured
            self._explain(name, expected, equal)
            self._guessed.add(name)
        self._pair(run, name, data, expected)
        return None

    def _likeliest(self, name: str, equal: list[int]) -> int:
        """Of equal tensors, the first that comes from the value's own module, or else the first."""
        calls = self._index.calls_of(_module_of(self._network.producer(name)))
        paths = calls[0].paths if calls else ("",)
        return next((at for at in equal if self._side.run.tensors[at].module in paths), equal[0])

    def _module_result(self, name: str, data: Array) -> int | None:
        """If the value leaves a module, the tensor of its form that the module returned. The innermost one counts."""
        arrays, module = self._side.arrays, _module_of(self._network.producer(name))
        readers = [reader.location for reader in self._network.consumers[name]]
        while module and not all(location and location.is_in(module) for location in readers):
            calls = self._index.calls_of(module)
            if results := [(call, at) for call in calls for at in call.results if form_of(arrays[at]) == form_of(data)]:
                # A module may be called several times. This call ends after the tensors that the value is made from.
                latest = max((self._partners[each] for each in self._since_last_pairs(name)[1]), default=-1)
                fitting = [(call, at) for call, at in results if call.end > latest]
                ranked = [(at in self._taken, call.end, distance(arrays[at], data), at) for call, at in fitting]
                if ranked:
                    return min(ranked)[-1]
            module = module.rpartition(".")[0]
        return None

    def _since_last_pairs(self, name: str) -> tuple[set[str], set[str]]:
        """The value with its ancestors back to the paired ones, and those paired ones."""
        unpaired = ancestors(self._network, [name], self._partners)
        sources = {source for each in unpaired for source in direct_sources(self._network, each)}
        return unpaired, sources & self._partners.keys()

    def _eager_since_last_pairs(self, position: int) -> list[int]:
        """An eager tensor with its ancestors up to and including the paired ones, in order."""
        tensors = self._side.run.tensors
        return sorted(reachable([position], lambda at: () if at in self._taken else tensors[at].operands))

    def _cure(self, name: str, expected: int) -> Run | None:
        """Looks for an earlier value and an eager tensor to put in its place, so that `name` becomes as expected."""
        unpaired, paired = self._since_last_pairs(name)
        nodes = set(map(self._network.producer, unpaired))
        # A paired value is a suspect too, since the graph may lack an op that the module applies to it.
        suspects = unpaired | {each for each in paired if nodes.issuperset(self._network.consumers[each])}
        others = self._eager_since_last_pairs(expected)
        forms = {form_of(self._side.arrays[at]) for at in others}
        for suspect in sorted(suspects & self._order.keys() - {name}, key=self._order.__getitem__):
            if self._budget <= 0:
                break
            if self._trailing.has_reached(suspect, ()):
                self._budget -= self._trailing.moves
                self._trailing = self._ours.run()
            data = self._run_to(self._trailing, suspect)
            if data is None or form_of(data) not in forms:
                continue
            for position in self._replacements(data, others):
                result = self._trial(suspect, data, position, name)
                if result is not None and is_equal(result, self._side.arrays[expected]):
                    self._explain(suspect, position, self._index.equal_to(data))
                    self._guessed.discard(suspect)
                    self._pair(self._trailing, suspect, data, position)
                    return self._trailing.fork()
        return None

    def _trial(self, suspect: str, data: Array, position: int, name: str) -> Array | None:
        """What `name` becomes if the suspect is replaced. None if the run fails, or if that would prove nothing."""
        trial, made = self._trailing.fork(), {}
        self._force(trial, suspect, data, position)
        # A wrong Relu passes a Sigmoid's result on unchanged. That must not put the blame on the value before it.
        readers = self._network.consumers[suspect] if suspect in self._partners else ()
        passed_on = {output for reader in readers for output in reader.outputs} - self._partners.keys()
        while not trial.is_over and not trial.has_reached(name, ()):
            made = self._move(trial)
            self._budget -= 1
            if any(is_equal(made[each], self._side.arrays[position]) for each in passed_on & made.keys()):
                return None
        return made.get(name)

    def _run_to(self, run: Run, name: str) -> Array | None:
        made: dict[str, Array] = {}
        while not run.is_over and not run.has_reached(name, ()):
            made = self._move(run)
        return made.get(name)

    def _replacements(self, data: Array, others: list[int]) -> list[int]:
        arrays = self._side.arrays
        fitting = [at for at in others if form_of(arrays[at]) == form_of(data) and not is_equal(data, arrays[at])]
        nearest = sorted(fitting, key=lambda at: distance(arrays[at], data))
        return list(dict.fromkeys([*fitting[:_EARLIEST], *nearest[:_NEAREST]]))

    def _explain(self, name: str, position: int, equal: Sequence[int]) -> None:
        """Notes what the module does in the place of a value at fault. `equal` are the tensors that equal the value."""
        op = self._side.describe_op(position)
        if position not in self._taken and not set(equal).isdisjoint(self._eager_since_last_pairs(position)):
            sentence = f"The module computes the same, but then goes on to {op}. The graph lacks that step."
        elif position in self._taken:
            sentence = f"The module has no such step on these inputs: it goes on with the result of {op}."
        else:
            sentence = f"In its place, the module runs {op}."
        self._side.causes[name] = sentence


def _module_of(node: Node | None) -> str:
    return node.location.module if node and node.location else ""
