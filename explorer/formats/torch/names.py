"""How exporters write the path of a PyTorch module in the names of nodes."""

from __future__ import annotations

from collections.abc import Sequence


def legacy_module_path(scope: Sequence[str]) -> str:
    """The legacy exporter repeats a container's name: ('layer1', 'layer1.0', 'conv') is 'layer1.0.conv'."""
    parts: list[str] = []
    for part in scope:
        if parts and part.startswith(f"{parts[-1]}."):
            parts.pop()
        parts.append(part)
    return ".".join(parts)
