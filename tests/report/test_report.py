"""`tgx report` as a command. tests/browser/test_report.py opens what it writes."""

import html
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import explorer
from explorer.api.session import Session
from explorer.cli import main
from explorer.report.paths import Redactor
from explorer.views.picture import layout
from tests.support.corpus import case
from tests.support.models import proto_from_text


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Gives the exit code and the words on the page. A model may be given as text, and inputs as keywords."""
    monkeypatch.chdir(tmp_path)

    def run(model, *options, **inputs):
        if isinstance(model, str):
            onnx.save(proto_from_text(model), model := Path("model.onnx"))
        if inputs:
            np.savez("inputs.npz", **{name: np.float32(array) for name, array in inputs.items()})
        code = main(["report", str(model), "-o", "out.html", *options, *["--inputs", "inputs.npz"] * bool(inputs)])
        page = re.sub(r"<(style|script).*?</\1>", "", Path("out.html").read_text(encoding="utf-8"), flags=re.DOTALL)
        return code, html.unescape(re.sub(r"\s*(<[^>]*>\s*)+", " ", page))

    return run


def test_it_has_the_facts_and_requirements_under_the_stated_inputs(report):
    model = "g (float[n, k] x) => (y) <float[3, 2] w = {1, 2, 3, 4, 5, 6}> { h = Relu(x)  y = MatMul(h, w) }"
    code, words = report(model, "--input", "x=float32[2 * b, k]")
    assert code == 0 and "y float32[2 * b, 2]" in words and "Requirements k == 3" in words
    assert "It finished" not in words


def test_a_conflict_and_the_failure_that_it_causes_are_told(report):
    broken = case("wrong_transpose")
    code, words = report(broken.path, "--inputs", str(broken.path.with_name("run0.npz")))
    assert code == 1 and "Look first at to_channels_last" in words
    assert "MatMul 'project' failed" in words and "j: float32[2, 16, 20]" in words  # the title of a plot


@pytest.mark.parametrize(
    ("nodes", "x", "sentences"),
    [
        (
            "[log] y = Log(x)",
            [1, -1],
            ["first NaN is made at Log 'log'", "first at [1]", "y[1] = log(-1) = NaN", "NaN in 'y'"],
        ),
        ("[log] h = Log(x)  y = IsNaN(h)", [-1], ["first NaN is made at Log 'log'", "none of the outputs"]),
        ("[log] h = Log(x)  [sub] y = Sub(h, h)", [0], ["at Sub 'sub'", "holds an infinity. It was made by 'log'"]),
        ("[log] h = Log(x)  y = Neg(h)", [0], ["first infinity is made at Log 'log'"]),
        ("y = Neg(x)", [np.nan], ["no node made", "comes from 'x'"]),
        ("y = Neg(x)", [np.inf], ["an infinity that no node made", "comes from 'x'"]),
        ("[log] y = Log(x)", [np.nan, 0], ["a NaN that no node made", "first infinity is made at Log 'log'"]),
        ("h = Log(x)  y = SequenceConstruct(x, x, x, h)", [1, 2, 3, 4, -5], ["4 elements, with NaN", "y[3]: float32"]),
    ],
)
def test_what_is_not_finite_is_traced(report, nodes, x, sentences):
    code, words = report(f"g (float[n] x) => (y) {{ {nodes} }}", x=x)
    assert code == 0 and [sentence for sentence in sentences if sentence not in words] == []


def test_an_infinity_that_reaches_no_output_is_said_not_to(report):
    _, words = report("g (float[n] x) => (y) { h = Log(x)  y = Exp(h) }", x=[0, 1])
    assert "y float32[2] [0, 1]" in words and "there is infinity in none of the outputs" in words


def test_a_run_that_cannot_start_is_told(report):
    code, words = report("g (float[n] x) => (y, z) { y = Relu(x) }", x=[1])
    assert code == 1 and "could not start" in words and "'z' is made by no node" in words


def test_a_run_without_end_is_told(report, monkeypatch):
    debug = Session.debug
    monkeypatch.setattr(Session, "debug", lambda session, inputs, **_: debug(session, inputs, max_steps=500))
    endless = case("endless_loop").path
    code, words = report(endless, "--inputs", str(endless.with_name("run0.npz")))
    assert code == 2 and "did not finish" in words and "had reached iteration" in words


@pytest.mark.parametrize("name", ["v1_cond_in_loop", "iterator_reverse"])
def test_other_formats_are_reported(report, name):
    path = case(name).path
    code, words = report(path, "--inputs", str(path.with_name("run0.npz")))
    assert code == 0 and "It finished" in words
    assert all(node.name in words for node in explorer.load(path).nodes)


def test_it_says_when_not_every_scope_was_drawn(report, monkeypatch):
    monkeypatch.setattr("explorer.report.assembly._BOXES", 20)
    monkeypatch.setattr("explorer.report.assembly._DRAWING_SECONDS", -1)
    assert "too large for every scope to open" in report(case("bert_legacy").path)[1]


def test_without_graphviz_all_but_the_picture_is_there(report, monkeypatch):
    def refuse(*_):
        raise layout.LayoutError("Install Graphviz.")

    monkeypatch.setattr("explorer.views.picture.svg.lay_out", refuse)
    code, words = report("g (float[n] x) => (y) { y = Neg(x) }")
    assert code == 0 and "Install Graphviz." in words and "y float32[n]" in words


@pytest.mark.parametrize(
    ("model", "target", "words"),
    [
        ("model.onnx", "model.onnx", "is the model"),
        ("model.html", "./model.html", "is the model"),
        ("model.onnx", "link.html", "is the model"),
        ("model.onnx", "notes.txt", "one HTML file"),
        ("model.onnx", "missing/out.html", "no folder"),
    ],
)
def test_it_never_writes_over_the_model_or_where_it_should_not(tmp_path, monkeypatch, capsys, model, target, words):
    monkeypatch.chdir(tmp_path)
    Path(model).write_bytes(content := proto_from_text("g (float[n] x) => (y) { y = Neg(x) }").SerializeToString())
    Path("link.html").symlink_to(model)
    assert main(["report", model, "-o", target]) == 2 and words in capsys.readouterr().err
    assert Path(model).read_bytes() == content and {path.name for path in tmp_path.iterdir()} == {model, "link.html"}


def test_an_old_report_survives_bad_inputs_and_a_full_disk(report, monkeypatch, tmp_path):
    def fill(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    model = "g (float[2] x) => (y) { y = Neg(x) }"
    Path("out.html").write_text("old")
    assert report(model, x=[1, 2, 3]) == (2, "old")
    monkeypatch.setattr(Path, "write_bytes", fill)
    assert report(model) == (2, "old")
    assert {path.name for path in tmp_path.iterdir()} == {"model.onnx", "inputs.npz", "out.html"}


def test_it_says_what_it_was_made_with(report, tmp_path):
    np.save("given.npy", np.ones(4))
    options = ["--input", "x=float32[2 * k]", "--assume", "k <= 73519", "--limit", "nodes=99"]
    _, words = report("g (float[n] x) => (y) { y = Neg(x) }", *options, "--inputs", f"x={tmp_path / 'given.npy'}")
    explorer.limits.reset()
    assert "Stated x is float32[2 * k] Assumed k <= 73519 Inputs x=given.npy Limit nodes=99" in words
    assert "converted from float64 to float32" in words


def test_it_holds_no_absolute_path(report, tmp_path):
    (folder := tmp_path / "secret plans").mkdir()
    proto = proto_from_text('g (float[512] x) => (y) { ["/encoder/layer.0/Mul"] h = Mul(x, w)  y = far.Op(h) }', far=1)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(512, np.float32), "w"))
    proto.producer_name = r"C:\Users\secret\export.py"
    proto.graph.node[1].attribute.append(onnx.helper.make_attribute("vocabulary", f"/srv/{'secret/' * 50}words.txt"))
    onnx.save(proto, folder / "m.onnx", save_as_external_data=True, location="m.data")
    (folder / "m.data").unlink()
    _, words = report(folder / "m.onnx", x=np.ones(512))
    assert "secret" not in (page := Path("out.html").read_text(encoding="utf-8")) and tmp_path.name not in page
    assert all(kept in words for kept in ("…/m.data", "…/words.txt", "…/export.py", "/encoder/layer.0/Mul"))


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ('File "/opt/my project/net.py", line 3', 'File "…/net.py", line 3'),
        (r"'f\n/opt/ada/net.py(3): g\n/opt/ada/run.py'", r"'f\n…/net.py(3): g\n…/run.py'"),
        (r"'C:\\Users\\ada\\net.py' D:/ada/x", "'…/net.py' …/x"),
        (r"\\server\ada\net.py", "…/net.py"),
        ("file:///srv/ada/x path=/srv/ada/y", "…/x path=…/y"),
        ("in /mnt/a b c d e f/plans/m.onnx", "in …/m.onnx"),
        ("/home/ada/Add", "…/Add"),
        ("/var/block/Add: reads /var/bl…/Add.", None),
        ("https://example.org/a/b and/or (n + 1)/2/3 dense/kernel/read", None),
    ],
)
def test_paths_are_told_from_names(text, redacted):
    assert Redactor(["/var/block/Add", "/home/ada/Add"], [Path("/mnt/a b c d e f")]).text(text) == (redacted or text)


def test_it_lists_baked_sizes(report):
    words = report(case("baked_batch_reshape").path)[1]
    assert "Baked sizes" in words and "to 1, where it should be batch" in words


def test_it_shows_a_diff_and_a_target_check(report):
    model = "g (float[n] x) => (y) { [first] h = Relu(x) [second] y = Neg(h) }"
    onnx.save(proto_from_text(model.replace("Relu", "Tanh")), "other.onnx")
    Path("target.txt").write_text("Relu\n")
    code, words = report(model, "--diff", "other.onnx", "--target", "target.txt")
    assert code == 0 and "Its op is Relu, and the other's is Tanh." in words
    assert "1 of 2 nodes is outside" in words and "Neg 1 node 'second'" in words


def test_codes_are_plotted_as_real_numbers(report):
    model = "g (float[40] x) => (y) <float step = {0.001}> { y = QuantizeLinear(x, step) }"
    assert "real numbers" in report(model, x=np.linspace(0, 0.2, 40))[1]
