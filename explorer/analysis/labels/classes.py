"""Finds the axes that score classes or a vocabulary, and the names of the classes."""

from __future__ import annotations

from collections.abc import Iterator

from explorer.analysis.labels.alignment import Alignment
from explorer.analysis.scores import may_be_logits
from explorer.graph import Category, Loop, Network
from explorer.graph.edges import EdgeKind, edges
from explorer.graph.traversal import descendants, reachable
from explorer.io.companions import companion_settings
from explorer.solver.axes.mapping import Axis
from explorer.solver.inference import Inference

CONFIG = "config.json"


def class_names(network: Network) -> list[str]:
    """The `id2label` of the config.json beside the model. Empty unless it names each class from 0 up."""
    names = companion_settings(network.file, CONFIG).get("id2label")
    if not isinstance(names, dict) or names.keys() != set(map(str, range(len(names)))):
        return []
    return [str(names[str(number)]) for number in range(len(names))]


def score_axes(inference: Inference) -> dict[str, int]:
    """The axis of classes in each output that holds scores, and in the values between it and its last layer."""
    network, alignment = inference.network, Alignment(inference)
    computed = {name for node in descendants(network, network.required_inputs) for name in node.outputs}

    def sources(target: Axis) -> Iterator[Axis]:
        node = network.producer(target[0])
        if node is None or isinstance(node.op, Loop):
            return
        if node.bodies:
            results = (edge for edge in edges(node) if edge.kind is EdgeKind.RESULT and edge.target == target[0])
            yield from ((edge.source, target[1]) for edge in results)
        elif node.op.category is not Category.LAYER:
            axes = (
                (name, axis) for name in node.inputs if name in computed for axis in range(len(alignment.shape(name)))
            )
            yield from (axis for axis in axes if target in alignment.through(node, axis))

    outputs = []
    for name in network.graph.outputs:
        if (shape := alignment.shape(name)) and _holds_scores(network, name):
            axis = 1 if len(shape) == 4 else len(shape) - 1  # a segmentation has scores for each pixel
            outputs += [(name, axis)] if isinstance(shape[axis], int) else []
    return dict(reachable(outputs, sources))


def _holds_scores(network: Network, name: str) -> bool:
    """Whether a value holds logits, or a softmax or sigmoid of them."""
    node = network.producer(name)
    is_function = node is not None and node.op.category is Category.ACTIVATION
    return may_be_logits(network, node.inputs[0] if node and is_function else name)
