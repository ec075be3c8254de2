"""A loaded model: where all else starts."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from explorer.analysis.edit.declared_types import types_to_save
from explorer.analysis.edit.planning import plan_folding
from explorer.api.debugger import Debugger
from explorer.api.facts import Facts
from explorer.api.results import Results
from explorer.api.session import Session
from explorer.errors import InputError
from explorer.evaluator import Memory
from explorer.evaluator.readonly import independent
from explorer.formats.loading import load_network
from explorer.formats.onnx import guards, rewriting, saving
from explorer.graph import Network, Node
from explorer.inputs.arguments import whole_number
from explorer.inputs.preparation import Inputs, prepare_inputs
from explorer.inputs.stated_facts import infer_with
from explorer.io.sources import inherit_inputs
from explorer.io.writing import Target, Writer
from explorer.model_runner import DEFAULT_MAX_RUNS, DEFAULT_MAX_STEPS, DEFAULT_MEMORY, ModelRunner
from explorer.ops.base import custom
from explorer.solver.inference import Inference
from explorer.views import summaries
from explorer.views.report import Displayed, Report

if TYPE_CHECKING:
    from explorer.api.cost import Cost
    from explorer.api.forecast import Forecast
    from explorer.api.picture import Picture


def load(
    source: str | os.PathLike[str] | bytes | Any, *, signature: str | None = None, tags: Iterable[str] | None = None
) -> Model:
    """Opens a model from a path, bytes, a ModelProto or a GraphDef. Weights are read when they are first needed.

    `signature` and `tags` choose among those of a TensorFlow SavedModel; by default "serving_default" and "serve".
    """
    return source if isinstance(source, Model) else Model(load_network(source, signature, tags))


class Model(Displayed):
    """Made by `explorer.load`. It never changes."""

    def __init__(self, network: Network) -> None:
        if not isinstance(network, Network):
            raise InputError("A Model is made by explorer.load(source), which takes a path, bytes or a parsed model.")
        self.network = network
        self._runner = ModelRunner(network)
        self._inferred: tuple[int, Inference] | None = None

    @property
    def nodes(self) -> tuple[Node, ...]:
        """Every node, each followed by those in its bodies."""
        return self.network.file_nodes

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.network.graph.inputs

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.network.graph.outputs

    def draw(self, **options: Any) -> Picture:
        """A static picture, which displays in a notebook and has `.save(path)`."""
        from explorer.api.picture import Picture  # with its views, which few runs need

        return Picture(self, **options)

    def infer(self, inputs: Inputs = None, assume: Sequence[str] = ()) -> Facts:
        """Every value's dtype and shape, without running.

        `inputs` gives facts such as "float32[batch, 3, H, W]", or inputs in any form that `run` takes, of which only
        dtype and shape count. It may name any value. `assume` gives conditions such as "H % 32 == 0".
        """
        return Facts(self, self._inference(inputs, assume))

    def _inference(self, inputs: Inputs = None, assume: Sequence[str] = ()) -> Inference:
        if inputs is not None or assume:
            return infer_with(self.network, inputs, assume)
        if self._inferred is None or self._inferred[0] != custom.revision():
            self._inferred = custom.revision(), Inference(self.network)
        return self._inferred[1]

    def sample_inputs(self, *, seed: int = 0, sizes: Mapping[str, int] | None = None) -> dict[str, Any]:
        """Seeded inputs that meet the model's requirements. `sizes` fixes some of the symbols."""
        return self.infer().sample_inputs(seed=seed, sizes=sizes)

    def sizes(self, inputs: Inputs) -> dict[str, int]:
        """The number that each symbol stands for, given these inputs."""
        return self.infer().sizes(inputs)

    def run(
        self,
        inputs: Inputs = None,
        outputs: Iterable[str] | None = None,
        *,
        seed: int = 0,
        max_steps: int = DEFAULT_MAX_STEPS,
    ) -> Results:
        """Runs what the `outputs` need, from fresh state. Any top-level value may be asked for."""
        given, names = prepare_inputs(self.network, inputs), self._runner.output_names(outputs)
        if outputs is None:
            self._runner.note_if_fruitless()
        memory = Memory(whole_number(seed, "seed"), dict(self.network.saved_state()))
        machine = self._runner.start(given, memory, names, self._runner.effects if outputs is None else ())
        self._runner.finish(machine, given, whole_number(max_steps, "max_steps", 1))
        return Results(independent({name: machine.read(name) for name in names}))

    def session(self, *, feedback: Mapping[str, str] | None = None, seed: int = 0) -> Session:
        """Keeps state between runs. `feedback={"stateN": "state"}` feeds that output to that input in the next call."""
        return Session(self, self._runner, feedback, whole_number(seed, "seed"))

    def debug(
        self,
        inputs: Inputs = None,
        *,
        memory: int = DEFAULT_MEMORY,
        max_steps: int = DEFAULT_MAX_STEPS,
        seed: int = 0,
    ) -> Debugger:
        """A debugger, before the first node of a run. It records within `memory` bytes."""
        return self.session(seed=seed).debug(inputs, memory=memory, max_steps=max_steps)

    def cost(self, inputs: Inputs = None, assume: Sequence[str] = (), *, max_steps: int = DEFAULT_MAX_STEPS) -> Cost:
        """Parameters, multiply-accumulates and activation memory for each node and scope, with loops multiplied out.

        With no `inputs`, or with facts as for `infer`, they are expressions in the symbols. With an array for every
        input, the model is run, and they are the numbers and the time of that run.
        """
        from explorer.analysis.cost.pipeline import find_costs  # few runs need these
        from explorer.api.cost import Cost

        return Cost(self, *find_costs(self._runner, inputs, assume, whole_number(max_steps, "max_steps", 1)))

    def forecast(
        self,
        inputs: Inputs = None,
        dtype: Any = "float16",
        *,
        keep: str | Node | Iterable[str | Node] | None = None,
        tolerance: float | None = None,
        max_runs: int = DEFAULT_MAX_RUNS,
        max_steps: int = DEFAULT_MAX_STEPS,
    ) -> Forecast:
        """Runs with values rounded to "float16" or "bfloat16", and finds what overflows, underflows or loses accuracy.

        It then looks, in about `max_runs` runs, for few nodes to keep in float32 beside those in `keep`, such that
        the outputs' relative error is within `tolerance`: by default 0.01, or 0.05 for bfloat16.
        """
        from explorer.api.forecast import forecast  # with its views, which few runs need

        return forecast(self, inputs, dtype, keep, tolerance, max_runs, max_steps)

    def fold(self, inputs: Inputs = None, assume: Sequence[str] = ()) -> Model:
        """A new model for such inputs, in which values known without running are constants and dead nodes are gone.

        It gives this model's results or fails: whatever rests on an assumption is checked in the graph itself.
        """
        self._check_writable("folded", "To see what is known without running it, use model.infer().")
        inference = self._inference(inputs, assume)
        if inference.violations:
            raise InputError(f"A model with a conflict cannot be folded. {inference.conflicts[0]}")
        plan = plan_folding(inference.sure, lambda guard: guards.can_check(self.network, guard))
        return self._derive(rewriting.rewrite(self.network, plan, share_weights=True))

    def extract(
        self, outputs: str | Node | Iterable[str | Node], start: str | Node | Iterable[str | Node] | None = None
    ) -> Model:
        """A new model of the nodes that `outputs` need, back to the values in `start`, which become its inputs.

        The values may lie in loops, branches and functions. A Node stands for its outputs.
        """
        from explorer.analysis.extract.selection import part_between  # few runs need it

        return self._derive(part_between(self.network, self._inference().fact, outputs, start))

    def _derive(self, network: Network) -> Model:
        """A model that was made from this one, and so must not be saved over this one's input files either."""
        inherit_inputs(network, self.network)
        return Model(network)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes ONNX with the inferred shapes, in the format that the suffix names, and never over its own files."""
        self._save(path, {})

    def _save(self, path: str | os.PathLike[str], companions: Mapping[Target, Writer]) -> None:
        self._check_writable("saved")
        saving.save(self.network, types_to_save(self._inference().sure), path, companions)

    def _check_writable(self, done: str, advice: str = "To get a file, convert the original to ONNX first.") -> None:
        if self.network.format != "ONNX":
            raise InputError(f"Only ONNX models can be {done}, and this one is {self.network.format}. {advice}")

    def _report(self) -> Report:
        return summaries.model_report(self.network)

    def _repr_html_(self) -> str:
        return str(super()._repr_html_()) + self.draw()._repr_html_()
