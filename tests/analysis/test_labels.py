"""An axis has labels only where each position truly stands for that token or class."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

import explorer
from tests.support import attending, decoders
from tests.support.attending import APPEND, WORDS
from tests.support.models import from_text, proto_from_text

PROMPT, ALL = ("cat", "sat", "on"), ("cat", "sat", "on", "the", "mat")


def test_queries_and_keys_carry_their_tokens_with_a_cache_too(tmp_path):
    session = attending.session(attending.write(tmp_path))
    assert session.debug(call=0).labels("weights") == {1: PROMPT, 2: PROMPT}
    last = session.debug(call=2)
    assert last.labels("weights") == {1: ("mat",), 2: ALL} and last.labels("past_key") == {1: ALL[:4]}
    assert last.labels("table") == {} and list(last.labels("logits")[2]) == WORDS
    assert session.debug({"input_ids": [[6]]}).labels("weights")[2] == (*ALL, "and")


def test_a_single_run_on_an_empty_cache_has_labels(tmp_path):
    inputs = {"input_ids": [[1, 2, 3]], "past_key": np.zeros((1, 0, 4), np.float32)}
    assert explorer.load(attending.write(tmp_path)).debug(inputs).labels("weights") == {1: PROMPT, 2: PROMPT}


JOIN = "present_key = Concat<axis = 1>(past_key, k)"
BRANCH = """n = Size(past_key)  c = Cast<to = 9>(n)  present_key = If(c) <
    then_branch = t () => (a) {{ a = Concat<axis = 1>(past_key, x) }}, else_branch = e () => (b) {{ b = {} }}>"""


@pytest.mark.parametrize(
    ("keys", "labelled_calls"),
    [
        (APPEND, [0, 1, 2]),
        (f"rows = Reshape(x, flat)  s = Shape(x)  k = Reshape(rows, s)  {JOIN}", [0, 1, 2]),
        (f"k = Slice(x, zero, end, one)  {JOIN}", [0, 1, 2]),
        (BRANCH.format("Identity(x)"), [0, 1, 2]),
        (BRANCH.format("Slice(x, minus, far, one, minus)"), []),
        ("present_key = Concat<axis = 1>(x, past_key)", [0]),
        (f"k = Slice(x, minus, far, one, minus)  {JOIN}", []),
        (f"a = Slice(x, one, end, one)  b = Slice(x, zero, one, one)  k = Concat<axis = 1>(a, b)  {JOIN}", []),
        (f"s = Shape<start = 1, end = 2>(x)  k, i = TopK<axis = 1>(x, s)  {JOIN}", []),
        ("j = Concat<axis = 1>(past_key, x)  present_key = Slice(j, minus, far, one, minus)", []),
    ],
    ids=[
        "append",
        "flatten",
        "whole slice",
        "merged",
        "odd branch",
        "prepend",
        "reverse",
        "roll",
        "sort",
        "reverse all",
    ],
)
def test_a_label_is_the_token_that_is_there(tmp_path, keys, labelled_calls):
    session = attending.session(attending.write(tmp_path, keys))
    found = []
    for call in range(3):
        debugger = session.debug(call=call)
        if labels := debugger.labels("present_key"):
            assert labels == {1: tuple(WORDS[int(token)] for token in debugger.value("present_key")[0, :, 0])}
            found.append(call)
    assert found == labelled_calls


def test_a_cache_in_openvino_variables_has_labels_and_a_history(tmp_path):
    folder = decoders.write_export(tmp_path, model=decoders.cached()).parent
    generation = explorer.generate(
        Path(__file__).parents[1] / "api/generation/stateful.xml", decoders.PROMPT, folder, 3
    )
    session, ids = generation.session, decoders.PROMPT_IDS + decoders.reference_ids(decoders.PROMPT_IDS, 2)
    (weights,) = (node.outputs[0] for node in session.model.nodes if node.op_type.lower() == "softmax")
    words = tuple(decoders.WORDS[token] for token in ids)
    assert list(session.debug(call=2).labels(weights).values()) == [words[-1:], words]
    assert [each.shape[-1] for each in session.history(weights)] == [3, 4, 5]


def test_cross_attention_in_a_merged_decoder_runs_over_the_source(tmp_path):
    parts = {"decoder_model_merged": decoders.merged_decoder(), "encoder_model": decoders.encoder()}
    path = decoders.write_export(tmp_path, {"decoder_start_token_id": 0}, **parts)
    session = explorer.generate(path, decoders.PROMPT, tokens=2).session
    debugger = session.debug(call=1)
    own, cross = (
        node.outputs[0]
        for node in session.model.network.nodes
        if node.op_type == "Softmax" and session.history(node.outputs[0]).iterations == ((1,),)
    )
    first = decoders.WORDS[decoders.reference_ids([0], 1, decoders.PROMPT_IDS)[0]]
    assert debugger.labels(own) == {2: (first,), 3: ("<pad>", first)}
    assert debugger.labels(cross) == {2: (first,), 3: ("the", "cat", "sat")}


def test_tokens_that_are_not_known_are_not_labelled(tmp_path):
    session = attending.session(attending.write(tmp_path))
    session.state["past_key"] = np.ones((1, 5, 4), np.float32)
    assert session.debug({"input_ids": [[6]]}).labels("weights") == {1: ("and",)}
    batch = session.model.debug({"input_ids": [[1, 2], [3, 4]], "past_key": np.zeros((2, 2, 4), np.float32)})
    assert list(batch.labels("weights")) == [1]
    edited = session.debug(call=0)
    edited.set("input_ids", [[7, 7, 7]])
    assert edited.labels("weights") == {}


def test_each_text_of_a_batch_has_its_own_tokens(tmp_path):
    debugger = explorer.load(attending.write(tmp_path)).debug(["cat sat", "on a"])
    labels = debugger.labels("weights")
    assert labels == dict.fromkeys((1, 2), ("cat | on", "sat | a"))
    for row, tokens in enumerate((["cat", "sat"], ["on", "a"])):
        axes = explorer.plot(debugger.value("weights"), "heatmap", at={0: row}, labels=labels).axes[0]
        assert [tick.get_text() for tick in axes.get_xticklabels()] == tokens


def test_a_cache_that_fused_attention_extends_has_labels(tmp_path):
    path = decoders.write_export(tmp_path, model=decoders.grouped_query())
    session = explorer.generate(path, decoders.PROMPT, tokens=3).session
    ids = decoders.PROMPT_IDS + decoders.reference_ids(decoders.PROMPT_IDS, 2)
    words, debugger = tuple(decoders.WORDS[token] for token in ids), session.debug(call=2)
    assert debugger.labels("present.0.decoder.value") == {2: words}
    assert debugger.labels("past_key_values.0.decoder.key") == {2: words[:-1]}
    with_gap = session.next_token_inputs() | {"attention_mask": [[1, 1, 0, 1, 1, 1]]}
    assert session.debug(with_gap).labels("past_key_values.0.decoder.key") == {}


def test_an_axis_that_only_has_the_size_of_the_tokens_is_not_labelled():
    model = from_text(
        "g (int64[1, 2] input_ids) => (y) <float[3, 2] table = {0, 1, 2, 3, 4, 5}> { y = Gather(table, input_ids) }"
    )
    assert model.debug({"input_ids": [[2, 0]]}).labels("y") == {1: ("#2", "#0")}


@pytest.mark.parametrize(("names", "is_used"), [("ab", True), ("abc", False)])
def test_classes_are_named_by_the_config_beside_the_model(tmp_path, names, is_used):
    text = """g (float[1, 2] x) => (p) <float[2, 2] w = {1, 2, 3, 4}, float[2] b = {0, 1}> {
        hidden = MatMul(x, w)  m = MatMul(hidden, w)  logits = Add(m, b)  p = Softmax(logits) }"""
    onnx.save(proto_from_text(text), tmp_path / "model.onnx")
    (tmp_path / "config.json").write_text(json.dumps({"id2label": dict(enumerate(names))}))
    debugger = explorer.load(tmp_path / "model.onnx").debug({"x": [[1, 2]]})
    labelled = {name: list(labels[1]) for name in debugger.model.network.values if (labels := debugger.labels(name))}
    assert labelled == ({name: ["a", "b"] for name in ("m", "logits", "p")} if is_used else {})
