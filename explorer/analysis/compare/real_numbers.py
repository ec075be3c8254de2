"""Turns the codes in a matched pair of values into real numbers, so that they can be compared with floats."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from explorer.analysis.differences import holds_whole_numbers
from explorer.analysis.quantisation import Read, quantised_values
from explorer.graph import Network, Quantisation
from explorer.graph.dtypes import is_float


class Decoded(NamedTuple):
    ours: Any
    theirs: Any
    quantisation: Quantisation | None = None
    """That of their value, or else of ours. None if both are left as codes."""


class Decoder:
    def __init__(self, ours: Network, theirs: Network | None) -> None:
        """`theirs` is None unless the other side is a second model."""
        self._ours = quantised_values(ours)
        self._theirs = None if theirs is None else quantised_values(theirs)
        self._rounded = {encoding.name for _, encoding in self._ours.roundings}

    def needs(self, other: str) -> list[str]:
        """The values of the other side's run that hold the scale and the zero point of its value `other`."""
        table = self._theirs
        return table.parameters_of(other) if table and other in table and table.get(other) is None else []

    def decode(self, name: str, other: str, ours: Any, theirs: Any, read: Read, read_other: Read) -> Decoded:
        here = self._ours.get(name, read)
        there = self._theirs.get(other, read_other) if self._theirs else None
        if not ((here or there) and isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray)):
            return Decoded(ours, theirs)
        if here and here.holds_codes and there and there.holds_codes:
            # Codes of one dtype are compared exactly, unless the two nodes round to different scales.
            if ours.dtype == theirs.dtype and (here == there or name not in self._rounded):
                return Decoded(ours, theirs)
        elif here and here.holds_codes:
            are_saved_codes = self._theirs is None and holds_whole_numbers(theirs)
            if are_saved_codes or not is_float(theirs.dtype):
                return Decoded(ours, theirs)
        elif there and there.holds_codes and not is_float(ours.dtype):
            return Decoded(ours, theirs)
        try:
            return Decoded(here.real(ours) if here else ours, there.real(theirs) if there else theirs, there or here)
        except (ValueError, IndexError):  # the scale does not fit the tensor, so the node that reads it will fail
            return Decoded(ours, theirs)
