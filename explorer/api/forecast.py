"""The result of `Model.forecast`."""

from __future__ import annotations

import math
import numbers
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.analysis.precision.confirmation import Converter
from explorer.analysis.precision.forecast import PrecisionResult, Trial, simulate, with_bodies
from explorer.analysis.precision.hazards import Finding
from explorer.api.analysis import Analysis
from explorer.errors import InputError
from explorer.evaluator.runner import ProgressLine
from explorer.formats.base import WritableFormat
from explorer.formats.registry import format_of, writable_format
from explorer.graph.dtypes import DType, parse_dtype
from explorer.inputs.arguments import several, whole_number
from explorer.inputs.files.writing import to_json
from explorer.inputs.preparation import Inputs, prepare_inputs
from explorer.views import forecasts
from explorer.views.display import Display
from explorer.views.overlay import Overlay

if TYPE_CHECKING:
    from explorer.api.model import Model

TOLERANCES = {"float16": 0.01, "bfloat16": 0.05}


class Forecast(Analysis):
    """What happens to one run in float16 or bfloat16. Made by `Model.forecast`.

    Attributes:
        safe: Whether nothing overflows, control flow is unchanged, and the outputs are within the tolerance.
        errors: The relative error of each output.
        failure: Why the rounded run did not finish, or None.
        overflows, underflows, losses: Findings, each with `.node`, `.value`, `.iterations`, `.amount` and `.message`.
        accumulator_overflows: Findings for the sums that overflow only on hardware that accumulates in float16.
        keep: The nodes to leave in float32.
        minimal: Whether no node can be dropped from `keep`, apart from those that the caller gave.
        confirmed, errors_if_kept: Whether every run with those nodes kept was safe, and the largest errors.
        confirmed_on: The engine on which the model that `convert` gives was run, or None if there is no such model.
        model, inputs, dtype, tolerance, notes: What was simulated, and remarks on it.

    >>> forecast = explorer.examples.load("scorer").forecast({"x": [[5e4, 5e4]]})
    >>> forecast.safe, forecast.overflows[0].node
    (False, 'mix1')
    """

    def __init__(self, model: Model, inputs: dict[str, Any], result: PrecisionResult) -> None:
        self.model = model
        self.inputs = inputs
        self._result = result
        self.dtype: DType = result.dtype
        self.tolerance = result.tolerance
        self.safe = result.is_safe
        self.overflows: list[Finding] = result.overflows
        self.underflows: list[Finding] = result.underflows
        self.losses: list[Finding] = result.losses
        self.accumulator_overflows: list[Finding] = result.accumulator_overflows
        self.errors = self._errors(result.rounded)
        self.failure = result.rounded.failure or None
        self.keep: list[str] = result.keep
        self.minimal = result.is_minimal
        self.confirmed = result.is_confirmed
        self.confirmed_on = result.kept.engine if self.confirmed else None
        self.errors_if_kept = self._errors(result.kept)
        self.notes = result.notes

    def _errors(self, trial: Trial) -> dict[str, float]:
        found = trial.differences
        return {name: found[name].relative if name in found else math.inf for name in self.model.outputs}

    def convert(self) -> Model:
        """Returns the mixed-precision ONNX model that was confirmed. Its inputs and outputs keep their dtypes.

        Its errors were at most `errors_if_kept` when the engine `confirmed_on` ran it on the forecast's inputs.
        Raises InputError if no model was confirmed.

        >>> converted = explorer.examples.load("scorer").forecast({"x": [[1, 2]]}).convert()
        >>> converted.infer()["h1"].dtype.name, converted.infer()["score"].dtype.name
        ('float16', 'float32')
        """
        writable_format(self.model.network, "converted", "Give the nodes in `keep` to the converter of its framework.")
        result = self._result
        if not self.confirmed or result.kept.converted is None:
            raise InputError(
                f"There is no confirmed model to convert to. {forecasts.verdict(result)}.",
                details=list(filter(None, [result.kept.failure, *self.notes])),
            )
        return self.model._derive(result.kept.converted)

    def full_report(self) -> Display:
        """Returns the report with every finding in it, for display or printing."""
        return forecasts.display(self.model.network, self._result, None)

    def overlay(self) -> Overlay:
        """Returns the colours for the graph and the table that the widget shows."""
        return forecasts.overlay(self._result)

    def to_dict(self) -> dict[str, Any]:
        """Returns the plain data that `tgx forecast --json` prints."""
        members = ["tolerance", "safe", "errors", "failure", "keep", "minimal"]
        members += ["confirmed", "confirmed_on", "errors_if_kept", "notes"]
        data = {key: to_json(getattr(self, key)) for key in members}
        for key in ("overflows", "underflows", "losses", "accumulator_overflows"):
            data[key] = [to_json(vars(finding)) for finding in getattr(self, key)]
        return {"model": self.model.network.name, "dtype": self.dtype.name, **data}

    def _display(self) -> Display:
        return forecasts.display(self.model.network, self._result)


def forecast(
    model: Model, inputs: Inputs, dtype: Any, keep: Any, tolerance: float | None, max_runs: int | None, max_steps: int
) -> Forecast:
    network, runner, narrow = model.network, model._runner, _narrow_float(dtype)
    tolerance = TOLERANCES[narrow.name] if tolerance is None else tolerance
    if not isinstance(tolerance, numbers.Real) or not 0 <= tolerance < math.inf:
        raise InputError(f"`tolerance` is a relative error such as 0.01, not {tolerance!r}.")
    kept = with_bodies([network.node(node) for node in several(keep, "keep", "node names")])
    max_runs = None if max_runs is None else whole_number(max_runs, "max_runs", 1)
    given = prepare_inputs(network, inputs, copy=True)
    start = runner.start_plain(given)
    runner.finish(exact := start.copy(), given, whole_number(max_steps, "max_steps", 1))
    is_writable = isinstance(format_of(network), WritableFormat)
    converter = Converter(runner, model._inference().sure, given, narrow) if is_writable else None
    with ProgressLine():
        return Forecast(model, given, simulate(start, exact, narrow, kept, float(tolerance), max_runs, converter))


def _narrow_float(dtype: Any) -> DType:
    try:
        found = parse_dtype(dtype) if isinstance(dtype, str) else np.dtype(dtype)
    except (InputError, TypeError, ValueError):
        found = None
    if found is None or found.name not in TOLERANCES:
        raise InputError(f"A forecast is for the dtype 'float16' or 'bfloat16', not {dtype!r}.")
    return found
