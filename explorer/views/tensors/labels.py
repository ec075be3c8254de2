"""Labels for the positions along an axis, such as tokens or the names of classes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from explorer.analysis.labels.kinds import ClassLabels, TokenLabels
from explorer.errors import InputError
from explorer.graph import Array
from explorer.graph.axis_roles import AxisRole
from explorer.graph.dtypes import is_float
from explorer.inputs.text.tokenizer import open_tokenizer
from explorer.phrases import count
from explorer.views.markup import printable
from explorer.views.tensors.plot_kinds import Axis
from explorer.views.words import shorten

AxisLabels: TypeAlias = Mapping[int, Sequence[Any]]
"""For some axes, by number, a label for each position."""

MOST_LABELS = 200  # a longer stretch of an axis has numbers for ticks
_LEAST_VOCABULARY = 1000
_WHITESPACE = str.maketrans({"\n": "\\n", "\r": "\\r", "\t": "\\t"})


def by_axis(labels: Any) -> Mapping[Any, Any]:
    """The user's `labels` as a mapping from axes. Labels that come without an axis are for the last one."""
    is_id2label = isinstance(labels, Mapping) and labels and all(isinstance(each, str) for each in labels.values())
    return {} if labels is None else labels if isinstance(labels, Mapping) and not is_id2label else {-1: labels}


def checked(labels: Any, axis: Axis) -> Sequence[Any]:
    """Validates one axis's labels: a sequence, a mapping from each position as in `id2label`, or a tokenizer."""
    if isinstance(labels, Mapping):
        named = {str(number): name for number, name in labels.items()}
        if named.keys() != set(map(str, range(axis.size))):
            raise InputError(
                f"Axis {axis.number} has size {axis.size}, so its labels need the keys 0 to {axis.size - 1}."
            )
        return ClassLabels(axis.size, lambda number: named[str(number)])
    if isinstance(labels, str | bytes) or not (isinstance(labels, Sequence) or np.ndim(labels) == 1):
        return _vocabulary(labels, axis.size)
    if len(labels) != axis.size:
        raise InputError(
            f"Axis {axis.number} has size {axis.size}, but `labels` has {count(len(labels), 'label')} for it.",
            advice="Give one for each position. To label another axis, give a dict like {1: labels}.",
        )
    return labels if isinstance(labels, ClassLabels | TokenLabels) else tuple(labels)


def _vocabulary(tokenizer: Any, size: int) -> ClassLabels:
    problem = InputError(
        f"`labels` has a list or a tokenizer for an axis, like {{1: ['a', 'b']}}, not {shorten(repr(tokenizer), 60)}."
    )
    if isinstance(tokenizer, str):
        raise problem
    try:
        return ClassLabels(size, open_tokenizer(tokenizer).label)
    except InputError:
        raise problem from None


def holds_scores(array: Array, free: Sequence[Axis], labels: AxisLabels) -> bool:
    """Whether the last long axis is best shown as its top few. A plain list may name tokens as well as classes."""
    long = [axis for axis in free if axis.size > 1]
    if not long or long[-1].number not in labels or not is_float(array.dtype):
        return False
    last, names = long[-1], labels[long[-1].number]
    if isinstance(names, ClassLabels | TokenLabels):
        return isinstance(names, ClassLabels)
    return last.role is not AxisRole.TIME and (len(long) == 1 or last.size >= _LEAST_VOCABULARY)


def visible(label: Any, limit: int) -> str:
    """A label as one line, in which a token that is only whitespace can be seen too."""
    text = str(label).translate(_WHITESPACE)
    return shorten(printable(text.strip(" ") or "·" * len(text)), limit)
