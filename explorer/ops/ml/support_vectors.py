"""Support vector machines, in LIBSVM's layout."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from explorer.graph import Array, OperandError
from explorer.graph.memory_limit import check_allocation
from explorer.ops.ml.predictors import ModelSizes, Scorer
from explorer.ops.nn.activations import sigmoid


@dataclass(frozen=True)
class KernelFunction:
    """An SVM kernel: the similarity of each row to each support vector."""

    kind: Literal["LINEAR", "POLY", "RBF", "SIGMOID"]
    gamma: float = 0
    offset: float = 0
    degree: float = 0

    def __call__(self, rows: Array, vectors: Array) -> Array:
        check_allocation((len(rows), len(vectors)), rows.itemsize)
        products = rows @ vectors.T
        match self.kind:
            case "POLY":
                return (self.gamma * products + self.offset) ** self.degree
            case "SIGMOID":
                return np.tanh(self.gamma * products + self.offset)
            case "RBF":
                return np.exp(-self.gamma * ((rows**2).sum(1)[:, None] - 2 * products + (vectors**2).sum(1)))
        return products


@dataclass(frozen=True, eq=False)
class SupportVectors(Scorer):
    noun = "a support vector machine"

    kernel_function: KernelFunction
    vectors: Array
    """`[vectors, features]`"""
    weights: Array
    """`[vectors, decisions]`"""
    intercepts: Array

    def __post_init__(self) -> None:
        if self.weights.shape != (len(self.vectors), self.intercepts.size):
            raise OperandError("its support vectors, coefficients and intercepts do not fit together")

    @property
    def sizes(self) -> ModelSizes:
        macs = self.vectors.size + self.weights.size
        return ModelSizes(self.vectors.shape[1], self.intercepts.size, macs + self.intercepts.size, macs)

    def scores(self, rows: Array) -> Array:
        return self.kernel_function(rows, self.vectors) @ self.weights + self.intercepts


@dataclass(frozen=True, eq=False)
class OneAgainstOne(SupportVectors):
    """One-versus-one classification: a decision for each pair of classes votes for the first if it is positive."""

    classes: int
    calibration: tuple[Array, Array] | None = None
    """The slope and offset of Platt scaling for each decision. With them, the scores are probabilities."""

    @property
    def sizes(self) -> ModelSizes:
        return super().sizes._replace(width=self.classes if self.calibration else self.intercepts.size)

    def classify(self, rows: Array) -> tuple[Array, Array]:
        decisions, (first, second) = self.scores(rows), np.triu_indices(self.classes, 1)
        votes = np.zeros((len(rows), self.classes), np.intp)
        np.add.at(votes, (np.arange(len(rows))[:, None], np.where(decisions > 0, first, second)), 1)
        if self.calibration is None:
            return votes.argmax(1), decisions
        slope, offset = self.calibration
        pairwise = np.clip(sigmoid(-(slope * decisions + offset)), 1e-7, 1 - 1e-7)
        beats = np.zeros((len(rows), self.classes, self.classes))
        beats[:, first, second], beats[:, second, first] = pairwise, 1 - pairwise
        return votes.argmax(1), _couple(beats)


def pairwise_weights(coefficients: Array, counts: Sequence[int]) -> Array:
    """`[vectors, pairs]` from `[classes - 1, vectors]`, where a vector has a coefficient against each other class."""
    owners = np.repeat(np.arange(len(counts)), counts)[:, None]
    first, second = np.triu_indices(len(counts), 1)
    return coefficients[second - 1].T * (owners == first) + coefficients[first].T * (owners == second)


def _couple(beats: Array) -> Array:
    """Class probabilities from pairwise probabilities, by Wu, Lin and Weng's second method.

    It uses LIBSVM's stopping rule, because a stricter one would change the third digit.
    """
    rows, classes, _ = beats.shape
    q = -beats * beats.mT
    q[:, range(classes), range(classes)] = (beats**2).sum(1)
    p = np.full((rows, classes), 1 / classes)

    def imbalance() -> Array:
        slopes = np.vecdot(q, p[:, None])
        return np.vecdot(p, slopes)[:, None] - slopes

    for _ in range(100):
        unsettled = np.abs(imbalance()).max(1) >= 0.005 / classes
        if not unsettled.any():
            break
        for at in range(classes):
            p[:, at] += unsettled * imbalance()[:, at] / q[:, at, at]
            p /= p.sum(1, keepdims=True)
    return p
