"""Says where in the user's code a call into PyTorch failed."""

from __future__ import annotations

import itertools
import traceback
from pathlib import Path

from explorer.graph.locations import SourceLine, SourceLocation

_LONGEST_MESSAGE = 400


def describe_failure(error: BaseException) -> tuple[str, str]:
    """The place, as in " at net.py:12 (`if x.sum() > 0:`)" or "", and the first line of the underlying error."""
    chain = [error]
    while (cause := chain[-1].__cause__) is not None and cause not in chain:
        chain.append(cause)
    location = next(filter(None, map(_location, reversed(chain))), None)
    root = chain[-1]
    message = next(iter(str(root).strip().splitlines()), "")[:_LONGEST_MESSAGE].rstrip(".")
    return f" at {location.with_code}" if location else "", f"{type(root).__name__}: {message}"


def _location(error: BaseException) -> SourceLocation | None:
    # Dynamo interprets the user's code, so its errors carry the user's frames in an attribute.
    frames = [*traceback.extract_tb(error.__traceback__), *(getattr(error, "real_stack", None) or ())]
    lines = (SourceLine(frame.filename, frame.lineno or 0, frame.line or "") for frame in frames)
    inside = itertools.dropwhile(lambda line: not line.is_framework, lines)
    location = SourceLocation.of("", (line for line in inside if not _is_machinery(line)))
    return location if location and location.stack else None


def _is_machinery(line: SourceLine) -> bool:
    """Whether the line is our own, or one of the wrappers that lie between torch's frames."""
    return Path(line.file).parent == Path(__file__).parent or line.file_name in ("contextlib.py", "<string>")
