"""Reads the modules and the stack traces that PyTorch's two exporters record on nodes."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterable, Sequence

import onnx

from explorer.formats.torch.names import legacy_module_path
from explorer.graph.locations import SourceLine, SourceLocation, parse_traceback
from explorer.io.protobuf import text

_SCOPES_KEY = "pkg.torch.onnx.name_scopes"
_TRACE_KEY = "pkg.torch.onnx.stack_trace"
_LEGACY_FRAME = re.compile(r"^(.+)\((\d{1,9})\): \S+$", re.MULTILINE)
_FILE_IN_TRACE = re.compile(r'(?<=File ")[^"\n]+(?=", line \d)|^.+(?=\(\d{1,9}\): \S+$)', re.MULTILINE)
_TRACER = re.compile(r"torch[/\\](?:jit[/\\]_trace\.py|onnx[/\\])")
_REPEAT = re.compile(r"(.+)_([1-9]\d{0,5})")


class Locator:
    """Finds the scope and the location of each node of one model. It must see the nodes in the file's order."""

    def __init__(self, weight_names: Iterable[str]) -> None:
        self._weighted = {name.rpartition(".")[0] for name in weight_names}
        """The modules that have weights under their own name."""
        self._called: set[str] = set()
        self._from_dynamo = functools.cache(_from_dynamo)  # the nodes of one op, and of one line, share their records
        self._from_name: dict[tuple[str, str], tuple[tuple[str, ...], SourceLocation | None]] = {}

    def locate(self, node: onnx.NodeProto) -> tuple[tuple[str, ...], SourceLocation | None]:
        if node.metadata_props:
            metadata = {entry.key: entry.value for entry in node.metadata_props}
            if _SCOPES_KEY in metadata or _TRACE_KEY in metadata:
                paths = re.findall(r"'([^']*)'", text(metadata.get(_SCOPES_KEY, "")))[:-1]  # the last is the op
                return self._from_dynamo(tuple(paths), text(metadata.get(_TRACE_KEY, "")))
        key = text(node.name).rpartition("/")[0], text(node.doc_string)
        if key not in self._from_name:
            path, doc_string = key
            scope = tuple(filter(None, path.split("/")))
            module = self._legacy_module(scope) if path.startswith("/") else ""
            self._from_name[key] = scope, SourceLocation.of(module, _legacy_trace(doc_string))
        return self._from_name[key]

    def _legacy_module(self, scope: Sequence[str]) -> str:
        """The legacy exporter names the second call of `relu` as `relu_1`, which may also be a module's own name."""
        path = legacy_module_path(scope)
        self._called.add(path)
        if path in self._weighted or not (repeat := _REPEAT.fullmatch(path)):
            return path
        module, number = repeat[1], int(repeat[2])
        return module if {module, f"{module}_{number - 1}" if number > 1 else module} <= self._called else path


def remove_folders(node: onnx.NodeProto) -> None:
    """Takes the folders of the exporting machine out of a node's stack trace."""

    def shortened(trace: str) -> str:
        return _FILE_IN_TRACE.sub(lambda file: SourceLine(file[0], 0).portable_file, trace)

    if _FILE_IN_TRACE.search(doc_string := text(node.doc_string)):
        node.doc_string = shortened(doc_string)
    for entry in node.metadata_props:
        if entry.key == _TRACE_KEY:
            entry.value = shortened(text(entry.value))


def _from_dynamo(paths: Sequence[str], trace: str) -> tuple[tuple[str, ...], SourceLocation | None]:
    return _nested_names(paths), SourceLocation.of(paths[-1] if paths else "", parse_traceback(trace))


def _legacy_trace(doc_string: str) -> list[SourceLine]:
    """With `verbose=True`, a doc string lists frames from the innermost out to the script that called the exporter."""
    frames = (SourceLine(file, int(line)) for file, line in _LEGACY_FRAME.findall(doc_string))
    inside = list(itertools.takewhile(lambda frame: not _TRACER.search(frame.file), frames))
    return inside[::-1] or parse_traceback(doc_string)  # a scripted module has a trace in Python's form


def _nested_names(paths: Sequence[str]) -> tuple[str, ...]:
    """Turns full module paths into nested names: ['', 'encoder', 'encoder.layer.0'] gives ('encoder', 'layer.0')."""
    parts, parent = [], ""
    for path in paths:
        if path and path != parent:
            parts.append(path.removeprefix(f"{parent}."))
            parent = path
    return tuple(parts)
