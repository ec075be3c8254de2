"""The graph that onnxruntime makes of a model at one level of optimisation, and how it corresponds to the model.

Asking onnxruntime for a value keeps it from fusing that value away. So it first optimises the model untouched and saves
the result, and that graph is then run as it is, with all its values as outputs.
"""

from __future__ import annotations

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import onnx
from onnx import helper

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.compare.sides.onnxruntime_side import Sessions, check_format
from explorer.analysis.diff.changes import find_changes
from explorer.engines.ort import CPU, import_onnxruntime, quiet_options
from explorer.errors import InputError, ModelError, NodeError
from explorer.formats.loading import load_network
from explorer.formats.registry import writable_format
from explorer.graph import Network, Node
from explorer.solver.inference import Inference

LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "layout": "ORT_ENABLE_LAYOUT",
    "all": "ORT_ENABLE_ALL",
}
_BLOCKED = "com.microsoft.nchwc"  # the domain of the ops on tensors whose channels are stored in blocks


def optimisation_level(option: Any) -> str:
    """A key of LEVELS, from itself, a bool, or onnxruntime's own name or enum."""
    if option is None or isinstance(option, bool):
        return "all" if option else "none"
    for level, constant in LEVELS.items():
        if str(getattr(option, "name", option)) in (level, constant):
            return level
    raise InputError(f"`optimise` is one of {', '.join(map(repr, LEVELS))}, not {option!r}.")


class OptimisedGraph:
    def __init__(self, network: Network, level: str) -> None:
        check_format(network)
        self._network, self.level = network, level
        folder = Path(tempfile.mkdtemp(prefix="tgx-optimised-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        path = _optimise(network, level, folder)
        self.changes = changes = find_changes(network, load_network(path))
        self._originals = {other.name: node for node, other in changes.partners.items()}
        """For each node of the optimised graph, by name, the model's node that has the same result."""
        self._originals |= {each.into: network.node(each.nodes[-1]) for each in changes.fused}
        proto = onnx.load(path, load_external_data=False)
        restoring = list(self._restoring_nodes())
        proto.graph.node.extend(restoring)
        self._misnamed = dict(self._misnamed_results())
        self.guessed = [*(node.output[0] for node in restoring), *self._misnamed.values(), *self._doubtful_names()]
        """The model's values whose match in the optimised graph rests on more than their names."""
        (folder / "exposed.onnx").write_bytes(proto.SerializeToString())
        self._exposed = load_network(folder / "exposed.onnx")

    def _doubtful_names(self) -> Iterator[str]:
        """The inner values that keep their name, but come from a node that is changed or has another place."""
        network, changes = self._network, self.changes
        for other in changes.theirs.nodes:
            node = self._originals.get(other.name)
            kept = () if node is None or node in changes.changed else node.outputs
            doubtful = (name for name in other.outputs if name in network.values and name not in kept)
            yield from (name for name in doubtful if name not in network.graph.outputs)

    def _misnamed_results(self) -> Iterator[tuple[str, str]]:
        """The fusions' results that have the name of a value inside the fusion, each with the name that it should have.

        A Conv keeps the name of its output when onnxruntime folds a Mul or an Add into it.
        """
        optimised = self.changes.theirs
        for fusion in self.changes.fused:
            *inner, last = (self._network.node(name).outputs[0] for name in fusion.nodes)
            result = optimised.node(fusion.into).outputs[0]
            restored = (node.outputs[0] for node in optimised.consumers[result] if node.op_type == "ReorderOutput")
            if last not in optimised.values:
                yield from ((name, last) for name in (result, *restored) if name in inner)

    def _restoring_nodes(self) -> Iterator[onnx.NodeProto]:
        """Nodes that convert the NCHWc values to the model's layout, and give them the model's names."""
        optimised = self.changes.theirs
        if not (blocked := [node for node in _blocked_nodes(optimised) if node.name in self._originals]):
            return
        inference = Inference(self._network)
        for node in blocked:
            name = self._originals[node.name].outputs[0]
            shape = inference.fact(name).shape
            if name not in optimised.values and shape and len(shape) == 4 and isinstance(shape[1], int):
                source = optimised.values[node.outputs[0]].file_name
                yield helper.make_node("ReorderOutput", [source], [name], domain=_BLOCKED, channels=shape[1])

    def run(self, inputs: Mapping[str, Any], meanwhile: Callable[[], None]) -> dict[str, Any]:
        """Returns the top-level values that the model has too, apart from folded constants, whose form may differ."""
        try:
            values = Sessions(self._exposed).run_whole(inputs, meanwhile)
        except NodeError as failure:
            if node := self._originals.get(failure.node):
                raise NodeError(failure.message, node.name) from None
            raise ModelError(
                f"onnxruntime's optimised graph fails in a node that it has added. {failure.message}"
            ) from None
        folded = constant_names(self._exposed) - set(self._exposed.graph.outputs)
        kept = (name for name in values if name in self._network.values and name not in folded)
        return {self._misnamed.get(name, name): values[name] for name in kept}


def _blocked_nodes(network: Network) -> Iterator[Node]:
    """The nodes whose results are in the NCHWc layout. Ordinary elementwise ops pass that layout on."""
    blocked: set[str] = set()
    for node in network.graph.nodes:
        if node.op_type != "ReorderOutput" and (node.domain == _BLOCKED or not blocked.isdisjoint(node.inputs)):
            blocked.update(node.outputs)
            yield node


def _optimise(network: Network, level: str, folder: Path) -> Path:
    """Has onnxruntime optimise the model for this machine's CPU, and returns the file that it saves in `folder`."""
    runtime, source, result = import_onnxruntime(), folder / "model.onnx", folder / "optimised.onnx"
    if not hasattr(runtime.GraphOptimizationLevel, LEVELS[level]):
        raise InputError(f"onnxruntime {runtime.__version__} has no optimisation level '{level}'. Use 'all'.")
    writable_format(network, "optimised").save(network, lambda name: network.values[name].declared, source, {})
    options = quiet_options(LEVELS[level])
    options.optimized_model_filepath = str(result)
    options.intra_op_num_threads = 1
    if any(path != source for path in folder.iterdir()):  # the weights are too large for one file
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "optimised.data")
    try:
        runtime.InferenceSession(str(source), options, [CPU])
    except Exception as error:  # its errors have no base of their own
        message = " ".join(str(error).replace(str(source), network.name).split())
        raise ModelError(
            f"onnxruntime cannot load this model at the optimisation level '{level}': {message}",
            advice="Try a lower level, to see whether an optimisation is at fault.",
        ) from None
    return result
