"""The interface of an engine, which supplies the kernels that a machine calls."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

from explorer.graph import Network, Node
from explorer.notes import Note

Kernel = Callable[..., Any]


class Engine(ABC):
    """Supplies kernels for the nodes of one network. Loops, branches and calls are always run by the machine."""

    name: str
    is_external = True
    """Whether it stands for another runtime, as opposed to the explorer's own kernels."""
    options: Mapping[str, Any] = MappingProxyType({})
    """The arguments of `Model.with_engine` that differ from their defaults."""

    @abstractmethod
    def kernel(self, node: Node) -> Kernel | None:
        """The kernel for a node, or None to use its op's own. A stateful op's kernel takes a Context first.

        The same arguments must give the same bits, since the debugger goes back by running again.
        """

    @abstractmethod
    def for_network(self, network: Network) -> Engine:
        """An engine with the same settings, for a network that was derived from this one's."""

    @abstractmethod
    def runtime_of(self, node: Node) -> str:
        """The external runtime that computes the node, as users are told. It is "" for the op's own kernel."""

    @property
    @abstractmethod
    def notes(self) -> list[Note]:
        """What users should know about the values of this engine."""
