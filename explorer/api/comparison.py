"""`explorer.compare`, and the Comparison that it returns."""

from __future__ import annotations

import json
import math
import numbers
import os
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from explorer.analysis.compare.culprits import Culprit
from explorer.analysis.compare.fusion import Fusion
from explorer.analysis.compare.lockstep import Lockstep
from explorer.analysis.compare.matching.methods import MATCH_MODES
from explorer.analysis.compare.result import AGREE, ComparisonResult
from explorer.analysis.compare.sides.base import ModelSide
from explorer.analysis.compare.thresholds import Thresholds
from explorer.analysis.compare.value_comparison import ValueComparison
from explorer.analysis.differences import Tolerance
from explorer.analysis.optimisations.optimised_graph import optimisation_level
from explorer.api.analysis import Analysis, GenerationBase
from explorer.api.comparer import RUNTIME, Comparer, as_session
from explorer.api.debugger import Debugger
from explorer.api.model import Model, load
from explorer.api.session import Session
from explorer.debugger.search import Iterations, resolve_iterations
from explorer.errors import InputError, NodeError
from explorer.evaluator.instructions import ABSENT
from explorer.evaluator.machine import in_iteration
from explorer.evaluator.readonly import private_copy
from explorer.evaluator.runner import ProgressLine
from explorer.formats.exporting import is_torch_module, takes_example
from explorer.inputs.arguments import by_name, whole_number
from explorer.inputs.datasets import Dataset, Sample, holds_samples
from explorer.inputs.preparation import Inputs
from explorer.io.tables import csv_text
from explorer.io.writing import Target
from explorer.model_runner import DEFAULT_MAX_STEPS
from explorer.notes import Note, note
from explorer.views.comparison_records import COLUMNS, record, value_records
from explorer.views.comparisons import display, overlay
from explorer.views.display import Display
from explorer.views.markup import printable
from explorer.views.overlay import Overlay

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def compare(
    model: Any,
    other: Any,
    inputs: Inputs = None,
    *,
    dataset: Iterable[Inputs] | str | os.PathLike[str] | None = None,
    rtol: float = 1e-3,
    atol: float = 1e-5,
    mapping: Mapping[str, str] | None = None,
    match: str = "auto",
    other_inputs: Inputs = None,
    optimise: Any = "none",
    max_steps: int = DEFAULT_MAX_STEPS,
) -> Comparison:
    """Runs a model beside a reference, and returns a Comparison that says where they diverge and what does harm.

    Args:
        model: A Model, anything that `load` takes, or a Session, which stands for its next call.
            For a Generation, this is `model.compare(other, **options)`.
        other: A second model or session in any format; "onnxruntime"; a PyTorch module, which is run eagerly; or
            saved tensors, as a dict, a path, or the bare outputs.
        inputs: In any form that `Model.run` takes. A saved run that holds its inputs needs none.
        dataset: In place of `inputs`, any iterable of them, or a folder with a file or a folder for each sample.
        rtol, atol: Floats agree if `|other - model| <= atol + rtol * |model|`.
        mapping: Pairs the model's values and inputs with the other side's, by name.
        match: How the remaining values are paired: by "name", by "content", or with "auto" by both in turn.
        other_inputs: Inputs that the other model, or arguments that the module, needs in a form of its own.
        optimise: For "onnxruntime", the level of its graph optimisations: "none", "basic", "extended" or "all".
        max_steps: The most nodes to run, in case a loop never ends.

    >>> model = explorer.examples.load("scorer")
    >>> explorer.compare(model, model.fold(), {"x": [[1, 2]]}).verdict
    'agree'
    """
    if isinstance(model, GenerationBase):
        if any(each is not None for each in (inputs, dataset, other_inputs)) or optimise != "none":
            raise InputError("Generations are compared without `inputs`, `dataset`, `other_inputs` or `optimise`.")
        rtol, atol = _tolerance(rtol, "rtol"), _tolerance(atol, "atol")
        return model.compare(other, rtol=rtol, atol=atol, mapping=mapping, match=match, max_steps=max_steps)
    tolerance = Tolerance(_tolerance(rtol, "rtol"), _tolerance(atol, "atol"))
    if match not in MATCH_MODES:
        raise InputError(f"`match` is one of {', '.join(map(repr, MATCH_MODES))}, not {match!r}.")
    mapping = by_name(mapping, "mapping", "the model's names to the other's")
    if takes_example(model):
        model = load(model, inputs)
        inputs = inputs if is_torch_module(other) else model.network.example or inputs
    max_steps, session = whole_number(max_steps, "max_steps", 1), as_session(model)
    comparer = Comparer(
        session, other, mapping, match, tolerance, other_inputs, max_steps, optimisation_level(optimise)
    )
    network = session.model.network
    if dataset is None and holds_samples(network, inputs):
        dataset, inputs = inputs, None
    if dataset is not None and inputs is not None:
        raise InputError("Give either `inputs` or `dataset`. Each sample of a data set holds all of its inputs.")
    with ProgressLine():
        if dataset is None:
            given = comparer.given(inputs)
            result = comparer.compare(given, inputs=inputs)
        else:
            result = comparer.compare_all(Dataset(network, dataset))
            given = comparer.given(result.worst and result.worst[0].inputs)
    if result.outcome.first is None and result.doubt:
        note(f"No divergence was found, but that does not show that the two agree: {result.doubt}.")
    path = os.fspath(other) if isinstance(other, str | os.PathLike) and other != RUNTIME else None
    return Comparison(session.model, given, comparer.our_side(given), result, path)


def _tolerance(number: Any, option: str) -> float:
    if not isinstance(number, numbers.Real) or not 0 <= float(number) < math.inf:
        raise InputError(f"`{option}` must be a number from 0 up, not {number!r}.")
    return float(number)


class Comparison(Analysis):
    """The result of `explorer.compare`. It holds error statistics for each value, but no tensors.

    Attributes:
        model, inputs: What was run. For a data set, the inputs are those of the worst sample.

    >>> model = explorer.examples.load("doubling_onnx")
    >>> first = explorer.compare(model, {"y": 25.0}, {"x": 3, "limit": 20}).first
    >>> first.node, first.absolute
    ('loop', 1.0)
    """

    inputs: Mapping[str, Any]

    def __init__(
        self, model: Model, inputs: Mapping[str, Any], ours: ModelSide, result: ComparisonResult, other_path: str | None
    ) -> None:
        self.model = model
        self.inputs = MappingProxyType(inputs)
        self._ours = ours
        self._result = result
        self._shown = result.worst[1] if result.worst else result
        """The result for `inputs` alone."""
        self._other_path = other_path

    @property
    def first(self) -> ValueComparison | None:
        """The first divergence in the model's order of execution, or None."""
        return self._result.outcome.first

    @property
    def culprits(self) -> list[Culprit]:
        """The names of the nodes that add an error, the most harmful first. Each also has `.harm` and `.value`."""
        return list(self._result.culprits)

    @property
    def fusions(self) -> list[Fusion]:
        """With `optimise`, the fusions in which the first divergence arises. Each has the model's `.nodes`."""
        return list(self._result.outcome.fusions)

    @property
    def samples(self) -> int:
        """How many sets of inputs were compared."""
        return self._result.samples

    @property
    def worst_sample(self) -> Sample | None:
        """For a data set, the `number`, `path` and `inputs` of the sample with the largest error at the outputs."""
        return self._result.worst and self._result.worst[0]

    @property
    def verdict(self) -> str:
        """One of "agree", "diverge" and "inconclusive", which means that there is too little evidence."""
        return self._result.verdict

    @property
    def agrees(self) -> bool:
        """Whether the verdict is "agree"."""
        return self.verdict == AGREE

    @property
    def values(self) -> dict[str, ValueComparison]:
        """The errors of each compared value, by name. For a value in a loop, those of its worst iteration.

        For a data set, the errors are those of all samples together.
        """
        return {name: entry.worst for name, entry in self._result.outcome.stats.items()}

    @property
    def unmatched(self) -> list[str]:
        """The model's values that were computed, but have no match on the other side."""
        return list(self._result.unmatched)

    @property
    def other_unmatched(self) -> list[str]:
        """The other side's values that have no match in the model."""
        return list(self._result.other_unmatched)

    @property
    def failures(self) -> list[NodeError]:
        """The errors that stopped either side."""
        return list(filter(None, (self._result.outcome.failure, self._result.outcome.other_failure)))

    @property
    def notes(self) -> list[Note]:
        """Sentences on failures, control flow and changes to inputs. Each also has `.kind` and `.names`."""
        return list(self._result.notes)

    def violations(
        self,
        *,
        min_sqnr: float | None = None,
        min_channel_sqnr: float | None = None,
        min_top1: float | None = None,
        max_kl: float | None = None,
    ) -> list[Note]:
        """Returns a sentence for each threshold that an output misses, or that nothing confirms.

        Args:
            min_sqnr: In dB. An output with wiped-out channels or rows misses it too, whatever its SQNR as a whole.
            min_channel_sqnr: In dB, for the worst channel or row.
            min_top1: From 0 to 1, the share of predictions whose best class must be the same.
            max_kl: In nats, for the mean KL divergence.

        >>> model = explorer.examples.load("doubling_onnx")
        >>> explorer.compare(model, {"y": 25.0}, {"x": 3, "limit": 20}, rtol=0.01).violations(min_sqnr=30)
        ["The output 'y' has an SQNR of 27.6 dB, under 30."]
        """
        thresholds = Thresholds(min_sqnr, min_channel_sqnr, min_top1, max_kl)
        if not thresholds:
            raise InputError("Give at least one threshold, such as min_sqnr=30.")
        return list(thresholds.violations(self._result))

    def tensors(self, name: str, iteration: int | Iterations | None = None) -> tuple[Any, Any]:
        """Runs both sides again, and returns the model's value and the other's in the same layout.

        Args:
            name: A value of the model.
            iteration: By default, the iteration in which the value first diverges, or else its worst.
        """
        name, iterations = self._place(name, iteration)
        with ProgressLine():
            lockstep = Lockstep(self._ours, self._result.other, self._result.pairs)
            pair = lockstep.find(name, iterations)
        if pair is None or pair.theirs is ABSENT:
            side = "model" if pair is None else "other side"
            raise InputError(f"The {side} does not make '{name}'{in_iteration(iterations, ' in')}. Try another place.")
        return private_copy(pair.ours), private_copy(pair.theirs)

    def _place(self, name: str, iteration: Any) -> tuple[str, Iterations]:
        value = self.model.network.value(name)
        if value.name not in self._result.pairs:
            raise InputError(f"'{value.name}' has no match on the other side. Give it one with `mapping`.")
        if iteration is None and (entry := self._shown.outcome.stats.get(value.name)):
            return value.name, (entry.first_diverging or entry.worst).iterations
        return value.name, resolve_iterations(self._ours.begin(), value, iteration)

    def plot(self, name: str | None = None, iteration: int | Iterations | None = None) -> Figure:
        """Returns a matplotlib Figure of error against depth, or of one value's two tensors and their difference.

        Args:
            name, iteration: The value to plot, as for `tensors`.
        """
        from explorer.views import comparison_figures  # matplotlib is slow to import

        if name is None:
            return comparison_figures.error_by_depth(self._result)
        name, iterations = self._place(name, iteration)
        title = f"{name}{in_iteration(iterations)}"
        roles = self.model.infer().axis_roles(name)
        return comparison_figures.side_by_side(*self.tensors(name, iterations), title, self._result.other_title, roles)

    def session(self) -> Session:
        """Returns a new session of the model, with the state that the comparison started from."""
        session = self.model.session()
        session._memory = self._ours.memory.copy()
        return session

    def debug(self) -> Debugger:
        """Returns a debugger of the model on `inputs`, which for a data set are those of the worst sample."""
        return self.session().debug(dict(self.inputs))

    def full_report(self) -> Display:
        """Returns the report with every row of every list, for display or printing."""
        return display(self._result, None)

    def overlay(self) -> Overlay:
        """Returns the colours for the graph and the table that the widget shows."""
        return overlay(self._result, self._other_path)

    def to_dict(self) -> dict[str, Any]:
        """Returns the plain data that `tgx compare --json` prints."""
        return record(self._result)

    def to_records(self) -> list[dict[str, Any]]:
        """Returns a flat dict for each value, in order of execution, as `pandas.DataFrame` takes them."""
        return value_records(self._result)

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """Returns the records as CSV. A name that a spreadsheet would run as a formula gets an apostrophe in front.

        Args:
            path: A file to write it to as well.
        """
        return self._written(printable(csv_text(COLUMNS, self.to_records())), path)

    def to_json(self, path: str | os.PathLike[str] | None = None) -> str:
        """Returns `to_dict()` as JSON.

        Args:
            path: A file to write it to as well.
        """
        return self._written(json.dumps(self.to_dict(), allow_nan=False), path)

    def _written(self, text: str, path: str | os.PathLike[str] | None) -> str:
        if path is not None:
            Target(path, self._result.source_files).write_text(text)
        return text

    def _display(self) -> Display:
        return display(self._result)
