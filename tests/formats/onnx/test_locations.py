"""Source locations: reading them, and showing them wherever a node is named. The records are written by hand here."""

import json
import sys

import numpy as np
import onnx
import pytest

import explorer
from explorer.cli import main
from explorer.errors import InputError, NodeError, UnknownNameError
from explorer.views.panels.inspection import Inspection
from explorer.views.picture.outline import Outline
from explorer.views.picture.search import Index
from tests.support.models import proto_from_text

USER = "/home/ada/project/net.py"
TORCH = "/home/ada/venv/lib/python3.12/site-packages/torch/nn/modules/activation.py"
LIBRARY = "/home/ada/venv/lib/python3.12/site-packages/transformers/modeling_bert.py"
TEXT = """
    g (float[batch, 4] x) => (y) <int64[2] target = {2, 4}> {
        [act] a = Relu(x)
        [scale] b = Neg(a)
        [view] c = Reshape(b, target)
        [plain] y = Abs(c)
    }
"""
X = np.ones((2, 4), "float32")


def record(node, modules, *frames):
    trace = "\n  ".join(f'File "{file}", line {line}, in forward\n    {code}' for file, line, code in frames)
    scopes = str(["", *modules, "op"])
    onnx.helper.set_metadata_props(node, {"pkg.torch.onnx.name_scopes": scopes, "pkg.torch.onnx.stack_trace": trace})


@pytest.fixture
def proto():
    proto = proto_from_text(TEXT)
    act, scale, view, _ = proto.graph.node
    call = USER, 30, "x = self.block(x)"
    record(act, ["block", "block.act"], call, (USER, 3, "x = self.act(x)"), (TORCH, 143, "return F.relu(input)"))
    record(scale, ["block"], call, (USER, 4, "return -x if x<b else x"))
    record(view, ["block2"], (USER, 31, "return x.view(2, 4)"))
    return proto


@pytest.fixture
def model(proto):
    return explorer.load(proto)


def location_from(*frames):
    proto = proto_from_text(TEXT)
    record(proto.graph.node[0], [], *frames)
    return explorer.load(proto).nodes[0].location


def test_a_node_has_its_module_and_the_users_innermost_line(model):
    act, *_, plain = model.nodes
    assert act.location[:4] == (USER, 3, "block.act", "x = self.act(x)")
    assert plain.location is None


@pytest.mark.parametrize(
    ("files", "chosen"),
    [
        ([USER, LIBRARY, TORCH], USER),
        ([LIBRARY, TORCH], LIBRARY),
        ([TORCH], TORCH),
        ([USER, "<eval_with_key>.5"], USER),
        (["/home/ada/torch/net.py", TORCH], "/home/ada/torch/net.py"),
        ([r"C:\work\net.py", r"C:\env\Lib\site-packages\torch\nn\linear.py"], r"C:\work\net.py"),
    ],
)
def test_the_users_frame_is_preferred_to_a_librarys_and_that_to_torchs(files, chosen):
    assert location_from(*((file, 7, "code") for file in files)).file == chosen


def test_a_wrapper_does_not_hide_the_librarys_line():
    location = location_from((USER, 7, "return self.bert(x)"), (LIBRARY, 80, "y = y.softmax(1)"))
    assert location.with_code == "net.py:7 (`return self.bert(x)`), by way of modeling_bert.py:80 (`y = y.softmax(1)`)"


@pytest.mark.parametrize("trace", ["", "nonsense", 'File "a.py", line ' + "9" * 5000, 'File "', "\0\n" * 1000])
def test_a_malformed_trace_leaves_the_module(proto, trace):
    proto.graph.node[0].metadata_props[1].value = trace
    assert explorer.load(proto).nodes[0].location[:3] == (None, None, "block.act")


def test_the_legacy_exporters_names_give_the_module():
    modules = {
        "/layer1/layer1.0/relu/Relu": "layer1.0.relu",
        "/layer1/layer1.0/relu_1/Relu": "layer1.0.relu",  # its second call
        "/h.0/ln_1/Relu": "h.0.ln_1",
        "/h.0/ln_2/Relu": "h.0.ln_2",
        "/Relu": None,
    }
    nodes = "\n".join(f'["{name}"] v{at + 1} = Relu(v{at})' for at, name in enumerate(modules))
    model = explorer.load(proto_from_text(f"g (float[2] v0) => (v5) {{ {nodes} }}"))
    assert {node.name: node.location and node.location.module for node in model.nodes} == modules


def test_no_file_that_the_model_names_is_opened(proto, tmp_path):
    source = tmp_path / "secret.py"
    source.write_text("password = 1")
    record(proto.graph.node[0], [], (source, 1, ""))
    opened = []
    sys.addaudithook(lambda event, arguments: event == "open" and arguments[0] == str(source) and opened.append(1))
    model = explorer.load(proto)
    shown = Inspection(Outline(model.network), model.infer()).heading(model.nodes[0])
    assert "secret.py:1" in shown and "password" not in shown and not opened


def test_the_inspector_shows_the_line_as_text(model):
    shown = Inspection(Outline(model.network), model.infer()).heading(model.nodes[1])
    assert "net.py:4" in shown and "return -x if x&lt;b else x" in shown and "block" in shown


def test_conflicts_baked_sizes_and_errors_name_the_line(model):
    facts = model.infer({"x": "float32[3, 4]"})
    (conflict,) = facts.conflicts
    assert conflict.location.line == 31
    assert "Reshape 'view' comes from net.py:31 in block2 (`return x.view(2, 4)`)." in str(conflict)
    assert "'view' (net.py:31 in block2)" in str(facts.baked_sizes[0])
    with pytest.raises(NodeError, match=r"net\.py:31 in block2"):
        model.run(np.ones((3, 4), "float32"))


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("net.py:3", ["act"]),
        ("file:net.py:31", ["view"]),
        ("module:block.act", ["act"]),
        ("block2", ["view"]),
        ("code:self.act", ["act"]),
        ("net.py op:neg", ["scale"]),
        ("project", []),
    ],
)
def test_search_finds_modules_lines_and_code(model, query, names):
    assert [node.name for node in Index(model.network, model.infer()).find(query)] == names


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ({"module": "block"}, ["act", "scale"]),
        ({"node": "block.act"}, ["act"]),
        ({"module": "block", "op_type": "Neg"}, ["scale"]),
        ({"file": "net.py", "line": 4}, ["scale"]),
        ({"file": USER, "line": 31}, ["view"]),
        ({"node": "project/net.py:3"}, ["act"]),
        ({"node": "net.py:30"}, ["act", "scale"]),  # the line only calls the block
        ({"file": "net.py"}, ["act", "scale", "view"]),
    ],
)
def test_break_at_takes_a_module_or_a_line(model, arguments, names):
    debugger = model.debug(X)
    point = debugger.break_at(**arguments)
    assert [debugger.resume().node.name for _ in names] == names
    assert len(point.nodes) == len(names)
    assert model.debug(X).break_at(**point.arguments).nodes == point.nodes


def test_break_at_takes_a_location(model):
    assert model.debug(X).break_at(model.nodes[1].location).nodes == {model.nodes[1]}


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"module": "blok"}, UnknownNameError, "Did you mean 'block'"),
        ({"node": "net.py:5"}, InputError, "3, 4, 30 and 31"),
        ({"file": "et.py", "line": 3}, UnknownNameError, "The model names net.py"),
        ({"line": 3}, InputError, "needs a `file`"),
        ({"node": "act", "module": "block"}, InputError, "not both"),
    ],
)
def test_a_place_with_no_node_is_refused(model, arguments, error, message):
    with pytest.raises(error, match=message):
        model.debug(X).break_at(**arguments)


def test_a_model_without_lines_says_how_to_get_them():
    with pytest.raises(InputError, match="dynamo=True"):
        explorer.load(proto_from_text(TEXT)).debug(X).break_at("net.py:3")


def test_reports_show_lines_but_no_folders(proto, tmp_path, capsys):
    path, page = tmp_path / "model.onnx", tmp_path / "report.html"
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 3
    onnx.save(proto, path)
    main(["report", str(path), "-o", str(page)])
    assert "net.py:31 in block2" in page.read_text() and "/home/ada" not in page.read_text()
    capsys.readouterr()
    main(["facts", str(path), "--json"])
    printed = capsys.readouterr().out
    assert json.loads(printed)["conflicts"][0]["location"]["line"] == 31 and "/home/ada" not in printed


def test_an_extract_keeps_its_lines_but_not_their_folders(proto, tmp_path):
    _, scale, _, plain = proto.graph.node
    record(scale, ["block"], (r"C:\Users\ada\net.py", 4, "bert(x)"), (LIBRARY, 9, "return -x"))
    plain.doc_string = f"{TORCH}(143): forward\n{USER}(40): forward\n"
    model = explorer.load(proto)
    model.extract(["y"]).save(tmp_path / "part.onnx")
    assert b"ada" not in (tmp_path / "part.onnx").read_bytes()
    lines = [node.location.with_code for node in explorer.load(tmp_path / "part.onnx").nodes]
    assert lines == [node.location.with_code for node in model.nodes] and lines[-1] == "net.py:40"


def test_code_and_results_that_are_passed_on_hold_no_folders(model):
    comparison, view = explorer.compare(model, -model.run(X)["y"], X), explorer.explore(model, X)
    view.debugger.break_at(model.nodes[0].location)
    view.debugger.break_at(module="block2")
    view.select("act")
    shown = [comparison.to_json(), comparison.to_csv(), str(comparison), view.as_python(), str(view._still())]
    view.close()
    assert [text for text in shown if "/home/ada" in text] == []


def test_nodes_keep_their_locations_in_a_function_that_gains_nodes():
    proto = proto_from_text("g (float[2, 4] x) => (float[2, 4] y) { [call] y = local.f(x) }", local=1)
    proto.functions.append(
        onnx.parser.parse_function(
            """<domain: "local", opset_import: ["" : 18]> f (a) => (y) {
                ["/up/Exp"] e = Exp(a)  ["/down/Log"] l = Log(e)  ["/down/Neg"] y = Neg(l) }"""
        )
    )
    model = explorer.load(proto)
    converted = model.forecast(X * 20, "float16").convert()
    assert len(converted.network.nodes) > len(model.network.nodes)
    modules = {node.op_type: node.location and node.location.module for node in converted.network.nodes}
    assert modules == {"f": None, "Cast": None, "Exp": "up", "Log": "down", "Neg": "down"}
