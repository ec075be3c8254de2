"""Reads the stack traces of a GraphDebugInfo, which TensorFlow writes if `save_debug_info` is set."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from explorer.graph.locations import SourceLine, SourceLocation
from explorer.io.protobuf import text

_Trace = tuple[SourceLine, ...]


class Locator:
    def __init__(self, debug_infos: Iterable[Any]) -> None:
        self._traces: dict[str, dict[str, _Trace]] = defaultdict(dict)
        """By function, which is "" for the main graph, and then by node."""
        for info in debug_infos:
            for key, trace in _traces(info):
                node, _, function = key.partition("@")
                self._traces[function][node] = trace
        _drop_callers(self._traces.values())
        self._location = functools.cache(SourceLocation.of)

    def locate(self, node: str, function: str) -> SourceLocation | None:
        """The module is the node's name scope."""
        return self._location(node.rpartition("/")[0], self._traces.get(function, {}).get(node, ()))


def _drop_callers(functions: Collection[dict[str, _Trace]]) -> None:
    """Removes the calls that only led to a function being traced, such as the line that saves the model.

    They start every trace in the function, and are the whole trace of the nodes that TensorFlow adds by itself.
    """
    callers = set()
    for traces in functions:
        distinct = set(traces.values())
        shortest = min(distinct, key=len)
        if len(distinct) > 1 and all(trace[: len(shortest)] == shortest for trace in distinct):
            callers.add(shortest)
            traces.update({node: trace[len(shortest) :] for node, trace in traces.items()})
    for traces in functions:
        traces.update({node: () for node, trace in traces.items() if trace in callers})


def _traces(info: Any) -> Iterator[tuple[str, _Trace]]:
    """Older versions store each trace in full, and newer ones refer to traces and frames by number."""
    files = [text(file) for file in info.files]
    frames = {entry.key: entry.value for entry in info.frames_by_id}

    def read(trace: Any) -> _Trace:
        # A trace in full lists the innermost frame first.
        listed = [*reversed(trace.file_line_cols), *(frames[key] for key in trace.frame_id if key in frames)]
        known = (each for each in listed if 0 <= each.file_index < len(files) and each.line > 0)
        lines = (SourceLine(files[each.file_index], each.line, text(each.code)) for each in known)
        return tuple(line for line in lines if not line.is_framework)

    numbered = {entry.key: read(entry.value) for entry in info.traces_by_id}
    yield from ((text(entry.key), read(entry.value)) for entry in info.traces)
    yield from ((text(entry.key), numbered[entry.value]) for entry in info.name_to_trace_id if entry.value in numbered)
