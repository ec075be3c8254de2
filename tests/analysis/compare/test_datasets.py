"""Comparisons over a data set, their thresholds, and their tables."""

import csv
import io
import json
import weakref

import numpy as np
import onnx
import onnxruntime
import pytest

import explorer
from explorer.cli import main
from explorer.errors import InputError
from explorer.evaluator.runner import describe_progress, observed_by
from tests.analysis.compare.test_culprits import classifier, int8_classifier, rescaled, samples  # noqa: F401
from tests.analysis.compare.test_models import X, graph
from tests.support.models import from_text

DATA = samples(6, (8, 32))


def runtime_outputs(proto):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return np.concatenate([session.run(None, each)[0] for each in DATA]).astype(float)


def clipping(limit):
    return graph("[limit] a = Min(x, top) y = Neg(a)", f"float top = {{{limit}}}")


def test_the_figures_are_those_of_all_samples_in_onnxruntime(int8_classifier):  # noqa: F811
    bad = rescaled(int8_classifier, "r1_scale", 0.2)
    found = explorer.compare(classifier(), bad, dataset=iter(DATA))
    ours, theirs = runtime_outputs(classifier()), runtime_outputs(bad)
    p, q = (np.exp(each) / np.exp(each).sum(1, keepdims=True) for each in (ours, theirs))
    y = found.values["y"]
    assert (found.samples, found.culprits[0], y.size) == (6, "fc1", ours.size)
    assert y.sqnr == pytest.approx(10 * np.log10((ours**2).sum() / ((theirs - ours) ** 2).sum()), abs=0.05)
    assert y.kl == pytest.approx((p * np.log(p / q)).sum(1).mean(), rel=0.01)
    assert y.top1 == pytest.approx(np.mean(p.argmax(1) == q.argmax(1)))
    missed = found.violations(min_sqnr=20, min_channel_sqnr=20, min_top1=0.99, max_kl=0.01)
    assert [each.kind for each in missed] == ["min_sqnr", "min_channel_sqnr", "min_top1", "max_kl"]
    good = explorer.compare(classifier(), int8_classifier, dataset=DATA)
    assert good.violations(min_sqnr=20, min_channel_sqnr=20, min_top1=0.9, max_kl=0.01) == []


def test_one_bad_sample_is_found_and_opens_in_the_debugger():
    data = [X["x"] * np.float32(scale) for scale in (1, 1, 20, 6, 1)]
    found = explorer.compare(clipping(100), clipping(10), dataset=data)
    noise = np.linalg.norm(np.minimum(data, 10) - data)
    assert (found.verdict, found.first.node, found.worst_sample.number) == ("diverge", "limit", 2)
    assert found.values["a"].relative == pytest.approx(noise / np.linalg.norm(data), rel=1e-5)
    assert found.values["a"].sample == 2 and "The worst is sample 2" in str(found)
    np.testing.assert_array_equal(found.debug().value("x"), data[2])
    np.testing.assert_array_equal(found.tensors("a")[1], np.minimum(data[2], 10))
    assert explorer.compare(clipping(100), clipping(10), dataset=data[:2]).agrees


def test_samples_are_let_go_and_progress_counts_them():
    live, most, stages = {}, [], set()

    def observe(machine):
        stages.add(describe_progress(machine).partition(",")[0])
        if isinstance(x := machine.read("x"), np.ndarray):
            live[id(x)] = weakref.ref(x)
        most.append(sum(each() is not None for each in live.values()))

    with observed_by(observe):
        explorer.compare(clipping(100), clipping(0), dataset=[X] * 30)
    assert "sample 30 of 30" in stages
    assert 0 < max(most) <= 6  # the worst sample, the previous and the current one, on both sides


def test_a_branch_that_only_a_late_sample_takes_is_matched():
    text = """g (float[4, 8] x, bool c) => (y) { y = If(c) <
        then_branch = t () => (N1) { N0 = Tanh(x) [late] N1 = OP(N0) }, else_branch = e () => (N2) { N2 = Sin(x) }> }"""
    one, other = (from_text(text.replace("N", name).replace("OP", op)) for name, op in (("a", "Exp"), ("b", "Cos")))
    found = explorer.compare(one, other, dataset=[X | {"c": at == 4} for at in range(6)])
    assert (found.first.node, found.first.sample, found.culprits[0]) == ("late", 4, "late")


def test_no_evidence_is_no_pass():
    with pytest.raises(InputError, match="no samples"):
        explorer.compare(clipping(1), clipping(1), dataset=iter([]))
    with pytest.warns(UserWarning, match="all NaN"):
        found = explorer.compare(clipping(1), clipping(1), dataset=[X["x"] * np.nan] * 2)
    assert [each.kind for each in found.violations(min_sqnr=0)] == ["no_evidence"]
    assert explorer.compare(graph("y = Tanh(x)"), graph("y = Tanh(x)"), X).violations(min_top1=0.5)


def test_labels_are_not_judged_by_their_sqnr():
    found = explorer.compare(graph("y = Size(x)"), {"y": np.int64(33)}, X)
    assert [each.kind for each in found.violations(min_sqnr=10)] == ["integers_differ"]


@pytest.mark.parametrize("thresholds", [{}, {"min_sqnr": np.nan}, {"min_top1": 99}, {"max_kl": "1"}])
def test_bad_thresholds(thresholds):
    with pytest.raises(InputError):
        explorer.compare(clipping(1), clipping(1), X).violations(**thresholds)


def test_what_a_data_set_cannot_go_with():
    with pytest.raises(InputError, match="either"):
        explorer.compare(clipping(1), clipping(1), X, dataset=[X])
    with pytest.raises(InputError, match="one run"):
        explorer.compare(clipping(1), {"y": X["x"]}, dataset=[X])


def test_records_csv_and_json(tmp_path):
    one, other = (graph(f'["@node"] "=1+1,x" = {op}(x)', outputs='"=1+1,x"') for op in ("Neg", "Abs"))
    found = explorer.compare(one, other, dataset=[X, X])
    (record,), (row,) = found.to_records(), csv.DictReader(io.StringIO(found.to_csv(tmp_path / "table.csv")))
    assert (record["name"], record["culprit"], record["rank"]) == ("=1+1,x", "@node", 1)
    assert (row["name"], row["culprit"], row.keys()) == ("'=1+1,x", "'@node", record.keys())
    assert float(row["sqnr"]) == record["sqnr"] == json.loads(found.to_json())["values"][0]["sqnr"] < 0
    assert (tmp_path / "table.csv").read_text() == found.to_csv()


def test_the_command_passes_a_good_quantisation_and_fails_a_bad_one(int8_classifier, tmp_path, monkeypatch, capsys):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    models = {"float": classifier(), "good": int8_classifier, "bad": rescaled(int8_classifier, "r1_scale", 0.2)}
    for name, proto in models.items():
        onnx.save(proto, f"{name}.onnx")
    for folder in ("data", "empty"):
        (tmp_path / folder).mkdir()
    for at, inputs in enumerate(DATA[:3]):
        np.savez(f"data/{at}.npz", **inputs)

    def tgx(words):
        return main(["compare", "float.onnx", *words.split()]), capsys.readouterr().out

    code, text = tgx("good.onnx --dataset data --min-sqnr 20 --max-kl 0.01 --csv table.csv")
    assert code == 0 and text.endswith("Thresholds: passed\n") and '"y"' in (tmp_path / "table.csv").read_text()
    code, text = tgx("bad.onnx --inputs data --min-sqnr 20 --json")
    record = json.loads(text)
    assert (code, record["passed"], record["samples"], record["culprits"][0]) == (1, False, 3, "fc1")
    assert record["worst_sample"]["path"].endswith(".npz") and "under 20" in record["violations"][0]
    assert tgx("good.onnx --dataset data")[0] == 1
    for mistake in ("--dataset empty", "--dataset data --min-top1 98", "--dataset data --csv good.onnx"):
        assert tgx(f"good.onnx --min-sqnr 20 {mistake}")[0] == 2
    assert onnx.load("good.onnx") == int8_classifier
