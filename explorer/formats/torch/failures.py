"""Says where in the user's code a call into PyTorch failed."""

from __future__ import annotations

import itertools
import re
import traceback
from pathlib import Path

import torch

from explorer.graph.locations import SourceLine, SourceLocation, parse_traceback

_MACHINERY = re.compile(r"[/\\](?:contextlib\.py$|(?:onnxscript|onnx_ir|onnx|sympy)[/\\])")
_LONGEST_MESSAGE = 400


def describe_failure(error: BaseException) -> tuple[str, str]:
    """The place, as in " at net.py:12 (`if x.sum() > 0:`)" or "", and the first line of the underlying error."""
    chain = [error]
    while (cause := chain[-1].__cause__) is not None and cause not in chain:
        chain.append(cause)
    found = (find(each) for find in (_of_traceback, _of_graph_node) for each in reversed(chain))
    location = next(filter(None, found), None)
    root = chain[-1]
    message = next(iter(str(root).strip().splitlines()), "")[:_LONGEST_MESSAGE].rstrip(".")
    return f" at {location.with_code}" if location else "", f"{type(root).__name__}: {message}"


def _of_graph_node(error: BaseException) -> SourceLocation | None:
    """After tracing, the user's code no longer runs. But the exporter's frames hold the node that it is working on."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    nodes = (item for frame in reversed(frames) for item in frame.f_locals.values() if type(item) is torch.fx.Node)
    trace = next((node.stack_trace for node in nodes if node.stack_trace), "")
    return SourceLocation.of("", parse_traceback(trace))


def _of_traceback(error: BaseException) -> SourceLocation | None:
    # Dynamo interprets the user's code, so its errors carry the user's frames in an attribute.
    frames = [*traceback.extract_tb(error.__traceback__), *(getattr(error, "real_stack", None) or ())]
    lines = (SourceLine(frame.filename, frame.lineno or 0, frame.line or "") for frame in frames)
    inside = itertools.dropwhile(lambda line: not line.is_framework, lines)
    location = SourceLocation.of("", (line for line in inside if not _is_machinery(line)))
    return location if location and location.stack else None


def _is_machinery(line: SourceLine) -> bool:
    """Whether the line is our own, or belongs to a library that the exporter uses."""
    return (
        Path(line.file).parent == Path(__file__).parent
        or line.file == "<string>"
        or (line.is_library and bool(_MACHINERY.search(line.file)))
    )
