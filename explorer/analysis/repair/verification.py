"""Checks a repaired model against its original, by running both on sample inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from explorer.analysis.differences import Tolerance, difference, differs_wholly
from explorer.analysis.evidence import Content, content_of
from explorer.analysis.repair.additions import added_values
from explorer.dims import substitute, symbols_of
from explorer.errors import ExplorerError, InputError
from explorer.evaluator import Memory
from explorer.graph import Network, Node
from explorer.graph.dtypes import BOOL, is_float
from explorer.graph.persistent_list import ListValue
from explorer.graph.traversal import reachable
from explorer.inputs.sampling.sampler import sample_inputs
from explorer.model_runner import DEFAULT_MAX_STEPS, ModelRunner
from explorer.phrases import listed
from explorer.solver.inference import Inference

_Values = dict[str, Any]
_MAX_ROUNDS = 4


class CheckFailed(Exception):
    """The repair is wrong, or nothing shows that it is right. The message is a clause that says why."""

    def __init__(self, message: str, symbols: frozenset[str] = frozenset()) -> None:
        super().__init__(message)
        self.symbols = symbols
        """The symbols whose other sizes showed it, if any."""


class Verifier:
    """`traced` are the sizes that the original accepts, and `batches` those of them that count samples.

    `wanted` are sizes that the user has asked for.
    """

    def __init__(
        self,
        original: Network,
        repaired: Inference,
        traced: Mapping[str, int],
        batches: frozenset[str],
        wanted: Mapping[str, int],
    ) -> None:
        self._wanted = {name: wanted[name] for name in traced if wanted.get(name, traced[name]) != traced[name]}
        self._inference, self._traced, self._batches = repaired, traced, batches
        self._original, self._repaired = ModelRunner(original), ModelRunner(repaired.network)
        self._names = self._checked_values()
        added = added_values(original, repaired.network)
        self._unreached = {node for name in added for node in repaired.network.consumers[name] if node.computes}
        """The changed nodes that have not run at another size."""

    def verify(self) -> list[str]:
        """Returns a sentence for each check, or raises CheckFailed. It varies the inputs until every change has run."""
        self._check_requirements()
        for seed in range(_MAX_ROUNDS):
            checks = list(self._checks(seed))
            if not self._unreached:
                return [*checks, *self._limits()]
        raise CheckFailed(f"no sample inputs reach {max(self._unreached, key=lambda node: node.index).title}")

    def _check_requirements(self) -> None:
        sizes = {**self._traced, **self._wanted}
        for each in self._inference.requirements:
            if each.condition.map(lambda size: substitute(size, sizes)).decide() is False:
                symbols = each.condition.symbols.intersection(self._wanted)
                raise CheckFailed(
                    f"'{each.node}' would still need {each}, which rules out {_equations(sizes)}", symbols
                )

    def _limits(self) -> Iterator[str]:
        """What the repaired model still requires of the freed sizes, other than that they are not 0."""
        for each in self._inference.requirements:
            if not each.condition.symbols.isdisjoint(self._traced) and not each.says_not_empty:
                yield f"It still needs {each}, at '{each.node}'."

    def _checks(self, seed: int) -> Iterator[str]:
        inputs = self._samples(seed, self._traced)
        expected = self._run(self._original, inputs, "the original model")
        if not any(content_of(expected[name]) is Content.NUMBERS for name in self._inference.network.graph.outputs):
            raise CheckFailed("the outputs hold no finite numbers for sample inputs, so they cannot be compared")
        at = f"at {_equations(self._traced)}"
        for name, actual in self._run(self._repaired, inputs, f"{at} the repaired model").items():
            if not _agree(actual, expected[name]):
                raise CheckFailed(f"{at}, '{name}' differs from the original's")
        yield f"At {_equations(self._traced)}, the results are the original's."
        if self._batches:
            yield self._check_batch(seed)
        for name in sorted(self._traced.keys() - self._batches):
            yield self._check_runs(seed, name)

    def _check_batch(self, seed: int) -> str:
        """A sample's own run is one of the original, on a batch of the traced size that holds only that sample."""
        old = self._traced[min(self._batches)]
        count = 3 if old != 3 else 4
        at = _equations(sizes := dict.fromkeys(sorted(self._batches), count))
        inputs = self._samples(seed, {**self._traced, **sizes})
        together = self._run(self._repaired, inputs, f"at {at} the repaired model", self._batches)
        alone = [
            self._run(self._original, self._only(inputs, each, count, old), "the original model")
            for each in range(count)
        ]
        for name, actual in together.items():
            if not _is_each_samples_own(actual, [results[name] for results in alone], old):
                raise CheckFailed(f"at {at}, the samples of '{name}' differ from their own runs", self._batches)
        if all(_agree(results[name], alone[0][name]) for results in alone for name in results):
            raise CheckFailed("all samples give the same results, so a mix-up of samples would not show", self._batches)
        return f"At {at}, each sample gets the results that the original gives it alone."

    def _only(self, inputs: _Values, sample: int, count: int, copies: int) -> _Values:
        chosen = dict(inputs)
        for name, data in inputs.items():
            for axis, size in enumerate(self._inference.sure.inputs[name].shape or ()):
                if symbols_of(size) & self._batches:
                    if not isinstance(data, np.ndarray) or data.shape[axis] % count:
                        raise CheckFailed(f"the input '{name}' cannot be split into samples", self._batches)
                    chosen[name] = np.concatenate([np.split(chosen[name], count, axis)[sample]] * copies, axis)
        return chosen

    def _check_runs(self, seed: int, name: str) -> str:
        """The original has no results at another length or height, so all that can be checked is that it runs."""
        old, symbols = self._traced[name], frozenset([name])
        for size in filter(None, (self._wanted.get(name), 2 * old, old + 1, old // 2, old - 1)):
            try:
                inputs = sample_inputs(self._inference, seed, {**self._traced, name: size}, {}, runs_trials=False)
            except InputError:  # a requirement rules this size out
                continue
            self._run(self._repaired, inputs, f"at {name} = {size} the repaired model", symbols)
            return f"At {name} = {size}, it runs. The original gives no results there to compare with."
        raise CheckFailed(f"the model's requirements leave {name} no other size to try", symbols)

    def _samples(self, seed: int, sizes: Mapping[str, int]) -> _Values:
        """Every second round flips the switches among the inputs, to reach other branches."""
        try:
            inputs = sample_inputs(self._inference, seed, sizes, {}, runs_trials=True)
        except ExplorerError as error:
            raise CheckFailed(f"there are no sample inputs to check it with. {error.message.rstrip('.')}") from error
        switches = [name for name, data in inputs.items() if getattr(data, "dtype", None) == BOOL and data.size == 1]
        return inputs | {name: np.full_like(inputs[name], seed % 2 == 0) for name in switches}

    def _run(self, runner: ModelRunner, inputs: _Values, what: str, varied: frozenset[str] = frozenset()) -> _Values:
        try:
            machine = runner.start(inputs, Memory(0, dict(runner.network.saved_state())), self._names)
            machine = machine.with_kernels(self._watched) if varied else machine
            runner.finish(machine, inputs, DEFAULT_MAX_STEPS)
        except ExplorerError as error:
            raise CheckFailed(f"{what} fails on sample inputs. {error.message.rstrip('.')}", varied) from error
        return {name: machine.read(name) for name in self._names}

    def _watched(self, node: Node, kernel: Callable[..., Any]) -> Callable[..., Any]:
        def run(*operands: Any) -> Any:
            self._unreached.discard(node)
            return kernel(*operands)

        return run if node in self._unreached else kernel

    def _checked_values(self) -> list[str]:
        """The outputs, and the scores behind those that are labels, since random samples may all get one label."""
        network, fact = self._inference.network, self._inference.fact

        def holds_scores(name: str) -> bool:
            dtype = fact(name).dtype
            return dtype is not None and is_float(dtype)

        def sources(name: str) -> list[str]:
            node = network.producer(name)
            return [] if node is None or holds_scores(name) or fact(name).value is not None else node.reads

        behind = (name for name in reachable(network.graph.outputs, sources) if network.producer(name))
        return list(dict.fromkeys([*network.graph.outputs, *filter(holds_scores, behind)]))


def _agree(actual: Any, expected: Any) -> bool:
    found = difference(actual, expected)
    return found.agrees and not differs_wholly(actual, expected, found, Tolerance())


def _is_each_samples_own(together: Any, alone: list[Any], copies: int) -> bool:
    """Whether a result joins the samples' own results along one axis, or is the same for all of them."""
    if isinstance(together, np.ndarray):
        for axis, (size, own) in enumerate(zip(together.shape, np.shape(alone[0]), strict=False)):
            if size != own:
                try:
                    return _agree(together, np.concatenate([np.split(each, copies, axis)[0] for each in alone], axis))
                except ValueError:  # their shapes do not fit
                    return False
    elif isinstance(together, ListValue) and all(len(each) == len(together) for each in alone):
        return all(_is_each_samples_own(item, own, copies) for item, *own in zip(together, *alone, strict=True))
    return all(_agree(together, each) for each in alone)


def _equations(sizes: Mapping[str, int]) -> str:
    return listed([f"{name} = {number}" for name, number in sizes.items()])
