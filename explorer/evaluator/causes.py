"""Words the error of a kernel for the user of a model, who did not call NumPy and cannot act on its messages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.errors import ExplorerError
from explorer.graph import Node, OperandError, Provider
from explorer.phrases import listed


def is_library_error(node: Node, error: BaseException | None) -> bool:
    """Whether a library that the kernel calls refused the operands. The errors of a user's kernel are not meant."""
    is_refusal = isinstance(error, ValueError | IndexError | ArithmeticError)
    return is_refusal and not isinstance(error, OperandError) and node.op.kernel_provider is not Provider.USER


def cause_and_details(node: Node, error: Exception, operands: Sequence[Any]) -> tuple[str, list[str]]:
    """A clause that can follow "the node failed:", and the library's own message if the clause replaces it."""
    text = str(error).strip().rstrip(".")
    if isinstance(error, MemoryError):
        return f"there is not enough memory for its result ({text})", []
    if is_library_error(node, error):
        return _refusal(node, error, operands), [f"The kernel reported: {text}."]
    is_worded = isinstance(error, OperandError | ExplorerError | ValueError | IndexError)
    return text if is_worded else f"{type(error).__name__}: {text}", []


def _refusal(node: Node, error: Exception, operands: Sequence[Any]) -> str:
    shapes = [each.shape for each in operands if isinstance(each, np.ndarray)]
    shown = listed([str(list(shape)) for shape in shapes]) if shapes else ""
    if node.op.elementwise and not _can_broadcast(shapes):
        return f"the shapes {shown} do not broadcast together"
    problem = "an index is out of range" if isinstance(error, IndexError) else "it cannot compute a result"
    return f"{problem} for operands of shape {shown}" if shapes else problem


def _can_broadcast(shapes: Sequence[tuple[int, ...]]) -> bool:
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        return False
    return True
