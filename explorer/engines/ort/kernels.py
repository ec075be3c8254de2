"""Kernels that keep onnxruntime sessions for one node, and open another when the operands call for it."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from explorer.engines.ort.session import NodeModel, NodeSession
from explorer.engines.ort.size_check import size_check
from explorer.evaluator.memory import NodeContext
from explorer.graph import Category, Weight
from explorer.graph.memory_limit import check_results

_MOST_SESSIONS = 3  # enough to go back and forth across an edit, while each may hold a packed copy of a weight
_SEEDS = 2**24  # the attribute is a float32, which holds these exactly


class NodeKernel:
    """Runs a node whose results depend on its operands alone. `weights` are its stored operands, by position."""

    def __init__(self, model: NodeModel, weights: Mapping[int, Weight]) -> None:
        self._model, self._weights = model, weights
        self._check_size = size_check(model)
        self._packs_weights = model.node.op.category in (Category.LAYER, Category.OTHER)
        self._sessions: dict[tuple[Any, ...], NodeSession] = {}
        self._lock = threading.Lock()

    def __call__(self, *operands: Any) -> tuple[Any, ...]:
        if self._check_size:
            self._check_size(operands)
        key = tuple(map(_form, operands)), *[id(operands[at]) for at in self._stored(operands)]
        results = (self._sessions.get(key) or self._open(key, operands)).run(operands)
        check_results(results)
        return results

    def _stored(self, operands: Sequence[Any]) -> list[int]:
        """The positions of the initializers. A layer's edited weight is one too, so that it is packed as before."""
        if self._packs_weights:
            return list(self._weights)
        return [at for at, weight in self._weights.items() if operands[at] is weight.array]

    def _open(self, key: tuple[Any, ...], operands: Sequence[Any]) -> NodeSession:
        session = NodeSession(self._model, operands, self._stored(operands))  # it keeps the ids in the key in use
        with self._lock:
            if len(self._sessions) >= _MOST_SESSIONS:
                self._sessions.popitem()  # the first is kept, since it usually has the file's own weights
            self._sessions[key] = session
        return session


def _form(operand: Any) -> Any:
    """What a session fixes about an operand: its dtype and rank, or the dtype of a sequence's items."""
    if isinstance(operand, np.ndarray):
        return operand.dtype, operand.ndim
    return next((getattr(item, "dtype", None) for item in operand or ()), None)


class RandomKernel:
    """Runs a random op so that each draw can be repeated, although onnxruntime keeps its generator in the session.

    A node without a seed gets a new session for each draw, seeded from the run's seed. For a node with a seed, draw n
    is the n-th run of one session, as in a whole-graph run. Going back starts that session again.
    """

    def __init__(self, model: NodeModel) -> None:
        self._model = model
        self._check_size = size_check(model)
        self._next: dict[tuple[Any, ...], NodeSession] = {}
        """The seeded session, under the number and the operands of the draw that it will make next."""

    def __call__(self, context: NodeContext, *operands: Any) -> tuple[Any, ...]:
        node = self._model.node
        if self._check_size:
            self._check_size(operands)
        if node.op_type == "Dropout" and not _is_dropping(*operands):
            return NodeSession(self._model, operands, ()).run(operands)
        if "seed" not in node.attributes:
            return NodeSession(self._model, operands, (), int(context.random().integers(1, _SEEDS))).run(operands)
        draw, forms = context.next_draw(), [(x.dtype, x.shape) for x in operands if x is not None]
        if (session := self._next.pop((draw, *forms), None)) is None:
            session = NodeSession(self._model, operands, ())
            for _ in range(draw - 1):
                session.run(operands)
        results = session.run(operands)
        self._next = {(draw + 1, *forms): session}
        return results


def _is_dropping(x: Any, ratio: Any, training: Any) -> bool:
    return bool(training.item()) and (ratio is None or ratio.item() != 0)
