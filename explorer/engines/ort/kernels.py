"""Kernels that keep onnxruntime sessions for one node, and open another when the operands call for it."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from explorer.engines.ort.session import NodeModel, NodeSession
from explorer.engines.ort.size_check import is_sized_by_values, size_check
from explorer.evaluator.memory import NodeContext
from explorer.graph import Category, Node, Weight
from explorer.graph.memory_limit import check_results
from explorer.graph.operation import CannotRun
from explorer.settings import limits_in_force

_MOST_SESSIONS = 3  # enough to go back and forth across an edit, while each may hold a packed copy of a weight
_SEEDS = 2**24  # the attribute is a float32, which holds these exactly


def may_pack_weights(node: Node) -> bool:
    """Whether a session may keep a copy of the node's weights, in the layout that its kernel prefers."""
    return node.op.category in (Category.LAYER, Category.OTHER)


class NodeKernel:
    """Runs a node whose results depend on its operands alone. `weights` are its stored operands, by position.

    Unless it `keeps_sessions`, it opens one for each call, which gives the same bits and holds no memory.
    """

    def __init__(self, model: NodeModel, weights: Mapping[int, Weight], keeps_sessions: bool) -> None:
        self._model, self._weights, self._keeps_sessions = model, weights, keeps_sessions
        self._check_size = size_check(model)
        self._packs_weights = may_pack_weights(model.node)
        self._needs_sizes = False
        """Whether onnxruntime refuses the node when sizes are unknown, as it does a Resize with computed sizes."""
        self._sessions: dict[tuple[Any, ...], NodeSession] = {}
        self._lock = threading.Lock()
        self._last: tuple[NodeSession, Sequence[tuple[int, tuple[int, ...]]]] | None = None
        """The session that is likely to suit the next call too, and the operands' shapes that passed the size check."""

    def run(self, *operands: Any) -> Any:
        """Tries the last session first, which refuses other dtypes and ranks. A lookup costs as much as a node."""
        if self._last is None:
            return self._choose_and_run(operands)
        session, shapes = self._last
        for at, array in session.initializers:
            if operands[at] is not array:
                return self._choose_and_run(operands)
        for at, shape in shapes:
            if operands[at].shape != shape:
                return self._choose_and_run(operands)
        feed = {}
        for name, at in session.inputs:
            feed[name] = operands[at]
        try:
            results = session.run_plain(session.outputs, feed, None)
        except Exception:
            return self._choose_and_run(operands)
        if results[0].nbytes > limits_in_force().tensor_bytes:
            check_results(results)
        return results[0] if len(results) == 1 else tuple(results)

    def _choose_and_run(self, operands: Sequence[Any]) -> tuple[Any, ...]:
        if self._check_size:
            self._check_size(operands)
        stored = self._stored(operands)
        try:
            session = self._session_for(operands, stored, self._needs_sizes)
        except CannotRun:
            if self._needs_sizes:
                raise
            session, self._needs_sizes = self._session_for(operands, stored, with_sizes=True), True
        results = session.run(operands)
        check_results(results)
        is_reusable = self._keeps_sessions and session.is_plain and len(stored) == len(self._weights)
        if is_reusable and not is_sized_by_values(self._model.node):
            self._last = session, [(at, operands[at].shape) for _, at in session.inputs if self._check_size]
        return results

    def _stored(self, operands: Sequence[Any]) -> list[int]:
        """The positions of the initializers. A layer's edited weight is one too, so that it is packed as before."""
        if self._packs_weights:
            return list(self._weights)
        return [at for at, weight in self._weights.items() if operands[at] is weight.array]

    def _session_for(self, operands: Sequence[Any], stored: Sequence[int], with_sizes: bool) -> NodeSession:
        # A session holds its initializers, so no other array can get an id that is in its key.
        key = *[_form(operand, with_sizes) for operand in operands], *[(at, id(operands[at])) for at in stored]
        if session := self._sessions.get(key):
            return session
        session = NodeSession(self._model, operands, stored, with_sizes=with_sizes)
        if not self._keeps_sessions:
            return session
        with self._lock:
            if len(self._sessions) >= _MOST_SESSIONS:
                self._sessions.popitem()  # the first is kept, since it usually has the file's own weights
            self._sessions[key] = session
        return session


def _form(operand: Any, with_sizes: bool) -> Any:
    """What a session fixes about an operand: its dtype and its rank or shape, or the dtype of a sequence's items."""
    if isinstance(operand, np.ndarray):
        return operand.dtype, operand.shape if with_sizes else operand.ndim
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
