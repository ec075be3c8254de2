"""Which module each node came from, as exporters record it."""

from __future__ import annotations

import functools
import re

import onnx

from explorer.io.protobuf import text

_DYNAMO_KEY = "pkg.torch.onnx.name_scopes"


def scope_of(node: onnx.NodeProto) -> tuple[str, ...]:
    for entry in node.metadata_props or ():
        if entry.key == _DYNAMO_KEY:
            return _from_module_paths(re.findall(r"'([^']*)'", text(entry.value))[:-1])
    return _from_path(text(node.name).rpartition("/")[0])


@functools.lru_cache(maxsize=1024)
def _from_path(path: str) -> tuple[str, ...]:
    return tuple(part for part in path.split("/") if part)


def _from_module_paths(paths: list[str]) -> tuple[str, ...]:
    """Turns full module paths into nested names: ['', 'encoder', 'encoder.layer.0'] gives ('encoder', 'layer.0')."""
    parts, parent = [], ""
    for path in paths:
        if path and path != parent:
            parts.append(path.removeprefix(f"{parent}."))
            parent = path
    return tuple(parts)
