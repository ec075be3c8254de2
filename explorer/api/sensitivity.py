"""`explorer.sensitivity` and its result."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from explorer.analysis.compare.input_translation import translate_inputs
from explorer.analysis.compare.matching.methods import mapped_pairs
from explorer.analysis.compare.sides.base import ModelSide
from explorer.analysis.quantisation import quantised_values
from explorer.analysis.sensitivity.exclusion import Exclusion, find_exclusion
from explorer.analysis.sensitivity.names import with_node_names
from explorer.analysis.sensitivity.pipeline import Runs, SensitivityResult, run_study
from explorer.analysis.sensitivity.ranking import RankedNode
from explorer.api.analysis import Analysis
from explorer.api.comparer import RUNTIME, as_session, next_call, other_call
from explorer.api.model import Model
from explorer.api.session import Session
from explorer.errors import InputError, NodeError
from explorer.evaluator import Machine
from explorer.evaluator.runner import ProgressLine
from explorer.inputs.arguments import by_name, relative_error, several, whole_number
from explorer.inputs.datasets import Dataset
from explorer.inputs.files.writing import to_json
from explorer.io.tables import csv_text
from explorer.io.writing import Target, sources_of
from explorer.model_runner import DEFAULT_MAX_STEPS
from explorer.notes import Note, collected_notes, note
from explorer.views import sensitivities
from explorer.views.display import Display
from explorer.views.markup import printable
from explorer.views.overlay import Overlay

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_MAX_SAMPLES = 16


class Study(Analysis):
    """How much each quantised node harms the outputs. Made by `explorer.sensitivity`.

    Attributes:
        ranking: Names of the float model's nodes, the most harmful first. Each also has `.error`, `.kl`, `.output`,
            `.sites` and `.samples`.
        error, kl: The error and the KL divergence of the quantised model's outputs, or None if they are unknown.
        simulated_error: The error when the float model rounds at every site. It should be close to `error`.
        exclusion: The latest result of `exclude`, or None. The report and the plot show it.
        model, quantised, samples, runs, notes: What was studied, on how many samples and runs, and remarks on it.

    >>> from onnxruntime.quantization import quantize_dynamic
    >>> explorer.examples.load("scorer").save("scorer.onnx")
    >>> quantize_dynamic("scorer.onnx", "int8.onnx")
    >>> study = explorer.sensitivity("scorer.onnx", "int8.onnx", [{"x": [[0.3, 0.7]]}, {"x": [[0.9, 0.2]]}])
    >>> study.error < 0.1 and study.ranking[0].error > study.ranking[-1].error
    True
    """

    def __init__(self, model: Model, quantised: Model, result: SensitivityResult) -> None:
        self.model, self.quantised, self.inputs = model, quantised, None
        self._result = result
        self.ranking: list[RankedNode] = result.ranking
        self.error = None if result.actual is None else result.actual.error
        self.kl = None if result.actual is None else result.actual.kl
        self.simulated_error = result.simulated.error
        self.samples, self.runs = len(result.simulation.references), result.simulation.runs
        self.exclusion: Exclusion | None = None
        self.notes: list[Note] = list(result.notes)

    def exclude(
        self, count: int | None = None, *, error: float | None = None, named_copy: str | os.PathLike[str] | None = None
    ) -> Exclusion:
        """Returns a list of names for the quantiser's `nodes_to_exclude`, the most useful first.

        A run on the study's samples checks the list. Its outcome is in the list's `.error`, `.kl` and `.confirmed`.

        Args:
            count: The most nodes to list. With neither this nor `error`, it is 5.
            error: The error at the outputs to get down to, such as 0.05, with as few nodes as the search can find.
            named_copy: For an ONNX model whose nodes have no names, a file in which to write it with the names in the
                list. A quantiser finds such nodes only in that copy.
        """
        error = None if error is None else relative_error(error, "error")
        if count is not None or error is None:
            count = whole_number(5 if count is None else count, "count")
        if named_copy is not None:
            self._target(named_copy)
            Model(with_node_names(self.model.network)).save(named_copy)
        with ProgressLine():
            self.exclusion = find_exclusion(self._result, count, error, is_renamed=named_copy is not None)
        for remark in self.exclusion.notes:
            note(remark)
        return self.exclusion

    def plot(self, top: int = 15) -> Figure:
        """Returns a bar chart of the most harmful nodes.

        Args:
            top: How many nodes to show.
        """
        from explorer.views.sensitivity_figures import harm_by_node  # matplotlib is slow to import

        return harm_by_node(self._result, self.exclusion, whole_number(top, "top", 1))

    def to_records(self) -> list[dict[str, Any]]:
        """Returns the ranking as a list of dicts, which `pandas.DataFrame` takes."""
        return sensitivities.records(self._result)

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """Returns the records as CSV.

        Args:
            path: A file to write it to as well.
        """
        records = self.to_records()
        text = printable(csv_text(list(records[0]), records))
        if path is not None:
            self._target(path).write_text(text)
        return text

    def _target(self, path: str | os.PathLike[str]) -> Target:
        """Raises InputError if the path is a file of either model, or a sample."""
        return Target(path, sources_of(self.model.network) | sources_of(self.quantised.network))

    def to_dict(self) -> dict[str, Any]:
        """Returns the plain data that `tgx sensitivity --json` prints."""
        members = {key: getattr(self, key) for key in ("error", "kl", "simulated_error", "samples", "notes")}
        exclusion = None if self.exclusion is None else {"names": list(self.exclusion), **vars(self.exclusion)}
        names = {"model": self.model.network.name, "quantised": self.quantised.network.name}
        return dict(to_json({**names, **members, "ranking": self.to_records(), "exclusion": exclusion}))

    def full_report(self) -> Display:
        """Returns the report with every node in it, for display or printing."""
        return sensitivities.display(self._result, self.exclusion, None)

    def overlay(self) -> Overlay:
        """Returns the colours for the graph and the table that the widget shows."""
        return sensitivities.overlay(self._result, self.exclusion)._replace(reference=self.quantised.network.name)

    def _display(self) -> Display:
        return sensitivities.display(self._result, self.exclusion)


def sensitivity(
    model: Any,
    quantised: Any,
    dataset: Any,
    *,
    outputs: str | Iterable[str] | None = None,
    mapping: Mapping[str, str] | None = None,
    max_samples: int = DEFAULT_MAX_SAMPLES,
    max_steps: int = DEFAULT_MAX_STEPS,
) -> Study:
    """Measures the harm that each quantised node does to the outputs, by quantising one place at a time.

    ONNX models run on onnxruntime's kernels if it is installed. Other models, and sessions, keep their own engine.

    Args:
        model: The float model: anything that `load` takes, or a Session.
        quantised: Its quantised form, in any format.
        dataset: An iterable of inputs, a folder of them, or the inputs of one run. Use real data.
        outputs: The outputs to judge. By default, all but caches such as a decoder's keys and values.
        mapping: Pairs of values that cannot be matched otherwise, as for `compare`.
        max_samples: The most samples to study. From a larger data set, it takes the worst and a random draw.
        max_steps: The most steps that one run may make.

    >>> from onnxruntime.quantization import quantize_dynamic
    >>> explorer.examples.load("scorer").save("scorer.onnx")
    >>> quantize_dynamic("scorer.onnx", "int8.onnx")
    >>> study = explorer.sensitivity("scorer.onnx", "int8.onnx", [{"x": [[0.3, 0.7]]}, {"x": [[0.9, 0.2]]}])
    >>> quantize_dynamic("scorer.onnx", "better.onnx", nodes_to_exclude=study.exclude(count=1))
    """
    max_samples, max_steps = whole_number(max_samples, "max_samples", 1), whole_number(max_steps, "max_steps", 1)
    ours, theirs = _Subject(model, max_steps), _Subject(quantised, max_steps)
    plain, other = ours.model.network, theirs.model.network
    if not quantised_values(other):
        is_swapped = bool(quantised_values(plain))
        advice = "Give the float model first." if is_swapped else "For float16, use model.forecast."
        raise InputError(f"The second model, {other.name}, has no quantised values.", advice=advice)
    if not plain.graph.outputs:
        raise InputError(f"{plain.name} names no outputs to judge. Use model.extract to give it some.")
    judged = [plain.value(name).name for name in several(outputs, "outputs", "output names")]
    if inner := [name for name in judged if name not in plain.graph.outputs]:
        raise InputError(f"'{inner[0]}' is not an output of {plain.name}. For inner values, use explorer.compare.")
    pairs = mapped_pairs(by_name(mapping, "mapping", "value names to the other model's"), plain, other)

    def run_both(inputs: Mapping[str, Any]) -> Runs:
        given = ours.session._with_feedback(inputs)
        our_side, our_end = ours.run(given, next_call)
        try:
            translated, _ = translate_inputs(plain, other, given, theirs.session._with_feedback(None), pairs)
            their_side, their_end = theirs.run(translated, other_call)
        except InputError as error:
            error.advice = "Give samples that fit both models. If their inputs have other names, use `mapping`."
            raise
        return Runs(our_side, their_side, our_end, their_end)

    samples = Dataset(plain, [dataset] if isinstance(dataset, Mapping) else dataset)
    with ProgressLine():
        return Study(ours.model, theirs.model, run_study(other, run_both, samples, pairs, judged, max_samples))


class _Subject:
    """One of the two models. It runs on onnxruntime's kernels, unless they are missing or fail."""

    def __init__(self, source: Any, max_steps: int) -> None:
        self.session = as_session(source)
        self.model, self._max_steps = self.session.model, max_steps
        may_switch = not isinstance(source, Session) and self.model.engine != RUNTIME and RUNTIME in self.model.engines
        with collected_notes():  # they are for users who chose that engine
            self._faster = self.model.with_engine(RUNTIME).session() if may_switch else None

    def run(self, inputs: Mapping[str, Any], call: Callable[..., ModelSide]) -> tuple[ModelSide, Machine]:
        session = self._faster or self.session
        side = call(session, inputs, self._max_steps)
        try:
            session._runner.finish(end := side.begin(), inputs, self._max_steps)
        except NodeError as error:
            if self._faster is None:
                error.details.append(f"This is in {self.model.network.name}.")
                raise
            self._faster = None
            return self.run(inputs, call)
        return side, end
