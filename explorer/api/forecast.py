"""The result of `Model.forecast`."""

from __future__ import annotations

import math
import numbers
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.analysis.precision.forecast import PrecisionResult, Trial, look_ahead, with_bodies
from explorer.analysis.precision.hazards import Finding
from explorer.api.displayed import Displayed
from explorer.errors import InputError
from explorer.evaluator import Memory
from explorer.evaluator.progress import ProgressLine
from explorer.graph.dtypes import DType, parse_dtype
from explorer.inputs.arguments import several, whole_number
from explorer.inputs.preparation import Inputs, prepare_inputs
from explorer.views import forecasts
from explorer.views.overlay import Overlay

if TYPE_CHECKING:
    from explorer.api.model import Model

TOLERANCES = {"float16": 0.01, "bfloat16": 0.05}


class Forecast(Displayed):
    """What becomes of one run in a narrower float."""

    def __init__(self, model: Model, inputs: dict[str, Any], outlook: PrecisionResult) -> None:
        self.model = model
        self.inputs = inputs
        self._outlook = outlook
        self.dtype: DType = outlook.dtype
        self.tolerance = outlook.tolerance
        self.safe = outlook.is_safe
        """Nothing overflows, loops and branches go as before, and the outputs have numbers within the tolerance."""
        self.overflows: list[Finding] = outlook.overflows
        self.underflows: list[Finding] = outlook.underflows
        self.losses: list[Finding] = outlook.losses
        self.errors = self._errors(outlook.rounded)
        self.failure = outlook.rounded.failure or None
        self.keep: list[str] = outlook.keep
        self.confirmed = outlook.is_confirmed
        """A run with those nodes left as they are was safe."""
        self.errors_if_kept = self._errors(outlook.kept)
        self.notes: list[str] = outlook.notes

    def _errors(self, trial: Trial) -> dict[str, float]:
        found = trial.differences
        return {name: found[name].relative if name in found else math.inf for name in self.model.outputs}

    def _overlay(self) -> Overlay:
        return forecasts.overlay(self._outlook)


def forecast(
    model: Model, inputs: Inputs, dtype: Any, keep: Any, tolerance: float | None, max_runs: int, max_steps: int
) -> Forecast:
    network, runner, narrow = model.network, model._runner, _narrow_float(dtype)
    tolerance = TOLERANCES[narrow.name] if tolerance is None else tolerance
    if not isinstance(tolerance, numbers.Real) or not 0 <= tolerance < math.inf:
        raise InputError(f"`tolerance` is a relative error such as 0.01, not {tolerance!r}.")
    kept = with_bodies([network.node(node) for node in several(keep, "keep", "node names")])
    max_runs, given = whole_number(max_runs, "max_runs", 1), prepare_inputs(network, inputs, copy=True)
    start = runner.start(given, Memory(0, dict(network.saved_state())), network.graph.outputs, runner.effects)
    runner.finish(exact := start.copy(), given, whole_number(max_steps, "max_steps", 1))
    with ProgressLine():
        return Forecast(model, given, look_ahead(start, exact, narrow, kept, float(tolerance), max_runs))


def _narrow_float(dtype: Any) -> DType:
    try:
        found = parse_dtype(dtype.replace("fp", "float")) if isinstance(dtype, str) else np.dtype(dtype)
    except (InputError, TypeError, ValueError):
        found = None
    if found is None or found.name not in TOLERANCES:
        raise InputError(f"A forecast is for the dtype 'float16' or 'bfloat16', not {dtype!r}.")
    return found
