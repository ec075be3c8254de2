"""A census of op types, and the check of a model against a target."""

import json

import onnx
import pytest

import explorer
from explorer.cli import main
from explorer.errors import InputError
from tests.support.models import from_text, proto_from_text

TEXT = """g (float[n, 4] x, bool flag) => (y) <int64[2] shape = {-1, 2}> {
    [first] a = Relu(x)
    [split] b = Reshape(a, shape)
    [choose] c = If<
        then_branch = yes () => (t) { [inner] t = Erf(b) },
        else_branch = no () => (e) { [other] e = Relu(b) }
    >(flag)
    [widen] y = Cast<to = 11>(c)
}"""
MODEL = from_text(TEXT)
ALL_BUT_ERF = ["Relu", "Reshape", "If", "Cast"]


def test_a_census_counts_bodies_too():
    assert list(MODEL.census().items()) == [("Relu", 2), ("Reshape", 1), ("If", 1), ("Erf", 1), ("Cast", 1)]


@pytest.mark.parametrize(
    "content",
    [
        b"Relu\nReshape\nIf\nCast\n",
        b"\xef\xbb\xbf# ops = those of the device\r\nRelu, Reshape  # two\r\n\r\nai.onnx::If\r\nCast",
        b"- Relu\n- Reshape\n- If\n- Cast\n",
        json.dumps(ALL_BUT_ERF).encode(),
        json.dumps({"version": 1, "ops": ALL_BUT_ERF}).encode(),
        f"version = 1\nops = {ALL_BUT_ERF}".encode(),
    ],
)
def test_a_list_of_ops_may_be_written_in_several_ways(content, tmp_path):
    (tmp_path / "target").write_bytes(content)
    assert MODEL.check(tmp_path / "target").nodes == ["inner"]


def test_dtypes_are_checked_but_not_those_of_stored_shapes():
    found = MODEL.check({"dtypes": ["float", "bool"]})
    assert [(each.node, each.kind, each.subject, each.value) for each in found.violations] == [
        ("widen", "dtype", "float64", "y")
    ]


def test_shapes_are_static_once_the_inputs_are():
    assert len(MODEL.check({"static_shapes": True}).nodes) == 6
    assert MODEL.check({"static_shapes": True}, {"x": "float32[3, 4]"}).ok
    selection = from_text("g (float[4] x) => (y) { [a] r = Relu(x) [find] y = NonZero(r) }")
    assert selection.check({"static_shapes": True}).nodes == ["find"]


def test_what_is_unknown_does_not_pass():
    model = from_text("g (float[4] x) => (y) { [odd] y = my.Odd(x) }", my=1)
    found = model.check({"ops": ["Odd"], "dtypes": ["float32"], "static_shapes": True})
    assert not found.ok
    assert [(each.kind, each.is_certain) for each in found.violations] == [("dtype", False), ("shape", False)]


def test_a_standard_op_does_not_admit_its_namesake_in_another_domain():
    model = from_text("g (float[4] x) => (y) { y = com.microsoft.Gelu(x) }", com_microsoft=1)
    assert not model.check(["Gelu"]).ok
    assert model.check(["com.microsoft.Gelu"]).ok


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "nothing to check"),
        ('version = 2\nops = ["Relu"]', "reads version 1"),
        ('op = ["Relu"]', "Did you mean 'ops'"),
        ("ops = [Relu]", "not valid TOML"),
        ('ops = "Relu"', "a list of names"),
        ("ops:\n  - Relu", "not the name of an op"),
        ('dtypes = ["flaot32"]', "no dtype"),
        ('static_shapes = "yes"', "true or false"),
        ('["Relu",', "not valid JSON"),
    ],
)
def test_a_bad_target_is_explained(content, message, tmp_path):
    (tmp_path / "target").write_text(content)
    with pytest.raises(InputError, match=message):
        MODEL.check(tmp_path / "target")


def test_the_nodes_are_marked_on_the_graph():
    found = MODEL.check({"ops": ALL_BUT_ERF, "dtypes": ["float32", "bool"]})
    legend, places = found.overlay().colouring[1:3]
    marked = {name: legend[place].label for name, place in places.items() if place}
    assert marked == {"inner": "op not listed", "widen": "dtype not listed"}
    assert ">op not listed<" in found.draw().svg


def test_other_formats_are_checked_by_their_own_op_names():
    model = explorer.examples.load("doubling_tensorflow")
    assert model.check(set(model.census()) - {"AddV2", "Placeholder"}).nodes == ["double"]


def test_the_commands(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(proto_from_text(TEXT), "model.onnx")
    (tmp_path / "ops.txt").write_text("\n".join(ALL_BUT_ERF))
    assert main(["check", "model.onnx", "--target", "ops.txt", "--picture", "marked.svg"]) == 1
    assert "Erf  1 node  'inner'" in capsys.readouterr().out
    assert ">op not listed<" in (tmp_path / "marked.svg").read_text()
    assert main(["census", "model.onnx", "--json"]) == 0
    (tmp_path / "ops.txt").write_text("\n".join(json.loads(capsys.readouterr().out)["ops"]))
    assert main(["check", "model.onnx", "--target", "ops.txt", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["target"]["ok"]
    assert main(["check", "model.onnx", "--target", "absent.txt"]) == 2
