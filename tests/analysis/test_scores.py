"""Top-1 agreement and KL divergence."""

import numpy as np
import pytest

from explorer.analysis.scores import score_agreement
from tests.support.models import from_text

P = np.float32([[0.7, 0.2, 0.1], [0.1, 0.5, 0.4]])
Q = np.float32([[0.6, 0.3, 0.1], [0.1, 0.4, 0.5]])
BRANCH = "shift () => (u) { u = Add(h, b) }"
KL = float((P * np.log(P / Q)).sum(1).mean())


def agreement(body, actual, expected):
    model = from_text(f"g (float[2, 3] x, float[3, 3] w) => (y) <float b = {{1}}> {{ h = MatMul(x, w) {body} }}")
    return score_agreement(actual, expected, model.network, "y")


@pytest.mark.parametrize(
    ("body", "form"),
    [
        ("y = Softmax(h)", lambda p: p),
        ("y = Softmax(h)", lambda p: p.T.reshape(1, 3, 2, 1)),
        ("y = LogSoftmax(h)", np.log),
        (f"c = Less(b, b) y = If(c) <then_branch = {BRANCH}, else_branch = {BRANCH}>", np.log),
        ("y = Add(h, b)", lambda p: np.log(p) + 5),
    ],
)
def test_probabilities_and_logits_give_the_same_figures(body, form):
    found = agreement(body, form(Q), form(P))
    assert (found.top1, found.kl) == pytest.approx((0.5, KL), rel=1e-4)


@pytest.mark.parametrize("body", ["y = Tanh(h)", "y = Concat<axis = 1>(h, x)", "y = LayerNormalization(h, b)"])
def test_other_outputs_are_not_scores(body):
    assert agreement(body, Q + 1, P + 1).top1 is None


def test_a_nan_is_no_agreement():
    found = agreement("y = Softmax(h)", P * np.nan, P)
    assert (found.top1, found.kl) == (0, np.inf)
