"""Classical models, which score each row of features: the ops, and the link functions applied to raw scores."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from explorer.graph import Array, Category, OperandError
from explorer.graph.dtypes import FLOAT32, FLOAT64, DType
from explorer.graph.memory_limit import check_allocation
from explorer.ops.base.checks import check_rank
from explorer.ops.nn.softmax import softmax
from explorer.ops.op import Op
from explorer.solver import Rules, Variable

Link: TypeAlias = Callable[[Array], Array]


def unchanged(scores: Array) -> Array:
    return scores


def softmax_rows(scores: Array) -> Array:
    return softmax(scores, 1)


def softmax_of_nonzero(scores: Array) -> Array:
    """A score of 0 stands for a class that nothing voted for, and stays 0."""
    return softmax(np.where(np.abs(scores) > 1e-7, scores, -np.inf), 1)


def probit(scores: Array) -> Array:
    def quantile(probability: float) -> float:
        if 0 < probability < 1:
            return NormalDist().inv_cdf(probability)
        return {0.0: -math.inf, 1.0: math.inf}.get(probability, math.nan)

    return np.vectorize(quantile, [FLOAT64])(scores)


class ModelSizes(NamedTuple):
    features: int
    width: int
    """The number of scores for each row."""
    parameters: int
    macs_per_row: int = 0


class Scorer:
    """A trained model: from `[rows, features]` to `[rows, width]`, both in float64."""

    noun: ClassVar[str]
    takes_more_features: ClassVar[bool] = False
    """The model ignores any features after those that it was trained on."""

    @property
    def sizes(self) -> ModelSizes:
        raise NotImplementedError

    def scores(self, rows: Array) -> Array:
        raise NotImplementedError

    def classify(self, rows: Array) -> tuple[Array, Array]:
        """The index of each row's class, and the scores."""
        scores = self.scores(rows)
        return scores.argmax(1), scores


@dataclass(frozen=True, eq=False)
class Linear(Scorer):
    noun = "a linear model"

    weights: Array
    """`[width, features]`"""
    intercepts: Array

    def __post_init__(self) -> None:
        if self.intercepts.size not in (1, self.sizes.width):
            raise OperandError(f"it has {self.intercepts.size} intercepts for {self.sizes.width} sets of coefficients")

    @property
    def sizes(self) -> ModelSizes:
        width, features = self.weights.shape
        return ModelSizes(features, width, self.weights.size + self.intercepts.size, self.weights.size)

    def scores(self, rows: Array) -> Array:
        check_allocation((len(rows), len(self.weights)), rows.itemsize)
        return rows @ self.weights.T + self.intercepts


class _Predictor(Op):
    category = Category.LAYER
    lost_axis = "contracted"

    model: Scorer
    link: Link

    def parameters(self, stored: Sequence[int]) -> int:
        return self.model.sizes.parameters

    def _rows(self, x: Array) -> Array:
        """The input as float64 rows of features. A vector is one row."""
        check_rank("input", x.ndim, 1, at_most=2)
        needed, found = self.model.sizes.features, x.shape[-1]
        if found < needed or (found > needed and not self.model.takes_more_features):
            raise OperandError(f"it was trained on {needed} features, but its input has {found}")
        return np.atleast_2d(x).astype(FLOAT64)

    async def _count_rows(self, s: Rules, x: Variable) -> Any:
        dims = await x.shape
        check_rank("input", len(dims), 1, at_most=2)
        sizes = self.model.sizes
        why = f"it was trained on {sizes.features} features"
        if self.model.takes_more_features:
            s.require(dims[-1] >= sizes.features, why)
        else:
            s.equals(dims[-1], sizes.features, why=why)
        s.count_macs(*dims[:-1], sizes.macs_per_row)
        return dims[0] if len(dims) == 2 else 1


class Regressor(_Predictor):
    """A regression model."""

    dtype: DType | None = FLOAT32
    """The result's dtype. None means that of the input."""

    @property
    def summary(self) -> str:
        return f"Predicts numbers from each row of features, with {self.model.noun}."

    def run(self, x: Array) -> Array:
        return self.link(self.model.scores(self._rows(x))).astype(self.dtype or x.dtype)

    async def infer(self, s: Rules, x: Variable) -> None:
        s.equals(s.output.dtype, self.dtype or x.dtype)
        s.shaped(s.output, [None, self.model.sizes.width])
        s.equals(s.output.dims[0], await self._count_rows(s, x))


class Classifier(_Predictor):
    """A classifier. A binary one may compute only the second class's score, from which the first is derived."""

    labels: Array
    complement: bool = False
    """The derived score is one minus the computed one, rather than its negative."""
    threshold: float | None = None
    """The second class wins where the one score exceeds this; None leaves the choice to the model."""

    @property
    def summary(self) -> str:
        return f"Picks a class for each row of features and scores the classes, with {self.model.noun}."

    @property
    def _derives_first_score(self) -> bool:
        return self.model.sizes.width == 1 and len(self.labels) == 2

    def run(self, x: Array) -> tuple[Array, Array]:
        winners, scores = self.model.classify(self._rows(x))
        if self._derives_first_score:
            if self.threshold is not None:
                winners = (scores[:, 0] > self.threshold).astype(np.intp)
            scores = np.hstack([self.complement - scores, scores])
        return self.labels[winners], self.link(scores).astype(FLOAT32)

    async def infer(self, s: Rules, x: Variable) -> None:
        labels, scores = s.outputs_up_to(2)
        s.equals(labels.dtype, self.labels.dtype)
        s.equals(scores.dtype, FLOAT32)
        s.ranked(labels, 1)
        s.shaped(scores, [None, self.model.sizes.width + self._derives_first_score])
        rows = await self._count_rows(s, x)
        for output in (labels, scores):
            s.equals(output.dims[0], rows)
