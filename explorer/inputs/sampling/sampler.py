"""Generates inputs that a model accepts. The solver gives their shapes, and trial runs check their values."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from explorer.errors import ExplorerError, NodeError, NoSamplesError
from explorer.evaluator import Machine, Memory, Program
from explorer.evaluator.runner import run
from explorer.evaluator.stack_frames import Ending
from explorer.graph import Array, Category, Container, Node, Provider
from explorer.graph.dtypes import FLOAT32, STRING, is_float
from explorer.graph.memory_limit import TensorTooLargeError, check_allocation, check_live
from explorer.graph.operation import UninitialisedStateError
from explorer.graph.traversal import ancestors
from explorer.inputs.sampling.loops import SEVERAL_STEPS, data_dependent_loops
from explorer.inputs.sampling.ranks import with_ranks
from explorer.inputs.sampling.sizes import choose_sizes, number_for
from explorer.inputs.sampling.values import PLAIN_FILLINGS, likely_tensor, scaled_setting
from explorer.solver import Fact
from explorer.solver.control_flow.zero_trips import ZeroTrips
from explorer.solver.inference import Inference

_OTHER_USUAL_SIZES = (64, 1, 2, 4, 512)
_MAX_TRIALS = 32
_MAX_RANKINGS = 6
_MAX_ELEMENTS_TRIED = 1 << 22
_SCALES = (32, 1 / 32, 1024)
_MAX_SCALINGS = 12
_SEQUENCE_LENGTH = 3
_MAX_STEPS = 50_000  # a run that gets this far counts as a success
_RUN_WHOLE_BYTES = 16 * 2**20
_NOT_RUN_BYTES = 2**30


@dataclass(frozen=True)
class _Recipe:
    usual_size: int | None = None
    fillings: Mapping[str, Callable[[Array], Array]] = field(default_factory=dict)

    def variations(self, suspects: list[str]) -> Iterator[_Recipe]:
        yield from (replace(self, usual_size=size) for size in _OTHER_USUAL_SIZES)
        groups = [[name] for name in suspects] + ([suspects] if len(suspects) > 1 else [])
        for filling, names in itertools.product(PLAIN_FILLINGS, groups):
            yield replace(self, fillings={**self.fillings, **dict.fromkeys(names, filling)})


class _Outcome(NamedTuple):
    failure: NodeError | None = None
    trips: int = 0
    """In a run that finished, the iterations of the data-dependent loops, counting up to SEVERAL_STEPS for each."""
    short_loops: Sequence[Node] = ()
    """Those of the loops that made fewer."""


def sample_inputs(
    inference: Inference, seed: int, fixed: Mapping[str, int], given: Mapping[str, Any], runs_trials: bool
) -> dict[str, Any]:
    """Generates the inputs that are not `given`. If a trial run fails, it keeps each variation that runs further."""
    first_error = None
    for ranked in itertools.islice(with_ranks(inference, given), _MAX_RANKINGS):
        try:
            return _samples(ranked, seed, fixed, given, runs_trials)
        except NoSamplesError as error:
            first_error = first_error or error
    if first_error:
        raise first_error
    return _samples(inference, seed, fixed, given, runs_trials)


def _samples(
    inference: Inference, seed: int, fixed: Mapping[str, int], given: Mapping[str, Any], runs_trials: bool
) -> dict[str, Any]:
    maker, recipe = _Maker(inference, seed, fixed, given), _Recipe()
    inputs = maker.make(recipe)
    if not runs_trials:
        return inputs
    trials = _Trials(inference, given)
    outcome, budget = trials.run(inputs), iter(range(_MAX_TRIALS))
    while (failure := outcome.failure) is not None and (suspects := trials.suspects(failure)):
        for _, other in zip(budget, recipe.variations(suspects), strict=False):
            if maker.element_count(other) > max(_MAX_ELEMENTS_TRIED, maker.element_count(recipe)):
                continue
            tried = maker.make(other)
            result = trials.run(tried)
            if result.failure is None or trials.reach(result.failure) > trials.reach(failure):
                recipe, inputs, outcome = other, tried, result
                break
        else:
            raise maker.none_work(suspects, failure, inputs)
    return _with_turning_loops(trials, inputs, outcome)


def _with_turning_loops(trials: _Trials, inputs: dict[str, Any], outcome: _Outcome) -> dict[str, Any]:
    """Scales the samples behind a loop's condition, such as a limit, if that makes the loop turn more often."""
    attempts = itertools.product(_SCALES, trials.inputs_behind(outcome.short_loops))
    for scale, name in itertools.islice(attempts, _MAX_SCALINGS):
        if not outcome.short_loops:
            break
        if (scaled := scaled_setting(inputs[name], scale)) is not None:
            result = trials.run(tried := inputs | {name: scaled})
            if result.trips > outcome.trips:
                inputs, outcome = tried, result
    return inputs


class _Maker:
    def __init__(self, inference: Inference, seed: int, fixed: Mapping[str, int], given: Mapping[str, Any]) -> None:
        self._inference, self._seed, self._given = inference, seed, given
        # A given input draws its numbers too if samples follow it, so that those stay the same as without it.
        assumed = [name for name, fact in inference.sure.stated.items() if fact.value is not None]
        names = list(dict.fromkeys([*inference.network.required_inputs, *assumed]))
        while names and names[-1] in given:
            names.pop()
        stated = {name: inference.sure.inputs[name] for name in names}
        self._facts = {name: inference.fact(name) if fact.shape is None else fact for name, fact in stated.items()}
        self._sizes = functools.cache(functools.partial(choose_sizes, inference, fixed, given))

    def _shape(self, fact: Fact, recipe: _Recipe) -> tuple[int, ...]:
        return tuple(number_for(size, self._sizes(recipe.usual_size)) for size in fact.shape or ())

    def element_count(self, recipe: _Recipe) -> int:
        return sum(math.prod(self._shape(fact, recipe)) for fact in self._facts.values())

    def make(self, recipe: _Recipe) -> dict[str, Any]:
        rng, sizes = np.random.default_rng(self._seed), self._sizes(recipe.usual_size)
        inputs = dict(self._given)
        total = 0
        for name, fact in self._facts.items():
            is_sequence = fact.container is Container.SEQUENCE
            if fact.container in (Container.MAP, Container.RESOURCE) or (fact.shape is None and not is_sequence):
                continue
            shape = self._shape(fact, recipe)
            count, itemsize = _SEQUENCE_LENGTH if is_sequence else 1, (fact.dtype or FLOAT32).itemsize
            total += count * math.prod(shape) * itemsize
            try:
                check_allocation(shape, itemsize)
                check_live(total)
            except TensorTooLargeError as error:
                raise NoSamplesError(f"Cannot make up the input {self._about(name)}: {error}.", inputs) from None
            tensors = [likely_tensor(self._inference, name, fact, shape, sizes, rng) for _ in range(count)]
            if name in recipe.fillings and fact.dtype != STRING:
                tensors = list(map(recipe.fillings[name], tensors))
            inputs.setdefault(name, tensors if is_sequence else tensors[0])
        if missing := [name for name in self._facts if name not in inputs]:
            raise NoSamplesError(f"Cannot make up inputs, since too little is known. {self._advice(missing)}", inputs)
        return inputs

    def none_work(self, suspects: list[str], failure: NodeError, inputs: dict[str, Any]) -> NoSamplesError:
        return NoSamplesError(
            f"No sample inputs were found that the model accepts. {self._advice(suspects)}",
            inputs,
            is_complete=True,
            details=[f"With those that got furthest, which this error has as `.inputs`, {failure}"],
        )

    def _advice(self, names: list[str]) -> str:
        return f"Supply the input{'s' if len(names) > 1 else ''} {' and '.join(map(self._about, names))}."

    def _about(self, name: str) -> str:
        fact, inference = self._facts[name], self._inference
        needs = [str(each) for each in inference.requirements if each.condition.symbols & fact.symbols]
        readers = [node.title for node in inference.network.consumers[name]]
        known = [str(fact), *needs[:4], *([f"read by {', '.join(readers[:3])}"] if readers else [])]
        return f"'{name}' ({'; '.join(known)})"


class _Trials:
    """Trial runs, bounded by weights and steps rather than by time, so that a seed always gives the same inputs."""

    def __init__(self, inference: Inference, given: Mapping[str, Any]) -> None:
        self._inference, self._network = inference, inference.network
        self._sampled = [name for name in self._network.required_inputs if name not in given]
        self._loops = data_dependent_loops(inference)

    @functools.cached_property
    def _program(self) -> Program | None:
        network = self._network
        stored = (value.weight for value in network.values.values())
        constants = (getattr(node.op, "weight", None) for node in network.nodes)
        size = sum(math.prod(each.shape) * each.dtype.itemsize for each in (*stored, *constants) if each)
        # No inputs can fix a conflict, and a user's kernel runs only when the user asks for it.
        has_users_kernel = any(node.op.kernel_provider is Provider.USER for node in network.nodes)
        if self._inference.violations or has_users_kernel or size > _NOT_RUN_BYTES or not self._sampled:
            return None
        whole = Program(network, network.graph.outputs, zero_trip_types=ZeroTrips(network))
        if size <= _RUN_WHOLE_BYTES:
            return whole
        return Program(network, (), set(filter(self._is_risky, whole.main.nodes)), zero_trip_types=ZeroTrips(network))

    def _is_risky(self, node: Node) -> bool:
        """Whether the node may fail although the inputs meet the requirements."""
        if node.bodies or any(self._inference.fact(name).shape is None for name in node.outputs if name):
            return True
        if node.op.category not in (Category.INDEX, Category.SHAPE):
            return False
        return any(self._inference.fact(name).value is None for name in self._settings(node.inputs))

    def _settings(self, names: Iterable[str]) -> list[str]:
        """The operands that may hold indices, sizes or conditions."""
        dtypes = {name: self._inference.fact(name).dtype for name in names if name}
        return [name for name, dtype in dtypes.items() if dtype is None or not is_float(dtype)]

    def run(self, inputs: Mapping[str, Any]) -> _Outcome:
        try:
            if self._program is None:
                return _Outcome()
            machine = Machine(self._program, inputs, Memory(0, dict(self._network.saved_state())))
        except ExplorerError:  # the model's own fault, such as missing weights
            return _Outcome()
        run(machine, _MAX_STEPS)
        if machine.failure or not machine.finished:
            return _Outcome(machine.failure)
        endings = {loop: machine.ending(loop) for loop in self._loops}
        trips = {loop: ending.trips or 0 for loop, ending in endings.items() if isinstance(ending, Ending)}
        short_loops = [loop for loop, count in trips.items() if count < SEVERAL_STEPS]
        return _Outcome(None, sum(min(count, SEVERAL_STEPS) for count in trips.values()), short_loops)

    def reach(self, failure: NodeError) -> int:
        return self._network.node(failure.node).index

    def suspects(self, failure: NodeError) -> list[str]:
        """The inputs that the failure may depend on; none if the node would fail on any."""
        node = self._network.node(failure.node)
        has_no_kernel = node.op.kernel_provider is Provider.NONE
        if has_no_kernel or isinstance(failure.__cause__, ExplorerError | UninitialisedStateError):
            return []
        return self._samples_behind(self._settings(node.inputs)) or self.inputs_behind([node])

    def inputs_behind(self, nodes: Iterable[Node]) -> list[str]:
        """The sampled inputs that the nodes, or the nodes around them, depend on."""
        around = (each for node in nodes for each in (node, *self._network.enclosing(node)))
        return self._samples_behind([name for node in around for name in node.reads])

    def _samples_behind(self, names: list[str]) -> list[str]:
        sources = ancestors(self._network, names)
        return [name for name in self._sampled if name in sources]
