import re
import types

import pytest

import explorer
from explorer import examples

HEADER = '<ir_version: 10, opset_import: ["": 21]>\n'


@pytest.fixture
def shell():
    """As much of IPython as the magic uses. tests/course runs it in real kernels."""
    shell = types.SimpleNamespace(user_ns={})
    shell.register_magic_function = lambda function, kind: setattr(shell, function.__name__, function)
    explorer.load_ipython_extension(shell)
    return shell


@pytest.mark.parametrize("name", ["doubling_onnx", "doubling_tensorflow", "doubling_openvino"])
def test_each_format_is_bound_and_shown(shell, name):
    shown = shell.graph("net", examples.text(name))
    assert "<img" in shown._repr_html_() and "no conflicts" in repr(shown)
    assert [node.name for node in shell.user_ns["net"].nodes] == [node.name for node in examples.load(name).nodes]


def test_a_conflict_is_shown_with_the_picture(shell):
    assert "'typo'" in shell.graph("net", HEADER + "g (float x) => (y) { y = Relu (typo) }")._repr_html_()


def test_quiet_binds_without_showing(shell):
    assert shell.graph("--quiet net  # a comment", examples.text("edges")) is None
    assert shell.user_ns["net"].inputs == ("image",)


@pytest.mark.parametrize(
    ("cell", "culprit"),
    [
        (HEADER + "g (float x) => (y) {\n  y = Relu [x]\n}", "  y = Relu [x]"),
        ('node { name: "a" op: "NoOp" }\n\nnode { nme: "b" }', 'node { nme: "b" }'),
        ('<?xml version="1.0"?>\n<net>\n<layers></layer>\n</net>', "<layers></layer>"),
    ],
)
def test_a_syntax_error_points_at_the_line_of_the_cell_and_binds_nothing(shell, cell, culprit):
    shell.user_ns["net"] = "as it was"
    line = ["%%graph net", *cell.split("\n")].index(culprit) + 1
    with pytest.raises(explorer.ExplorerError, match=f"^This cell .* line {line},") as error:
        shell.graph("net", cell)
    assert f"{culprit}\n" in str(error.value) and str(error.value).endswith("^")
    assert shell.user_ns["net"] == "as it was"


NODES = (
    HEADER
    + "g (float x) => (y)\n<float[2] w = {1, 2}>\n{\n  a = Add (x, w)  # (a comment\n\n  b = Mul (a, w)\n  [last] y = Relu (b)\n}"
)
GRAPH_DEF = 'node { name: "a}" op: "NoOp" }\nnode { name: "b" op: "NoOp" }'
IR = '<net version="11">\n<layers>\n</layers>\n</net>'


@pytest.mark.parametrize(
    ("cell", "whole", "cut", "bracket"),
    [
        (NODES, "Add (x, w)", "Add (x, w", ")"),
        (NODES, "Add (x, w)", "Add (x,", ")"),
        (NODES, "Mul (a, w)", "Mul (a, w", ")"),
        (NODES, "Relu (b)", "Relu (b", ")"),
        (NODES, "=> (y)", "=> (y", ")"),
        (NODES, "2}>", "2}", ">"),
        (NODES, "21]>", "21]", ">"),
        (NODES, "Relu (b)\n}", "Relu (b)", "}"),
        (GRAPH_DEF, '"a}" op: "NoOp" }', '"a}" op: "NoOp"', "}"),
        (IR, "<layers>", "<layers", ">"),
    ],
)
def test_a_missing_bracket_is_reported_where_it_belongs(shell, cell, whole, cut, bracket):
    cell = cell.replace(whole, cut) + "\n"
    lines = ["%%graph net", *cell[: cell.index(cut) + len(cut)].split("\n")]
    with pytest.raises(explorer.ExplorerError) as error:
        shell.graph("net", cell)
    assert f"line {len(lines)}, column {len(lines[-1]) + 1}: expected '{bracket}'" in str(error.value)


def test_a_missing_bracket_in_a_file_is_reported_where_it_belongs_too():
    with pytest.raises(explorer.ExplorerError, match=r"line 8, column 21: expected '\)'. Correct it"):
        explorer.load(NODES.replace("Relu (b)", "Relu (b").encode())


@pytest.mark.parametrize("whole", [NODES, GRAPH_DEF, IR, "ir_version: 10 graph { }"])
def test_an_unfinished_cell_is_never_called_a_damaged_file(shell, whole):
    for end in range(1, len(whole)):
        try:
            shell.graph("net --quiet", whole[:end] + "\n")
        except explorer.ExplorerError as error:
            assert not re.search("truncated|[Dd]ownload|export it|Get it again", str(error))


@pytest.mark.parametrize(
    ("cell", "meant"),
    [
        (NODES.replace("Relu", "Rleu"), "Relu"),
        (NODES.replace("Mul", "matmul"), "MatMul"),
        (examples.text("doubling_onnx").replace("Add", "Addd"), "Add"),
        (examples.text("doubling_tensorflow").replace('"Less"', '"Les"'), "Less"),
        (examples.text("doubling_openvino").replace('"Less"', '"Lses"'), "Less"),
    ],
)
def test_a_misspelt_op_is_the_headline(shell, cell, meant):
    shown = repr(shell.graph("net", cell))
    assert shown.partition("\n")[0].endswith("1 unknown op") and f"Did you mean {meant}?" in shown


def test_a_misspelt_op_shows_outside_the_cell_too(shell):
    shell.graph("net --quiet", NODES.replace("Relu", "Rleu"))
    assert "no conflicts, some nodes not checked" in repr(shell.user_ns["net"].infer())
    with pytest.raises(explorer.ExplorerError, match="Did you mean Relu"):
        shell.user_ns["net"].run({"x": 1})


@pytest.mark.parametrize(
    ("graph", "advice"),
    [
        ("g (float32[n] x) => (y) { y = Relu (x) }", "float32 as 'float'"),
        ("g (float x) => (y) { y = Add (x, Relu (x)) }", "cannot be nested"),
        ("g (float x) => (y) { y = Add (x, Cast <to = 1> (x)) }", "cannot be nested"),
        ("g (float x) => (y) { y = Softmax (x, axis=1) }", "before the operands"),
        ("g (float x) => (y) { y = Add (x, 1) }", "must be a name"),
        ("g (float x) => (y) { y = Unsqueeze (x, [1]) }", "must be a name"),
        ("g (float x) => (y) { y = x * x }", "no operators"),
        ("g (float x) => (y) <int64[2] t = {1, 1, 1}> { y = Reshape (x, t) }", "'t' is int64.2., so write 2 elements"),
    ],
)
def test_a_likely_slip_in_onnx_text_is_explained(shell, graph, advice):
    with pytest.raises(explorer.ExplorerError, match=advice):
        shell.graph("net", HEADER + graph)


@pytest.mark.parametrize("cell", ["\n", "y = relu(x)"])
def test_a_cell_that_is_no_model_is_told_how_one_starts(shell, cell):
    with pytest.raises(explorer.ExplorerError, match="ONNX text with a header"):
        shell.graph("net", cell)


@pytest.mark.parametrize("line", ["", "a b", "my-net", "class", "net --loud"])
def test_the_name_must_be_one_of_python(shell, line):
    with pytest.raises(explorer.ExplorerError, match="one Python name"):
        shell.graph(line, examples.text("edges"))
