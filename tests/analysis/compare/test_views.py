"""A comparison as a report, an overlay and figures, on the command line, and in the manual."""

import json

import numpy as np
import onnx
import pytest

import explorer
from explorer.cli import main
from tests.analysis.compare.test_models import X, counting, graph

CHAIN = "[bend] t = Tanh(x) [scale] a = Mul(t, k) [grow] b = Exp(a) [shift] y = Add(b, k)"


@pytest.fixture
def found():
    return explorer.compare(graph(f"[spare] s = Neg(x) {CHAIN}", "float k = {1}"), graph(CHAIN, "float k = {2}"), X)


def test_the_overlay(found):
    colouring, headline, columns, rows, *_ = found.overlay()
    assert {node: colouring.legend[place].label for node, place in colouring.places.items()} == {
        "spare": "no match",
        "bend": "agrees",
        "scale": "first divergence",
        "grow": "diverges",
        "shift": "adds an error of its own",
    }
    assert headline == "They diverge at Mul 'scale'."
    assert [row.value for row in rows] == ["a", "y", "b", "t", "s"]
    assert {len(row.cells) for row in rows} == {len(columns)}
    assert explorer.compare(counting(), counting(step=2), {"n": 5}).overlay().rows[0].iterations == (1,)


def test_names_stay_text():
    one, other = (graph(f'["<b>$x"] "<i>$y" = {op}(x)', outputs='"<i>$y"') for op in ("Neg", "Abs"))
    found = explorer.compare(one, other, X)
    assert "&lt;i&gt;" in found._repr_html_()
    assert "<i>" not in found._repr_html_()
    assert found.plot("<i>$y")._repr_png_().startswith(b"\x89PNG")


def test_error_against_depth(found):
    lines = {line.get_label(): line for line in found.plot().axes[0].lines}
    assert list(lines["total"].get_ydata()) == [found.values[name].relative for name in "aby"]
    assert list(lines["the node's own"].get_xdata()) == [2, 4]
    assert list(lines["first divergence"].get_xdata()) == [2, 2]


def test_both_tensors_beside_their_difference(found):
    ours, theirs, gap = (axes.images[0] for axes in found.plot("a").axes[:3])
    bent = np.tanh(X["x"])
    for image, expected in ((ours, bent), (theirs, 2 * bent), (gap, bent)):
        np.testing.assert_allclose(image.get_array(), expected, rtol=1e-6)
    assert ours.get_clim() == theirs.get_clim()


@pytest.mark.parametrize(
    ("body", "saved"),
    [
        ("y = Log(x)", np.ones((4, 8))),
        ("y = Neg(x)", np.ones(3)),
        ("y = ReduceSum<keepdims = 0>(x)", np.float32(1)),
        ("y = SplitToSequence(x)", [np.ones((1, 8))] * 4),
        ("y = Cast<to = 8>(x)", np.full((4, 8), "a")),
    ],
)
def test_any_kind_of_divergence_can_be_shown(body, saved):
    found = explorer.compare(graph(body), {"y": saved}, X)
    assert "First divergence" in str(found)
    assert found.plot().axes
    assert len(found.plot("y").axes) >= 3


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, k in (("one", "1"), ("two", "2"), ("odd", "nan")):
        onnx.save(graph(CHAIN, f"float k = {{{k}}}").network.source.model, f"{name}.onnx")
    np.savez("x.npz", **X)
    np.savez("saved.npz", first=X["x"])

    def tgx(*arguments):
        return main(["compare", "one.onnx", *arguments, "--inputs", "x.npz"]), capsys.readouterr().out

    assert tgx("one.onnx")[0] == tgx("onnxruntime")[0] == tgx("two.onnx", "--atol", "9")[0] == 0
    code, text = tgx("two.onnx", "--all")
    assert (code, text.splitlines()[0]) == (1, "one.onnx against two.onnx: They diverge at Mul 'scale'.")
    code, text = tgx("odd.onnx", "--json")
    record = json.loads(text)
    assert (code, record["verdict"], record["first"]["node"], record["first"]["absolute"]) == (
        1,
        "diverge",
        "scale",
        "inf",
    )
    assert [each["name"] for each in record["weights"]] == ["k"]
    assert (tgx("saved.npz")[0], json.loads(tgx("saved.npz", "--json")[1])["verdict"]) == (1, "inconclusive")
    assert json.loads(tgx("saved.npz", "--map", "t=first", "--json")[1])["first"]["node"] == "bend"
    assert tgx("saved.npz", "--map", "t")[0] == tgx("gone.npz")[0] == 2
