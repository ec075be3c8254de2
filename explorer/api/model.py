"""A loaded model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from explorer.api.session import Session
from explorer.formats.loading import load_network
from explorer.graph import Network, Node


def load(source: Any) -> Model:
    return Model(load_network(source))


class Model:
    def __init__(self, network: Network) -> None:
        self.network = network

    @property
    def nodes(self) -> tuple[Node, ...]:
        return self.network.nodes

    def run(self, inputs: Mapping[str, Any], outputs: Iterable[str] | None = None) -> dict[str, Any]:
        return Session(self).run(inputs, outputs)
