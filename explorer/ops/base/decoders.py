"""The base of ops that decode strings in a binary format."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from explorer.graph import Network, Node
from explorer.graph.traversal import ancestors
from explorer.ops.op import Op


class Decoder(Op):
    """An op whose first operand holds encoded data, such as JPEG files. It can make up such data for sample inputs."""

    lost_axis = "decoded"
    takes_image_files = False

    def sample(self, rng: np.random.Generator, *operands: Any) -> bytes:
        """One string that the op accepts. Each operand is an array if it is a constant, and otherwise None."""
        raise NotImplementedError


def decoders_of(network: Network, name: str) -> Iterator[tuple[Node, Decoder]]:
    """The nodes that decode a value, or something that is computed from it, each with its op."""
    for node in network.nodes:
        if isinstance(node.op, Decoder) and name in ancestors(network, node.inputs[:1]):
            yield node, node.op
