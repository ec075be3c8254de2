"""Regular expressions in models. They are in the syntax of RE2, which takes linear time, so none can hang a run."""

from __future__ import annotations

import functools
from typing import Any

from explorer.graph import OperandError


@functools.lru_cache(maxsize=64)
def compiled(pattern: bytes, longest: bool = False) -> Any:
    """The pattern, for searching UTF-8. If `longest`, the longest alternative wins rather than the first."""
    import re2

    options = re2.Options()
    options.longest_match, options.log_errors = longest, False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        raise OperandError(f"its pattern {pattern.decode(errors='replace')!r} is not valid in RE2's syntax") from None
