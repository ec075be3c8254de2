"""The answers, worked out again by onnxruntime from the lessons' own graphs, and what the lessons say beside them.

It has no tract, TensorFlow or OpenVINO ops. Those answers are held against the explorer here, and against the real
runtimes in tests/formats/tensorflow/real/test_course.py and tests/formats/openvino/runtime/test_course.py.
"""

import itertools
import re

import numpy as np
import onnx
import pytest

import explorer
from explorer import examples
from explorer.course import check, fetch_minilm, stored_export
from explorer.course.answer_kinds import evaluate
from explorer.course.checking import course_exercises
from explorer.course.exports import FOLDER
from explorer.course.graphs import Graph
from tests.course.lessons import graphs
from tests.support.oracle import assert_same, onnxruntime_run

HEADER = '<ir_version: 10, opset_import: ["": 21]>'
SENTENCE = "The cat sat on the mat because it was tired."
START = [0.5, 0.3, 0.2]
GRID = list(itertools.product(np.linspace(-2, 2, 9), repeat=2))


def real(graph, output, /, **inputs):
    """One value, from onnxruntime. `graph` is a lesson's name for one, its text, or its path."""
    model = onnx.parser.parse_model(graphs().get(graph, graph)) if isinstance(graph, str) else onnx.load(graph)
    if output not in [each.name for each in model.graph.output]:
        model.graph.output.add(name=output)
    for each in model.graph.input:
        if not each.type.tensor_type.elem_type:
            each.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
        inputs[each.name] = np.asarray(
            inputs[each.name], onnx.helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type)
        )
    return onnxruntime_run(model, inputs)[output]


def runs(graph, output, /, **inputs):
    try:
        real(graph, output, **inputs)
    except Exception as error:
        assert "onnxruntime" in type(error).__module__
        return False
    return True


def ours(graph):
    return explorer.load(graphs()[graph].encode())


def ones(*shape):
    return np.ones(shape)


def shape_op(start, end):
    return real(
        f"{HEADER} g (float[2, 3, 5, 7] x) => (y) {{ y = Shape <start = {start}, end = {end}> (x) }}",
        "y",
        x=ones(2, 3, 5, 7),
    )


def in_the_loop(name):
    """The values of a tensor of `sharpen`'s body, gathered as one more output."""
    text = (
        graphs()["sharpen"]
        .replace("last, total =", "last, total, all =")
        .replace("sharper, more)", "sharper, more, seen)")
    )
    return real(text.replace("(so_far, sum)", f"(so_far, sum) seen = Identity ({name})"), "all", start=START, rounds=10)


def first_to_make(is_sought, among=None):
    made = {node.outputs[0]: node.name for node in ours("sharpen").nodes[2:] if among is None or node.name in among}
    firsts = {node: is_sought(in_the_loop(name)).reshape(10, -1).any(1) for name, node in made.items()}
    return min((node for node in firsts if firsts[node].any()), key=lambda node: firsts[node].argmax())


def independent_axis():
    """The axis along which changing one slice of the input leaves the other slices of the output alone."""
    x = np.random.default_rng(0).normal(size=(3, 3, 8))

    def others(axis, bump):
        bumped = x + bump * (np.indices(x.shape)[axis] == 0)
        return np.delete(real(examples.text("attention"), "y", x=bumped), 0, axis)

    (axis,) = (axis for axis in range(3) if np.allclose(others(axis, 0), others(axis, 1)))
    return axis


def worst_layer():
    errors = {
        name: np.abs(real("quantised", f"exact{at}", x=GRID) - real("quantised", name, x=GRID)).max()
        for at, name in enumerate(("h1", "h2", "score"), 1)
    }
    assert errors["h1"] <= 0.015 / 2 + 1e-6 and errors["score"] <= 0.021 / 2 + 1e-6
    assert real(examples.text("scorer"), "score", x=GRID).max() < 255 * 0.021
    return max(errors, key=errors.get)


def calls():
    tally = ours("tally")
    session = tally.session()
    return [runner.run({"x": x})["y"] for runner, x in ((session, 1), (session, 2), (tally, 4), (session, 8))]


def variable_reads():
    session = examples.load("tally_tensorflow").session()
    session.run(outputs=[], targets=["init"])
    return [session.run({"x:0": 5}, [name])[name] for name in ("y:0", "peek:0", "y:0")]


def second_read_value():
    session = examples.load("tally_openvino").session()
    return [session.run({"x": [1], "opening": [opening]})["y"] for opening in (100, 200)][1]


def live_with_no_trip():
    debugger = examples.load("doubling_tensorflow").debug({"x:0": 7, "limit:0": 5})
    asked = (node for node in debugger.model.nodes if node.op_type in ("Less", "Identity", "AddV2", "NextIteration"))
    return only(node.op_type for node in asked if len(debugger.history(node.outputs[0])))


def stale_mean():
    past = []
    for chunk in ([1, 3], [8]):
        past = real("listener", "present", chunk=chunk, past=past)
    return real("listener", "mean", chunk=[20], past=past)


def failing_node():
    with pytest.raises(Exception, match=r"Node \((\w+)\)") as failure:
        real("mixer", "y", x=ones(2, 3, 5))
    return str(failure.value).partition("Node (")[2].partition(")")[0]


def field_width(graph, length):
    """How many elements of the signal change the first element of `y`."""
    bumps = np.eye(length).reshape(length, 1, 1, length)
    return sum(real(graph, "y", signal=bump).flat[0] != 0 for bump in bumps)


def stacked_filters(n, k):
    filters = " ".join(f"v{at + 1} = Conv (v{at}, filter)" for at in range(n))
    text = f"""{HEADER} g (float[1, 1, t] v0, float[1, 1, k] filter) => (v{n}) {{ {filters} }}"""
    return 2000 - real(text, f"v{n}", v0=ones(1, 1, 2000), filter=ones(1, 1, k) / k).size + 1


def calibrated(x):
    text = f"{HEADER} g (float[n] x) => (codes) {{ codes, scale, zero = DynamicQuantizeLinear (x) }}"
    return [real(text, name, x=x) for name in ("scale", "zero")]


def best_layer_in_float():
    def error(value):
        text = graphs()["rounded"].replace(
            f"DequantizeLinear (codes_{value}, scale_{value}, zero)", f"Identity (raw_{value})"
        )
        return np.abs(real(text, "y", x=np.divide(GRID, 2)) - real("exact", "y", x=np.divide(GRID, 2))).mean()

    return {"a": "first", "b": "second", "y": "third"}[min("aby", key=error)]


def decoded(graph, prompt, tokens):
    """The ids that each call is fed, its logits, and the last cache."""
    fed, logits, cache = [prompt], [], np.zeros((1, 0, 4))
    for _ in range(tokens):
        scores, cache = (real(graph, name, input_ids=[fed[-1]], past_keys=cache) for name in ("logits", "present_keys"))
        logits.append(scores)
        fed.append([scores.argmax()])
    return fed[:-1], logits, cache


def only(candidates):
    (found,) = candidates
    return found


WORKED_OUT = {
    "tour-shape": lambda: real("classifier", "chances", points=ones(5, 2)).shape,
    "tour-value": lambda: real("classifier", "shifted", points=[[2, 0], [1, 3]])[1],
    "tour-fact": lambda: only(
        claim
        for claim, holds in {
            "two rows": lambda y: len(y) == 2,
            "three columns": lambda y: y.shape[1] == 3,
            "first is largest": lambda y: y.argmax() == 0,
        }.items()
        if holds(real("classifier", "chances", points=[[0, 3]]))
    ),
    "broadcast-shape": lambda: real("table", "sums", column=ones(3, 1), row=ones(4)).shape,
    "dtype-formats": lambda: (
        runs("in_onnx", "y", a=1, b=2)
        + sum(not ours(f"in_{name}").infer().conflicts for name in ("tract", "tensorflow", "openvino"))
    ),
    "dtype-division": lambda: real("divide", "y", a=-7, b=2),
    "logic-nan": lambda: real("bounds", "inside", x=[-2, 0.5, np.nan]),
    "where-rows": lambda: real(
        f"{HEADER} g (bool[2] c, float[2, 2] a, float[2, 2] b) => (y) {{ y = Where (c, a, b) }}",
        "y",
        c=[True, False],
        a=[[1, 2], [3, 4]],
        b=np.zeros((2, 2)),
    ),
    "where-both": lambda: np.isnan(real("guarded", "logs", x=[1, -1])).any(),
    "shape-slice": lambda: shape_op(-3, -1),
    "shape-empty": lambda: shape_op(3, 1).shape,
    "shape-fold": lambda: len(ours("framer").fold({"x": "float32[8, seq, 12]"}).nodes),
    "shape-axis": independent_axis,
    "solver-forward": lambda: real("gram", "y", a=ones(10, 3), b=ones(10, 4)).shape,
    "solver-backward": lambda: only(
        shape
        for shape in itertools.product((1, 4, 5), (3, 4, 5, 8))
        if runs("puzzle", "y", mystery=ones(*shape), extra=ones(4, 3), weights=ones(8, 2))
    ),
    "solver-guess": lambda: not runs("pair", "y", a=ones(1), b=ones(5)),
    "solver-requirement": lambda: next(
        h for h in itertools.count(1) if runs(examples.text("edges"), "outline", image=ones(1, 1, h, 8))
    ),
    "solver-conflict": failing_node,
    "loop-gathered": lambda: real("saving", "statement", opening=5, months=3),
    "loop-zero": lambda: real("saving", "closing", opening=5, months=0),
    "loop-condition": lambda: (real("saver", "closing", opening=50, goal=30, months=12) - 50) / 10,
    "loop-scan": lambda: real("running", "totals", zeros=[0, 0], x=ones(2, 5)).shape,
    "formats-minus-one": lambda: real("converted", "y", x=1, limit=5),
    "formats-merge": lambda: len(
        examples.load("doubling_tensorflow").debug({"x:0": 1, "limit:0": 5}).history("merge:0")
    ),
    "formats-zero": live_with_no_trip,
    "state-calls": calls,
    "state-variables": variable_reads,
    "state-initial": second_read_value,
    "state-stale": stale_mean,
    "case-batch-shape": lambda: (
        real(
            graphs()["digits"].replace("MatMul (features, weights)", "Identity (features)"),
            "scores",
            images=ones(3, 1, 4, 4),
        ).shape
    ),
    "case-nan-node": lambda: first_to_make(np.isnan),
    "case-nan-zero": lambda: first_to_make(lambda values: values == 0, ("square", "mass", "share")),
    "case-drift-clip": lambda: real(
        f"{HEADER} g (float x, float step) => (y) {{ q = QuantizeLinear (x, step) y = DequantizeLinear (q, step) }}",
        "y",
        x=4,
        step=0.01,
    ),
    "case-drift-node": worst_layer,
    "case-drift-step": lambda: real(examples.text("scorer"), "h2", x=GRID).max() / 255,
    "element-product": lambda: real("product", "y", a=[[1, 2, 3], [4, 5, 6]], b=[[1, 0], [2, -1], [3, 2]])[0, 1],
    "element-convolution": lambda: real("detector", "edges", image=[[np.outer([3, 5, 5, 5, 4], [0, 0, 1, 1, 1])]])[
        0, 0, 0, 1
    ],
    "element-attention": lambda: real(
        "attend", "mixed", queries=[[1, 0], [1, 1], [0, 1]], keys=[[2, 0], [1, 1], [2, 3]], values=[[10], [20], [60]]
    )[1, 0],
    "element-field": lambda: field_width("stack", 20),
    "quant-codes": lambda: real("trip", "codes", x=[0, 1.4, -2], scale=0.5, zero_point=10),
    "quant-clipping": lambda: real("trip", "back", x=[1.4, -9, 200], scale=0.5, zero_point=10),
    "quant-calibrate": lambda: calibrated([-1, 4.1]),
    "quant-culprit": best_layer_in_float,
    "torch-nodes": lambda: len(onnx.load(FOLDER / "head.onnx").graph.node),
    "torch-branch": lambda: real(FOLDER / "gate.onnx", "y", x=[-4, 1]),
    "torch-loop": lambda: real(FOLDER / "halver.onnx", "y", x=[16, 32]),
    "decode-feed": lambda: decoded("decoder", [2, 0], 2)[0][1],
    "decode-work": lambda: np.cumsum(list(map(len, decoded("decoder", [0] * 10, 5)[0]))).sum(),
    "decode-parting": lambda: (
        np.not_equal(*(decoded(graph, [2, 0], 3)[1] for graph in ("decoder", "exported"))).any(-1).argmax()
    ),
}
SIZES = {
    "element-growth": stacked_filters,
    "torch-mean": lambda seq: real(FOLDER / "pool.onnx", "y", x=ones(seq, 2))[0].item(),
    "decode-length": lambda prompt, tokens: decoded("decoder", [0] * prompt, tokens)[2].shape[1],
    "shape-minus-one": lambda batch, seq: real("framer", "frames", x=ones(batch, seq, 12)).shape[1],
    "loop-growth": lambda seq, steps: len(real("writer", "text", prompt=ones(seq), steps=steps)),
}


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(-1, keepdims=True)


def entropies(start, rounds):
    start = np.divide(start, np.max(start), dtype=float)  # or all its powers could underflow
    sharpened = (np.power(start, 2.0**at) / np.power(start, 2.0**at).sum() for at in range(1, rounds + 1))
    return -sum((p[p > 0] * np.log(p[p > 0])).sum() for p in sharpened)


def int8(x, scale):
    return np.clip(np.round(np.float32(x) / np.float32(scale)), -128, 127) * np.float32(scale)


def cured(x):
    w1, w2, w3 = (
        onnx.numpy_helper.to_array(each) for each in onnx.parser.parse_model(graphs()["exact"]).graph.initializer
    )
    return int8(int8(np.float32(x) @ w1, 0.015) @ w2 @ w3, 0.016)


def dislike(input_ids, past_keys):
    keys = np.concatenate([past_keys[0], np.eye(4)[input_ids[0]]])
    return [[-softmax(keys @ keys[-1]) @ keys]]


# What each exercise asks a graph to compute, as its first output.
INTENTIONS = {
    "tour-mend": lambda paths: softmax(np.maximum(paths @ [[2, -1, 0], [0, 1, -2]] + [0, 0, 1], 0)),
    "broadcast-loss": lambda guess, truth: np.mean((guess[:, 0] - truth) ** 2),
    "where-padding": lambda x, lengths: [
        [*row[:length], *[0] * (4 - length)] for row, length in zip(x, lengths, strict=True)
    ],
    "shape-heads": lambda x: [x[:, :2], x[:, 2:]],
    "solver-mend": lambda x: np.einsum("bct,co->bto", np.maximum(x, 0), [[1, 0], [0, 1], [1, -1]]),
    "loop-while": lambda opening, goal, months: opening + 10 * np.clip(np.ceil((goal - opening) / 10), 0, months),
    "case-batch-mend": lambda images: (
        np.maximum(images.reshape(-1, 2, 2, 2, 2).max((2, 4)).reshape(-1, 4), 0) @ [[1, -1], [2, 0], [0, 1], [-1, 3]]
    ),
    "case-nan-mend": entropies,
    "element-causal": lambda signal: np.apply_along_axis(lambda row: np.convolve(row, [4, 2, 1])[:-2], 2, signal),
    "quant-cure": cured,
    "quant-channels": lambda b: int8(b, [1.5, 0.015, 0.003]),
    "torch-gate": lambda x: np.maximum(x, 0) if x.sum() > 0 else -x,
    "torch-pool": lambda x: x.mean(0),
    "decode-mend": dislike,
    "decode-positions": lambda input_ids, past_keys: past_keys.shape[1] + np.arange(input_ids.shape[1]),
}
BEYOND_ONNX = {"formats-if": [3, 2, 0], "state-difference": [3, 7, 4, -9]}


@pytest.mark.parametrize("name", WORKED_OUT)
def test_what_a_run_gives_is_accepted(name):
    feedback = check(name, WORKED_OUT[name]())
    assert feedback.correct, feedback


@pytest.mark.parametrize("name", SIZES)
def test_an_expression_gives_the_sizes_of_runs(name):
    exercise = course_exercises()[name]
    for values in itertools.product(*exercise.kind.symbols.values()):
        sizes = dict(zip(exercise.kind.symbols, values, strict=True))
        assert evaluate(exercise.answer, sizes) == SIZES[name](**sizes)


@pytest.mark.parametrize("name", INTENTIONS)
def test_a_mended_graph_does_what_was_asked(name):
    exercise = course_exercises()[name]
    for trial in itertools.chain(*exercise.kind.sessions):
        intended = INTENTIONS[name](**{key: np.asarray(value) for key, value in trial.items()})
        dtype = np.int64 if name == "decode-positions" else np.float32
        assert_same(real(exercise.answer, exercise.kind.outputs[0], **trial), np.asarray(intended, dtype))


@pytest.mark.parametrize("name", BEYOND_ONNX)
def test_a_graph_that_onnxruntime_cannot_run_does_what_was_asked(name):
    exercise = course_exercises()[name]
    listed = exercise.expected[: len(exercise.kind.trials)]
    assert [results[exercise.kind.output] for results in listed] == BEYOND_ONNX[name]


def test_every_exercise_is_worked_out():
    assert {*WORKED_OUT, *SIZES, *INTENTIONS, *BEYOND_ONNX} == {
        name for name in course_exercises() if not name.startswith("real-")
    }
    assert {*INTENTIONS, *BEYOND_ONNX} == {
        name for name, each in course_exercises().items() if isinstance(each.kind, Graph)
    }


def test_the_right_step_ends_the_drift():
    original = real(examples.text("scorer"), "score", x=GRID)
    mended = graphs()["quantised"].replace("0.018", str(course_exercises()["case-drift-step"].answer))
    assert np.abs(real(mended, "score", x=GRID) - original).max() < 0.05
    assert (real("quantised", "score", x=GRID) - original).min() < -2


def test_the_sqnr_hides_the_harmful_layer_and_sensitivity_finds_it():
    dataset = np.random.default_rng(0).uniform(-1, 1, (8, 16, 2)).astype(np.float32)
    comparison = explorer.compare(ours("exact"), ours("rounded"), dataset=dataset)
    assert comparison.values["b"].sqnr > 35 and comparison.values["y"].sqnr < 10
    assert check("quant-culprit", comparison.culprits[0])
    assert check("quant-culprit", explorer.sensitivity(ours("exact"), ours("rounded"), dataset).ranking[0])


def test_a_stored_export_names_its_source_lines_and_no_folder():
    assert stored_export("head").nodes[0].location.text == "flat = x.reshape(len(x), -1)"
    assert {node.location.file for node in stored_export("head").nodes} == {"course_modules.py"}
    for file in FOLDER.glob("*.onnx"):
        assert not re.search(r"[/\\]\w+\.py", str(onnx.load(file)))
    with pytest.raises(explorer.ExplorerError, match="There are 'gate', 'halver'"):
        stored_export("../gate")


def test_onnxruntime_obeys_a_body_whose_loop_has_no_condition():
    text, inputs = (
        graphs()["saver"].replace("(months, start,", '(months, "",'),
        {"opening": 5, "goal": 30, "months": 12},
    )
    assert real(text, "closing", **inputs) == 35
    assert explorer.load(text.encode()).run(inputs)["closing"] == 125


def test_the_answers_about_minilm(minilm_folder, monkeypatch):
    monkeypatch.setenv("TGX_MODELS", str(minilm_folder))
    model, tokeniser = fetch_minilm()
    proto = onnx.load(minilm_folder / "minilm.onnx")
    names = [node.output[0] for node in proto.graph.node if node.op_type == "Softmax"]
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    results = onnxruntime_run(proto, tokeniser.inputs(SENTENCE, "It was tired."))
    first, last, tokens = results[names[0]], results[names[-1]], tokeniser.tokens(SENTENCE)
    positions = next(each for each in proto.graph.initializer if "position_embeddings" in each.name)
    answers = {
        "real-shape": first[:1].shape,
        "real-limit": positions.dims[0],
        "real-previous": np.diagonal(first[0], -1, 1, 2).mean(1).argmax(),
        "real-pronoun": last[0, :, tokens.index("it"), tokens.index("cat")].argmax(),
        "real-padding": first[1, :, :, 6:].sum(),
    }
    assert [name for name, answer in answers.items() if check(name, answer)] == [
        name for name in course_exercises() if name.startswith("real-")
    ]
    assert list(map(str, model.infer().requirements)) == [f"sequence_length <= {positions.dims[0]}"]
