import onnx

from tests.support.corpus import cases
from tests.support.scoring import Score, our_claims, score, stripped, true_types


def test_nearly_all_dynamic_tensors_of_the_corpus_are_resolved_and_none_falsely():
    total = Score()
    for case in cases("onnx"):
        proto, runs = onnx.load(case.path), [inputs for inputs, _ in case.runs]
        total += score(our_claims(stripped(proto)), proto, runs, true_types(proto, runs))
    assert total.false == []
    assert total.resolved >= 0.96 * total.dynamic > 0
