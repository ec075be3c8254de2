"""One number for the harm done to a model's outputs, which a large channel or a large output cannot hide."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.analysis.differences import difference, is_inexact, norm_of
from explorer.analysis.scores import ScoreAgreement, score_agreement
from explorer.analysis.slices import SliceErrors, slice_errors
from explorer.graph import Network
from explorer.graph.traversal import ancestors, copy_chain, direct_sources

LOST = 10.0
"""The error of an output that has new NaNs or infinities, or that a run does not reach. No error is larger."""
_WORST_SLICE_WEIGHT = 0.25  # the worst of many slices is several times worse than the rest by chance alone
_WIDEST_LOGITS = 100.0  # a layer's result that spans more is a quantity, such as a coordinate


@dataclass(frozen=True)
class OutputError:
    """Sums over the samples of one output. Adding two pools them."""

    noise: float = 0.0
    signal: float = 0.0
    slices: SliceErrors = field(default_factory=SliceErrors)
    scores: ScoreAgreement = field(default_factory=ScoreAgreement)

    def __add__(self, other: OutputError) -> OutputError:
        return OutputError(
            self.noise + other.noise, self.signal + other.signal, self.slices + other.slices, self.scores + other.scores
        )

    @property
    def error(self) -> float:
        """The relative error, raised if channels or rows are worse than the whole, or if scores shift more."""
        relative = math.sqrt(self.noise / self.signal) if self.signal else float(self.noise > 0)
        overall = max(relative, self.slices.balanced, math.sqrt(self.scores.kl or 0))
        worst = min(self.slices.worst.relative, 1) if self.slices.worst else 0
        return min(math.hypot(overall, _WORST_SLICE_WEIGHT * worst), LOST)


class Harm(dict[str, OutputError]):
    """The errors of the outputs, by name."""

    @classmethod
    def pooled(cls, harms: Iterable[Harm]) -> Harm:
        total = cls()
        for harm in harms:
            total.update({name: total[name] + each if name in total else each for name, each in harm.items()})
        return total

    @property
    def output(self) -> str:
        """The output with the largest error."""
        return max(self, key=lambda name: self[name].error)

    @property
    def error(self) -> float:
        return self[self.output].error

    @property
    def kl(self) -> float | None:
        """The largest mean KL divergence among the outputs that hold scores."""
        return max((each.scores.kl for each in self.values() if each.scores.kl is not None), default=None)


def harm_of(actual: Mapping[str, Any], expected: Mapping[str, Any], network: Network) -> Harm:
    """An output that `actual` lacks counts as lost."""
    return Harm(
        (name, _output_error(actual[name], data, network, name) if name in actual else OutputError(math.inf, 1))
        for name, data in expected.items()
    )


def _output_error(actual: Any, expected: Any, network: Network, name: str) -> OutputError:
    found = difference(actual, expected)
    if isinstance(expected, np.ndarray) and not is_inexact(expected):  # labels are either right or wrong
        return OutputError(expected.size or 1 if found.mismatch else found.beyond, expected.size)
    signal = (found.norm or norm_of(expected)) ** 2
    if found.mismatch:  # such as another number of detections
        return OutputError(signal or 1, signal)
    slices = slice_errors(actual, expected)
    scores = score_agreement(actual, expected, network, name)
    is_quantity = scores.predictions and np.ptp(np.where(np.isfinite(expected), expected, 0), -1).max() > _WIDEST_LOGITS
    return OutputError(found.noise**2, signal, slices, ScoreAgreement() if is_quantity else scores)


def cache_outputs(network: Network, outputs: Mapping[str, Any]) -> list[str]:
    """Outputs of one shape from which other outputs are computed, such as the keys and values of a decoder."""
    originals = {name: copy_chain(network, name)[-1] for name in outputs}
    inner = ancestors(network, [source for name in originals.values() for source in direct_sources(network, name)])
    shapes = {name: getattr(data, "shape", None) for name, data in outputs.items() if originals[name] in inner}
    counts = Counter(shapes.values())
    caches = [name for name, shape in shapes.items() if counts[shape] > 1 and len(shape or ()) > 2]
    return caches if len(caches) < len(outputs) else []
