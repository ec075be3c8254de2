"""The search, on models whose rounding is written out by hand."""

import numpy as np
import pytest

import explorer
from explorer.analysis.sensitivity import ranking
from explorer.cancellation import Cancelled, CancelToken
from explorer.evaluator.runner import describe_progress, observed_by
from tests.support.models import from_text

STEPS = "<float fine = {0.02}, float coarse = {1}, float wide = {8}, int8 zero = {0}, float k = {300}>"
X = np.random.default_rng(0).uniform(-1, 1, (4, 8, 6)).astype(np.float32)


def pair(text, **steps):
    """The float model, and one in which each named value is rounded with the named scale."""
    rounded = text
    for name, step in steps.items():
        assert f"{name} = " in text and f"# {name}" in text
        conversions = (
            f"{name}_q = QuantizeLinear({name}_f, {step}, zero) {name} = DequantizeLinear({name}_q, {step}, zero)"
        )
        rounded = rounded.replace(f"] {name} = ", f"] {name}_f = ").replace(f"# {name}\n", f"{conversions}\n")
    return [from_text(each.replace("STEPS", STEPS), test=1) for each in (text, rounded)]


def chain(length, first="Neg", **steps):
    nodes = "".join(f"[n{at}] v{at} = Neg({f'v{at - 1}' if at else 'h'}) # v{at}\n" for at in range(length))
    text = f"g (float[8, 6] x) => (y) STEPS {{ h = {first}(x) {nodes} [last] y = Neg(v{length - 1}) }}"
    return pair(text, **{f"v{at}": "fine" for at in range(length)} | steps)


def test_each_of_several_sites_that_destroy_the_same_information_is_found():
    study = explorer.sensitivity(*chain(6, v1="wide", v4="wide"), X)
    assert study.ranking[:2] == ["n1", "n4"] and study.ranking[1].error > 1 > 30 * study.ranking[2].error
    assert study.exclude(error=0.1) == ["n1", "n2", "n4", "n5"]  # each site's maker and its reader
    assert study.exclude(error=5) == [] == study.exclude(count=0, error=5)


def test_a_site_in_a_loop_body():
    text = """g (float[8, 6] x) => (y) STEPS {
        [outside] a = Neg(x) # a
        n = Constant<value = int64 {3}>()
        [loop] y = Loop(n, , a) <body = b (int64 i, bool go, float[8, 6] h) => (bool on, float[8, 6] next) {
            on = Identity(go)
            [inside] s = Sin(h) # s
            next = Add(s, h)
        }>
    }"""
    study = explorer.sensitivity(*pair(text, a="fine", s="coarse"), X)
    assert [each.rpartition(">")[2] for each in study.ranking] == ["inside", "outside"]
    assert study.simulated_error == pytest.approx(study.error) and study.exclude(1) == ["inside"]


def test_a_small_output_beside_a_large_one_counts():
    text = """g (float[8, 6] x) => (big, small) STEPS {
        [large] big = Mul(x, k) # big
        [little] small = Mul(x, fine) # small
    }"""
    models = pair(text, big="wide", small="coarse")
    worst = explorer.sensitivity(*models, X).ranking[0]
    assert (worst, worst.output) == ("little", "small")
    assert explorer.sensitivity(*models, X, outputs="big").ranking[0] == "large"


def test_a_site_after_a_float_node_belongs_to_the_layer_that_reads_it():
    text = """g (float[6, 6] x) => (y) STEPS {
        [up] u = MatMul(x, x) # u
        [gate] g = Mul(u, x) # g
        [down] y = MatMul(g, x)
    }"""
    study = explorer.sensitivity(*pair(text, u="fine", g="wide"), X[:, :6])
    assert study.ranking == ["down", "up"] and study.exclude(1) == ["down"]


def test_labels_count_by_the_share_that_changes():
    text = "g (float[8, 6] x) => (y) STEPS { [n] h = Neg(x) # h\n y = ArgMax<axis = 1>(h) }"
    share = np.mean(np.rint(-X).argmax(2) != (-X).argmax(2))
    assert explorer.sensitivity(*pair(text, h="coarse"), X).ranking[0].error == pytest.approx(share**0.5)


def test_caches_count_through_the_output_that_is_computed_from_them():
    text = """g (float[4, 8, 6] x) => (y, key, value) STEPS {
        [keys] key = Sin(x) # key
        [values] value = Mul(x, k) # value
        [mix] y = Add(key, value)
    }"""
    study = explorer.sensitivity(*pair(text, key="coarse", value="wide"), [X])
    assert study.ranking[0] == "values" and study.notes[0].names == ("key", "value")


def test_a_large_model_is_screened_on_few_samples_without_missing_a_rare_fault(monkeypatch):
    """Only the first sample is clipped by 'n1', and only the last by 'second'."""
    monkeypatch.setattr(ranking, "_EXHAUSTIVE", 0)
    monkeypatch.setattr(ranking, "_LEADERS", 3)
    text = """g (float[8, 6] x) => (y) STEPS {
        [split] a, b = Split<axis = 1, num_outputs = 2>(x)
        %s
        [second] c = Neg(b) # c
        [join] y = Concat<axis = 1>(v9, c)
    }"""
    nodes = "".join(f"[n{at}] v{at} = Neg({f'v{at - 1}' if at else 'a'}) # v{at}\n" for at in range(10))
    dataset = np.rint(2 * np.concatenate([X, X, X]))  # every site keeps small whole numbers
    dataset[0, :, :3] *= 30
    dataset[-1, :, 3:] *= 4
    steps = {f"v{at}": "coarse" if at > 1 else "fine" for at in range(10)}
    study = explorer.sensitivity(*pair(text % nodes, c="fine", **steps), dataset)
    assert study.ranking[:2] == ["n1", "second"] and study.ranking[1].error > 10 * study.ranking[2].error
    assert [each.samples for each in study.ranking[:2]] == [12, 12] and study.ranking[-1].samples == 2
    assert study.runs < 11 * 12 and "~" in repr(study)


def test_screening_sees_a_lost_column_of_an_output_with_one_row(monkeypatch):
    monkeypatch.setattr(ranking, "_EXHAUSTIVE", 0)
    monkeypatch.setattr(ranking, "_LEADERS", 1)
    text = """g (float[1, 6] x) => (y) STEPS {
        [one] a = Neg(x) # a
        [two] b = Neg(a) # b
        [three] c = Neg(b) # c
        sizes = Constant<value = float[6] {900, 900, 900, 900, 900, 1}>()
        [scale] y = Mul(c, sizes) # y
    }"""
    study = explorer.sensitivity(*pair(text, a="fine", b="fine", c="fine", y="wide"), X[0, :, np.newaxis])
    assert study.ranking[0] == "scale"


def test_a_sample_that_fits_only_the_float_model():
    text = "g (float[%s, 6] x) => (y) STEPS { [n] y = Neg(x) # y\n }"
    with pytest.raises(explorer.ExplorerError, match=r"In sample 0.*Give samples that fit both models"):
        explorer.sensitivity(pair(text % "n")[0], pair(text % 2, y="fine")[1], X)


def test_a_long_data_set_is_drawn_from_and_its_worst_sample_is_kept():
    dataset = (X[0] * (50 if at == 17 else 1) for at in range(30))
    study = explorer.sensitivity(*chain(1), dataset, max_samples=2)
    assert study.samples == 2 and study.error > 0.9 and study.notes[0].kind == "samples_drawn"


def test_a_trial_starts_from_a_checkpoint(monkeypatch):
    calls = []
    monkeypatch.setattr("explorer.ops.base.custom._registry", {})
    explorer.register_op("test", "Counted", lambda x: calls.append(1) or x)
    study = explorer.sensitivity(*chain(20, first="test.Counted"), X[:1])
    assert study.runs > 20 and len(calls) <= 6


def test_progress_is_reported_and_a_cancelled_study_can_go_on():
    lines, token = [], CancelToken()
    with observed_by(lambda machine: lines.append(describe_progress(machine))):
        study = explorer.sensitivity(*chain(3, v1="wide"), X)
    assert any(line.startswith("single sites, sample 4 of 4, trial 3 of 3") for line in lines)
    with token.applied(), observed_by(lambda machine: token.cancel()), pytest.raises(Cancelled):
        study.exclude(2)
    assert study.exclusion is None and study.exclude(2) == ["n1", "n2"]
