"""Orders the nodes behind a conflict by how often nodes of their kind are the cause, before any change is tested."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from explorer.graph import Category, Node
from explorer.solver.engine.terms import Aspect, Source
from explorer.solver.explain.explanation import links

CHOOSES_SHAPES = (Category.SHAPE, Category.INDEX, Category.REDUCTION, Category.POOL)
_CHOOSES_DTYPES = (Category.CAST, Category.QUANTISATION, Category.CONSTANT)

_CHOOSER, _FAILING, _COMPUTES, _PASSES_ON = 1.0, 0.7, 0.5, 0.1
_PER_CHOOSER_PASSED = 0.6
_ON_BOTH_SIDES = 0.3


def rank_by_kind(failing: Node | None, sides: Sequence[Sequence[Source]]) -> list[Node]:
    """Ranks the nodes that may have caused a conflict.

    A mistake is a wrong choice, so the likeliest culprit is a node that had a choice (a permutation, a target
    shape, an axis, a dtype) and made it shortly before the conflict, on one side of it only.
    """
    about_dtype = any(source.cell.aspect is Aspect.DTYPE for side in sides for source in side)
    choosers = _CHOOSES_DTYPES if about_dtype else CHOOSES_SHAPES
    by_side = [dict(reversed(list(_scores(side, choosers)))) for side in sides]
    appearances = Counter(node for scores in by_side for node in scores)
    scores: dict[Node, float] = {}
    for side in by_side:
        for node, score in reversed(side.items()):
            scores[node] = max(scores.get(node, 0), score * (_ON_BOTH_SIDES if appearances[node] > 1 else 1))
    if failing is not None:
        scores[failing] = _CHOOSER + 0.1 if failing.op.category in choosers else _FAILING
    return sorted(scores, key=lambda node: (-scores[node], -node.index))


def _scores(side: Sequence[Source], choosers: Sequence[Category]) -> Iterator[tuple[Node, float]]:
    nearness = dict.fromkeys(side, 1.0)
    for link in links(*side):
        near = nearness.get(link.start, 1.0)
        step = link.end.cell.step
        decider = [(step.node, _COMPUTES)] if step and step.node and not link.is_repeat else []
        for node, prior in [*((node, _PASSES_ON) for node in link.through), *decider]:
            chooses = node.op.category in choosers and (prior == _COMPUTES or not _is_plain(node, choosers))
            yield node, near * (_CHOOSER if chooses else prior)
            near *= _PER_CHOOSER_PASSED if chooses else 1
        nearness.update(dict.fromkeys(link.causes, near))


def _is_plain(node: Node, choosers: Sequence[Category]) -> bool:
    """Whether the node has no choice but to pass the dtype or size on."""
    return choosers is _CHOOSES_DTYPES or node.op.elementwise
