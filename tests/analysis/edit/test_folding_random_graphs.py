"""Folded and saved random graphs against their sources, in our evaluator and in onnxruntime, whatever is assumed."""

import itertools
import random

import numpy as np
import onnx
import onnxruntime
import pytest

import explorer
from tests.solver.test_random_graphs import Writer
from tests.support.models import proto_from_text

SIZES = list(itertools.product([1, 2, 3, 6], [1, 2, 4], [-1, 0, 1, 3]))
PROMISES = [
    ({}, []),
    ({}, ["a <= 2"]),
    ({}, ["a >= 3", "b <= 2", "n >= 1"]),
    ({}, ["a == b"]),
    ({}, ["n == 1"]),
    ({}, ["a % 2 == 0", "b == 2", "n <= 0"]),
    ({"x": "float32[2 * k, b]"}, ["k <= 1"]),
    ({"x": "float32[2, 2]"}, ["0 <= n <= 1"]),
]


def random_graph(chance):
    writer = Writer(chance)
    writer.grow(chance.randint(1, 5))
    writer.numbers.append(writer.emit(f"Where({writer.condition()}, {writer.number()}, {writer.number()})"))
    return writer.graph("float[a, b] x, float[b, a] y, int64 n", [writer.matrices[-1], writer.numbers[-1]])


def without_dead_nodes(graph):
    """Removes them in place, and gives the names that the rest reads."""
    needed = {info.name for info in graph.output}
    for node in reversed(list(graph.node)):
        if needed.isdisjoint(node.output):
            graph.node.remove(node)
        else:
            needed.update(node.input, *(without_dead_nodes(each.g) for each in node.attribute))
    return needed


def runtime(path, level):
    """A function from inputs to results, or None if onnxruntime refuses the model."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = attempt(lambda: onnxruntime.InferenceSession(str(path), options), Exception)
    return lambda inputs: session and attempt(lambda: session.run(None, inputs), Exception)


def attempt(action, error=explorer.ExplorerError):
    try:
        return action()
    except error:
        return None


def same(ours, theirs):
    return theirs is not None and all(map(np.array_equal, ours, theirs))


def keeps_promise(inputs, stated, assumed):
    (a, b), n = inputs["x"].shape, int(inputs["n"])
    fits = {None: True, "float32[2 * k, b]": a % 2 == 0, "float32[2, 2]": a == b == 2}[stated.get("x")]
    sizes = {"a": a, "b": b, "n": n, "k": a // 2}
    return fits and inputs["y"].shape == (b, a) and all(eval(text, {}, sizes) for text in assumed)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(40))
def test_a_folded_model_gives_the_results_of_its_source_or_fails(seed, tmp_path):
    chance = random.Random(seed)
    text, (stated, assumed) = random_graph(chance), PROMISES[seed % len(PROMISES)]
    onnx.save(proto_from_text(text), tmp_path / "source.onnx")
    model = explorer.load(tmp_path / "source.onnx")
    if model.infer(stated, assumed).conflicts:
        with pytest.raises(explorer.ExplorerError, match="conflict"):
            model.fold(stated, assumed)
        return
    folded = model.fold(stated, assumed)
    without_dead_nodes((pruned := proto_from_text(text)).graph)
    live = explorer.load(pruned)  # it also has results where the source fails in a node that nothing reads
    versions = {"saved": model, "folded": folded, "twice": attempt(folded.fold) or folded}
    for name, version in versions.items():
        version.save(tmp_path / f"{name}.onnx")
    levels = "ORT_DISABLE_ALL", "ORT_ENABLE_ALL"
    runs = {(name, at): runtime(tmp_path / f"{name}.onnx", at) for name in ("source", *versions) for at in levels}

    for a, b, n in chance.sample(SIZES, 12):
        y_shape = (b, a) if chance.random() < 0.75 else (chance.randint(1, 3), chance.randint(1, 3))
        x = (np.arange(a * b, dtype=np.float32) % 3).reshape(a, b)
        inputs = {"x": x, "y": np.resize(x + 1, y_shape), "n": np.array(n)}
        is_inside, about = keeps_promise(inputs, stated, assumed), f"{x.shape}, {y_shape}, {n}, {assumed}\n{text}"
        for output in model.outputs:
            expected = attempt(lambda: live.run(inputs, [output])[output])  # noqa: B023
            for name in ("folded", "twice"):
                got = attempt(lambda: versions[name].run(inputs, [output])[output])  # noqa: B023
                assert got is None or expected is None or np.array_equal(got, expected), f"{name}: {about}"
        expected = attempt(lambda: list(live.run(inputs).values()))  # noqa: B023
        for name in ("folded", "twice"):
            got = attempt(lambda: list(versions[name].run(inputs).values()))  # noqa: B023
            assert same(got, expected) if got else not (is_inside and expected), f"{name}: {about}"
        # onnxruntime is the oracle where it agrees with the specification; it departs from it on some empty tensors.
        if not expected or not all(same(expected, runs["source", level](inputs)) for level in levels):
            continue
        for name, level in itertools.product(versions, levels):
            got = runs[name, level](inputs)
            assert same(got, expected) if got else not (is_inside or name == "saved"), f"{name}, {level}: {about}"
