"""`explorer.load`, and the Model that it returns.

What loading, solving and running do not need is imported on first use, to keep `import explorer` quick.
"""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from explorer.analysis.quantisation import quantised_values
from explorer.api.facts import Facts
from explorer.api.session import Results, Session
from explorer.engines import WARNING_KINDS, open_engine, usable_engines
from explorer.errors import InputError
from explorer.evaluator import Memory
from explorer.evaluator.engine import Engine
from explorer.evaluator.readonly import independent
from explorer.formats.exporting import check_export_options, is_exportable
from explorer.formats.loading import load_export, load_network
from explorer.formats.registry import writable_format
from explorer.graph import Network, Node, Quantisation
from explorer.inputs.arguments import whole_number
from explorer.inputs.preparation import Inputs, prepare_inputs
from explorer.inputs.preprocessing import stated_settings
from explorer.inputs.stated_facts import infer_with
from explorer.inputs.text.tokenizer import Tokenizer, open_tokenizer, tokenizer_of
from explorer.io.writing import Target, Writer, inherit_inputs, remember_input
from explorer.model_runner import DEFAULT_MAX_STEPS, DEFAULT_MEMORY, ModelRunner
from explorer.notes import Note, note
from explorer.ops.base import custom
from explorer.solver.inference import Inference
from explorer.views import summaries
from explorer.views.display import Display, Displayed

if TYPE_CHECKING:
    from explorer.api.cost import Cost
    from explorer.api.debugger import Debugger
    from explorer.api.forecast import Forecast
    from explorer.api.picture import Picture
    from explorer.api.repair import Repair
    from explorer.api.target import Census, TargetCheck


def load(
    source: str | os.PathLike[str] | bytes | Any,
    example: Any = None,
    *,
    dynamic_shapes: Any = None,
    signature: str | None = None,
    tags: Iterable[str] | None = None,
    tokenizer: Any = None,
) -> Model:
    """Opens a model in any supported format, and returns a Model. Weights are read when they are first needed.

    Args:
        source: The path of a file, folder or archive; bytes; or a parsed model such as a ModelProto or a GraphDef.
            A PyTorch module, an ExportedProgram, an ONNXProgram or a Keras model is exported first.
        example: The arguments to export a module with: a tensor, a tuple of them, or a dict of keyword arguments.
        dynamic_shapes: For a PyTorch module, the sizes to leave free, as `torch.onnx.export` takes them.
        signature: The signature of a TensorFlow SavedModel. By default, "serving_default".
        tags: The tags of a TensorFlow SavedModel. By default, "serve".
        tokenizer: As for `Model.with_tokenizer`. By default, the `tokenizer.json` beside the model, if there is one.

    >>> explorer.load(explorer.examples.text("scorer").encode()).inputs
    ('x',)
    """
    if tokenizer is not None:
        return load(source, example, dynamic_shapes=dynamic_shapes, signature=signature, tags=tags).with_tokenizer(
            tokenizer
        )
    check_export_options(source, example, dynamic_shapes)
    if is_exportable(source):
        return Model(load_export(source, example, dynamic_shapes, signature, tags))
    if isinstance(source, Model):
        return source
    tags = list(tags) if isinstance(tags, Iterator) else tags  # they are read twice
    model = Model(load_network(source, signature, tags))
    if isinstance(source, str | os.PathLike):
        options = {"signature": signature, "tags": tags if tags is None or isinstance(tags, str) else list(tags)}
        path = Path(os.fsdecode(source)).expanduser().absolute()
        model._origin = path, {name: option for name, option in options.items() if option is not None}
    return model


class Model(Displayed):
    """A loaded model. It is made by `explorer.load`, and never changes.

    >>> model = explorer.examples.load("scorer")
    >>> [node.op_type for node in model.nodes[:2]]
    ['MatMul', 'Relu']
    """

    def __init__(self, network: Network, engine: Engine | None = None) -> None:
        if not isinstance(network, Network):
            raise InputError("A Model is made by explorer.load(source), which takes a path, bytes or a parsed model.")
        self.network = network
        self._runner = ModelRunner(network, engine)
        self._origin: tuple[Path, dict[str, Any]] | None = None
        """The path and the options that `load` was given, if it read a file."""
        self._inferred: tuple[int, Inference] | None = None

    @property
    def nodes(self) -> tuple[Node, ...]:
        """Every node, each followed by those in its bodies."""
        return self.network.file_nodes

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the inputs."""
        return self.network.graph.inputs

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the outputs."""
        return self.network.graph.outputs

    def with_engine(self, engine: str, providers: Any = None, *, threads: int = 1) -> Model:
        """Returns the same model on another engine, whose kernels its runs, sessions, debuggers and comparisons use.

        Args:
            engine: "onnxruntime", which runs an ONNX model node by node; or "default", the explorer's own kernels.
            providers: onnxruntime's execution providers, as `InferenceSession` takes them. By default, the CPU.
            threads: How many threads onnxruntime may use for each layer.

        >>> model = explorer.examples.load("doubling_onnx").with_engine("onnxruntime")
        >>> float(model.run({"x": 3, "limit": 20})["y"])
        24.0
        """
        model = Model(self.network, open_engine(engine, self.network, providers, whole_number(threads, "threads", 1)))
        model._origin, model._inferred = self._origin, self._inferred
        for caveat in model.engine_notes:
            if caveat.kind in WARNING_KINDS:
                note(caveat)
        return model

    def with_tokenizer(self, tokenizer: Any) -> Model:
        """Returns the same model with a tokenizer, so that it takes text wherever it takes inputs.

        Args:
            tokenizer: The path of a `tokenizer.json` or its folder, or a tokenizer of `tokenizers` or `transformers`.
        """
        return self._with_companion(tokenizer, tokenizer=open_tokenizer(tokenizer))

    def with_preprocessing(self, config: Any = None, *, mean: Any = None, std: Any = None) -> Model:
        """Returns the same model with other steps for preparing the images that it is given. Arrays are not changed.

        Args:
            config: A `preprocessor_config.json`, its folder, a dict of its entries, or an image processor of
                `transformers`. By default, the file beside the model, if there is one.
            mean: What to subtract from pixels that run from 0 to 1: one number, or one for each channel.
            std: What to divide them by after that. If `mean` or `std` is above 1, the pixels run from 0 to 255.

        >>> model = explorer.examples.load("edges").with_preprocessing(mean=0.5, std=0.5)
        """
        return self._with_companion(config, preprocessing=stated_settings(self.network, config, mean, std))

    def _with_companion(self, source: Any, **changes: Any) -> Model:
        """The same model with other means of making its inputs, which may have been read from the file `source`."""
        network = dataclasses.replace(self.network, **changes)
        inherit_inputs(network, self.network)
        remember_input(network, source)
        model = Model(network, self._runner.engine)
        model._origin, model._inferred = self._origin, self._inferred
        return model

    @property
    def tokenizer(self) -> Tokenizer | None:
        """The tokenizer that was given or lies beside the model, with `encode`, `decode` and `label`; or None."""
        return tokenizer_of(self.network)

    @property
    def engine(self) -> str:
        """The name of the engine that runs the model: "default" or "onnxruntime"."""
        return self._runner.engine.name

    @property
    def engines(self) -> tuple[str, ...]:
        """The names of the installed engines that can run the model."""
        return usable_engines(self.network)

    @property
    def engine_notes(self) -> list[Note]:
        """Sentences on the engine's values, such as providers that are not used. Each also has `.kind` and `.names`."""
        return list(self._runner.engine.notes)

    def runtime_of(self, node: str | Node) -> str:
        """Returns the external runtime that computes a node, with its provider, or "" if the explorer does.

        Args:
            node: A Node, or its name.
        """
        return self._runner.engine.runtime_of(self.network.node(node))

    def quantisation(self, name: str) -> Quantisation | None:
        """How a value is quantised: its scale, zero point and axis. None if it is not quantised.

        Args:
            name: The name of the value. If its scale is computed as the model runs, use `Debugger.quantisation`.

        >>> explorer.examples.load("doubling_onnx").quantisation("y") is None
        True
        """
        table, name = quantised_values(self.network), self.network.value(name).name
        if table.is_computed(name):
            raise InputError(
                f"The scale of '{name}' is computed as the model runs. Use model.debug(inputs).quantisation({name!r})."
            )
        return table.get(name)

    def draw(self, **options: Any) -> Picture:
        """Returns a static picture of the graph, which displays in a notebook and has `.save(path)`.

        Args:
            options: `depth`, the levels of scopes to open; `open`, further scopes by name; `facts`, to write on the
                nodes; and `shape_arithmetic`, whether to draw the nodes that only compute sizes.
        """
        from explorer.api.picture import Picture

        return Picture(self, **options)

    def infer(
        self, inputs: Inputs = None, assume: Sequence[str] = (), *, rename: Mapping[str, str] | None = None
    ) -> Facts:
        """Infers the dtype and shape of every value without running the model, and returns them as Facts.

        Args:
            inputs: By name, facts such as "float32[batch, 3, H, W]" for any values; or inputs as for `run`, of which
                only the dtypes and shapes count.
            assume: Conditions on sizes, such as "H % 32 == 0", or on a bool or integer input of one element, such as
                "use_cache_branch == 1".
            rename: New names for symbols, such as `{"ReduceMax": "frames"}`.

        >>> explorer.examples.load("scorer").infer({"x": "float32[8, 2]"})["score"]
        float32[8, 1]
        """
        return Facts(
            self, infer_with(self.network, inputs, assume, rename) if rename else self._inference(inputs, assume)
        )

    def _inference(self, inputs: Inputs = None, assume: Sequence[str] = ()) -> Inference:
        if inputs is not None or assume:
            return infer_with(self.network, inputs, assume)
        if self._inferred is None or self._inferred[0] != custom.revision():
            self._inferred = custom.revision(), Inference(self.network)
        return self._inferred[1]

    def census(self) -> Census:
        """Returns a dict of the number of nodes of each op type, bodies included, the most common first."""
        from explorer.api.target import Census

        return Census(self.network)

    def check(self, target: Any, inputs: Inputs = None, assume: Sequence[str] = ()) -> TargetCheck:
        """Finds the nodes whose op, dtypes or shapes a runtime or a device does not support.

        Args:
            target: A list of op types; a dict with `ops`, `dtypes` and `static_shapes`; or a file that holds either.
            inputs: Facts about the inputs, as for `infer`.
            assume: Conditions on sizes, as for `infer`.

        >>> explorer.examples.load("scorer").check({"static_shapes": True}, {"x": "float32[8, 2]"}).ok
        True
        """
        from explorer.api.target import TargetCheck

        return TargetCheck(self.infer(inputs, assume), target)

    def sample_inputs(self, *, seed: int = 0, sizes: Mapping[str, int] | None = None) -> dict[str, Any]:
        """Returns random inputs by name that meet the model's requirements.

        Args:
            seed: The same seed gives the same inputs.
            sizes: Numbers for some of the symbols, such as `{"seq": 32}`.
        """
        return self.infer().sample_inputs(seed=seed, sizes=sizes)

    def sizes(self, inputs: Inputs) -> dict[str, int]:
        """Returns the number that each symbol stands for.

        Args:
            inputs: In any form that `run` takes.
        """
        return self.infer().sizes(inputs)

    def run(
        self,
        inputs: Inputs = None,
        outputs: Iterable[str] | None = None,
        *,
        seed: int = 0,
        max_steps: int = DEFAULT_MAX_STEPS,
    ) -> Results:
        """Runs the model from fresh state, and returns a dict of results by name.

        Args:
            inputs: A dict by name, a list in order, the only input's value, text, or the path of a file or folder.
            outputs: The top-level values to compute. By default, the model's outputs.
            seed: The seed for random ops.
            max_steps: The most nodes to run, in case a loop never ends.

        >>> float(explorer.examples.load("doubling_onnx").run({"x": 3, "limit": 20})["y"])
        24.0
        """
        given, names = prepare_inputs(self.network, inputs), self._runner.output_names(outputs)
        if outputs is None:
            self._runner.note_if_fruitless()
        memory = Memory(whole_number(seed, "seed"), dict(self.network.saved_state()))
        machine = self._runner.start(given, memory, names, self._runner.effects if outputs is None else ())
        self._runner.finish(machine, given, whole_number(max_steps, "max_steps", 1))
        return Results(independent({name: machine.read(name) for name in names}))

    def session(self, *, feedback: Mapping[str, str] | None = None, seed: int = 0) -> Session:
        """Returns a Session, which keeps state between runs.

        Args:
            feedback: Maps outputs to the inputs that they feed in the next call, such as `{"stateN": "state"}`.
            seed: The seed for random ops.
        """
        return Session(self, feedback, whole_number(seed, "seed"))

    def debug(
        self,
        inputs: Inputs = None,
        *,
        memory: int = DEFAULT_MEMORY,
        max_steps: int = DEFAULT_MAX_STEPS,
        seed: int = 0,
    ) -> Debugger:
        """Returns a Debugger that rests before the first node of a run.

        Args:
            inputs: In any form that `run` takes.
            memory: How many bytes to spend on recording. Less only makes going back slower.
            max_steps: The most nodes that one move may run.
            seed: The seed for random ops.

        >>> explorer.examples.load("scorer").debug({"x": [[1, 2]]}).step().node.name
        'mix1'
        """
        return self.session(seed=seed).debug(inputs, memory=memory, max_steps=max_steps)

    def cost(
        self,
        inputs: Inputs = None,
        assume: Sequence[str] = (),
        *,
        rename: Mapping[str, str] | None = None,
        max_steps: int = DEFAULT_MAX_STEPS,
    ) -> Cost:
        """Counts parameters, multiply-accumulates and activation memory for each node and scope, and returns a Cost.

        Args:
            inputs: None, or facts as for `infer`, gives expressions in the symbols. An array for every input gives
                the numbers and the time of a run.
            assume: Conditions on sizes and inputs, as for `infer`. They can choose a branch.
            rename: New names for symbols, as for `infer`.
            max_steps: The most nodes to run, in case a loop never ends.

        >>> explorer.examples.load("scorer").cost({"x": "float32[10, 2]"}).macs
        140
        """
        from explorer.analysis.cost.pipeline import find_costs
        from explorer.api.cost import Cost

        return Cost(self, *find_costs(self._runner, inputs, assume, rename, whole_number(max_steps, "max_steps", 1)))

    def forecast(
        self,
        inputs: Inputs = None,
        dtype: Any = "float16",
        *,
        keep: str | Node | Iterable[str | Node] | None = None,
        tolerance: float | None = None,
        max_runs: int | None = None,
        max_steps: int = DEFAULT_MAX_STEPS,
    ) -> Forecast:
        """Simulates a run in lower precision, and returns a Forecast of what breaks and which nodes to keep in float32.

        For an ONNX model, its `convert()` gives the mixed-precision model.

        Args:
            inputs: Realistic inputs, in any form that `run` takes. The forecast holds only for them.
            dtype: "float16" or "bfloat16".
            keep: Nodes to leave in float32 from the start.
            tolerance: The relative error allowed in the outputs. By default 0.01, or 0.05 for bfloat16.
            max_runs: About how many runs to spend on the search for nodes to keep. By default, a large model gets
                fewer than a small one, and at least 40.
            max_steps: The most nodes to run, in case a loop never ends.

        >>> explorer.examples.load("scorer").forecast({"x": [[1, 2]]}, "bfloat16").safe
        True
        """
        from explorer.api.forecast import forecast

        return forecast(self, inputs, dtype, keep, tolerance, max_runs, max_steps)

    def fold(self, inputs: Inputs = None, assume: Sequence[str] = ()) -> Model:
        """Returns a new ONNX model with constants folded and dead nodes removed.

        The new model gives this model's results or fails, since it checks every assumption that it rests on.

        Args:
            inputs: Facts about the inputs, as for `infer`.
            assume: Conditions on sizes and inputs, as for `infer`. An If that they decide gives way to its branch.

        >>> explorer.examples.load("scorer").fold({"x": "float32[8, 2]"}).infer()["score"]
        float32[8, 1]
        """
        from explorer.analysis.edit.planning import plan_folding

        format = writable_format(self.network, "folded", "To see what is known without running it, use model.infer().")
        inference = self._inference(inputs, assume)
        if inference.violations:
            raise InputError(f"A model with a conflict cannot be folded. {inference.conflicts[0]}")
        plan = plan_folding(inference.sure, lambda guard: format.can_check(self.network, guard))
        return self._derive(format.rewrite(self.network, plan))

    def replace(self, name: str | Node, array: Any) -> Model:
        """Returns a new ONNX model in which a weight or a constant has other contents, and perhaps another shape.

        Args:
            name: The weight or constant, or its node. It may lie inside a loop, a branch or a function.
            array: The new contents. They are converted to the old dtype, unless their own removes a conflict.

        >>> explorer.examples.load("scorer").replace("w3", np.ones((2, 5), "float32")).infer()["score"]
        float32[n, 5]
        """
        from explorer.analysis.edit.replacement import replace_constant

        return self._derive(replace_constant(self._inference(), name, array))

    def with_inputs(self, inputs: Inputs = None, *, sizes: Mapping[str, int | str] | None = None) -> Model:
        """Returns a new ONNX model that declares other sizes for its inputs, and solved shapes for all else.

        No node changes. To remove the nodes that fixed sizes make needless, use `fold`.

        Args:
            inputs: Facts or arrays, as for `infer`. A number fixes a size, a name frees it, and `?` leaves it as it is.
            sizes: A number or a new name for some of the file's named sizes, such as `{"batch": 1}`.

        >>> explorer.examples.load("scorer").with_inputs({"x": "float32[8, 2]"}).infer()["score"]
        float32[8, 1]
        """
        from explorer.analysis.edit.input_types import with_inputs

        return self._derive(with_inputs(self._inference(), inputs, sizes))

    def repair(self, inputs: Inputs = None) -> Repair:
        """Looks for a way to free the sizes that an export has baked into an ONNX model, and returns a Repair.

        Its `.model` is the repaired model, and is None unless runs on sample inputs have confirmed it.

        Args:
            inputs: Facts that name sizes which the file declares as numbers, as in "float32[batch, 3, 224, 224]".

        >>> explorer.examples.load("scorer").repair().model is None
        True
        """
        from explorer.analysis.repair.pipeline import find_repair
        from explorer.api.repair import Repair

        return Repair(self, find_repair(self._inference(), inputs))

    def extract(
        self, outputs: str | Node | Iterable[str | Node], start: str | Node | Iterable[str | Node] | None = None
    ) -> Model:
        """Returns a part of the model as a new Model. It may lie inside loops, branches and functions.

        Args:
            outputs: The values that the part computes. A Node stands for its outputs.
            start: Values at which the part begins. They become its inputs.

        >>> [node.name for node in explorer.examples.load("scorer").extract("h2", start="h1").nodes]
        ['mix2', 'layer2']
        """
        from explorer.analysis.extract.selection import part_between

        return self._derive(part_between(self.network, self._inference().fact, outputs, start))

    def _derive(self, network: Network) -> Model:
        """A model that was made from this one, and so must not be saved over this one's input files either."""
        companions = {name: getattr(self.network, name) for name in ("file", "tokenizer", "preprocessing")}
        if any(companions.values()):
            network = dataclasses.replace(network, **companions)
        inherit_inputs(network, self.network)
        return Model(network, self._runner.engine.for_network(network))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model as ONNX, with the inferred shapes. It never overwrites the files that the model came from.

        Args:
            path: The file to write. Its suffix chooses binary, text or JSON.
        """
        self._save(path, {})

    def _save(self, path: str | os.PathLike[str], companions: Mapping[Target, Writer]) -> None:
        from explorer.analysis.edit.declared_types import types_to_save

        format = writable_format(self.network, "saved")
        if state := self.network.saved_state():
            raise InputError(
                f"This part reads the state {next(iter(state))!r}, which a file cannot hold. "
                "Extract it with a `start` after the node that loads it."
            )
        format.save(self.network, types_to_save(self._inference().sure), path, companions)

    def _display(self) -> Display:
        return summaries.model_display(self.network, self._runner.engine)

    def _repr_html_(self) -> str:
        return f"{super()._repr_html_()}{self.draw()._repr_html_()}"
