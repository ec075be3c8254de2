"""Undoes the constant folding of an Expand along the batch, as of a class token or a state of zeros."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from explorer.dims import symbols_of
from explorer.formats.registry import writable_format
from explorer.graph import Array, Network, Weight
from explorer.graph.rewriting import Expansion, Rewrite
from explorer.graph.traversal import copy_chain
from explorer.ops.array.creation import Constant
from explorer.solver.inference import Inference


def with_expands(inference: Inference, batches: frozenset[str]) -> Inference:
    """The model with an Expand of one sample's data for each baked constant that is the same for all samples.

    It computes what it did before, but now each of those sizes is in a target, where a repair can change it.
    """
    network = inference.network
    expanded: dict[str, dict[int, Expansion]] = defaultdict(dict)
    for site in inference.baked_sizes:
        if site.axis is not None and site.operand is not None and symbols_of(site.follows) <= batches:
            stored = _stored(network, network.node(site.node).inputs[site.operand])
            if stored is not None and stored.size and np.all(stored == (first := stored.take([0], site.axis))):
                expanded[site.node][site.operand] = Expansion(Weight.of(first), stored.shape)
    if not expanded:
        return inference
    edit = Rewrite(lambda name: network.values[name].declared, expanded=expanded)
    return Inference(writable_format(network, "repaired").rewrite(network, edit))


def _stored(network: Network, name: str) -> Array | None:
    name = copy_chain(network, name)[-1]
    node = network.producer(name)
    weight = node.op.weight if node and isinstance(node.op, Constant) else network.values[name].weight
    return None if weight is None or name in network.graph.inputs else weight.array
