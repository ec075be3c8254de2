"""Pairs activations that are called after PyTorch modules with the values that those modules became."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from explorer.graph import Network


def by_module(network: Network, shapes: Mapping[str, Any], saved: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each with the one value of its shape that leaves the module. `shapes` are those of the model's values."""
    paths = {node: set(_module_paths(node.scope)) for node in network.nodes}
    leaving = defaultdict(list)
    for node, modules in paths.items():
        for name in filter(shapes.__contains__, node.outputs):
            readers = [paths[reader] for reader in network.consumers[name]]
            for module in modules & saved.keys():
                leaves = name in network.graph.outputs or any(module not in each for each in readers)
                if leaves and shapes[name] == getattr(saved[module], "shape", None):
                    leaving[module].append(name)
    return ((names[0], module) for module, names in leaving.items() if len(names) == 1)


def _module_paths(scope: Sequence[str]) -> Iterator[str]:
    """The older exporter repeats a container's name: ('layer1', 'layer1.0', 'conv') is 'layer1.0.conv'."""
    parts: list[str] = []
    for part in scope:
        parts[len(parts) - bool(parts and part.startswith(f"{parts[-1]}.")) :] = [part]
        yield ".".join(parts)
