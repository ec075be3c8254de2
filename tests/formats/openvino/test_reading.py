"""Files, names, shapes and constants."""

import mmap
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import explorer
from explorer.ops.base import custom
from tests.formats.openvino.nets import Net, numbers
from tests.support.corpus import case
from tests.support.oracle import assert_facts_hold


def doubling():
    net = Net()
    net.result(net.layer("Multiply-1", net.parameter("x", shape=[2]), net.const(2.0, "two"), name="y"))
    return net


def edited(folder, *replacements):
    path = doubling().save(folder)
    text = path.read_text()
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    path.write_text(text)
    return explorer.load(path)


def test_openvino_is_never_imported():
    path = case("loop_nested").path
    script = f"import explorer, sys; m = explorer.load({str(path)!r}); m.infer(); assert 'openvino' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_format_is_told_by_content(tmp_path):
    path = doubling().save(tmp_path).rename(tmp_path / "model.onnx")
    assert explorer.load(path).run({"x": [1.0, 2.0]})["y"].tolist() == [2, 4]
    from_bytes = explorer.load(path.read_bytes())
    assert str(from_bytes.infer()["y"]) == "float32[2]"
    with pytest.raises(explorer.ExplorerError, match="Load the model from its path"):
        from_bytes.run({"x": [1.0, 2.0]})


def test_version_10_has_no_tensor_names_and_types_on_its_ports(tmp_path):
    dims = "<dim>2</dim>"
    (tmp_path / "old.bin").write_bytes(np.float32([3, 4]).tobytes())
    (tmp_path / "old.xml").write_text(f"""<?xml version="1.0" ?><net name="old" version="10"><layers>
        <layer id="0" name="data" type="Parameter" version="opset1">
          <output><port id="0" precision="FP32">{dims}</port></output></layer>
        <layer id="1" name="bias" type="Const" version="opset1"><data offset="0" size="8"/>
          <output><port id="1" precision="FP32">{dims}</port></output></layer>
        <layer id="2" name="sum" type="Add" version="opset1">
          <input><port id="0">{dims}</port><port id="1">{dims}</port></input>
          <output><port id="2" precision="FP32">{dims}</port></output></layer>
        <layer id="3" name="sum/sink_port_0" type="Result" version="opset1">
          <input><port id="0">{dims}</port></input></layer>
      </layers><edges>
        <edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>
        <edge from-layer="1" from-port="1" to-layer="2" to-port="1"/>
        <edge from-layer="2" from-port="2" to-layer="3" to-port="0"/>
      </edges></net>""")
    assert explorer.load(tmp_path / "old.xml").run({"data": [1.0, 1.0]})["sum"].tolist() == [4, 5]


def test_a_tensor_answers_to_each_of_its_names(tmp_path):
    model = edited(tmp_path, 'names="x"', 'names="12,x"', 'names="y"', r'names="41,a\,b,c"')
    assert (model.inputs, model.outputs) == (("x",), ("a,b",))
    facts = model.infer()
    assert facts["41"] == facts["c"] == facts["a,b"]


def test_one_tensor_can_be_given_out_under_two_names(tmp_path):
    model = edited(tmp_path, 'type="Result"', 'type="Result" output_names="z"')
    assert model.outputs == ("z",)
    net = Net()
    net.result(net.parameter("x"))
    net.layers[-1].set("output_names", "echo")
    assert net.load(tmp_path).run({"x": 3.0}) == {"echo": 3}


def test_repeated_names_are_made_unique(tmp_path):
    net = Net()
    first = net.layer("Negative-1", net.parameter("x"), name="same")
    model = net.load(tmp_path, first, net.layer("Exp-1", first, name="same"))
    assert model.run({"x": 0.0}) == {"same": 0, "same#2": 1}


def test_bounded_dims_bound_the_facts_the_samples_and_the_inputs(tmp_path):
    net = Net()
    x = net.parameter("x", shape=["2..8", "..3", "9..", "?"])
    model = net.load(tmp_path, net.layer("Slice-8", x, [0, 0], [8, 2], [1, 1], [0, 2], name="y"))
    assert str(model.infer()["y"]) == "float32[x_dim0, x_dim1, 2, x_dim3]"
    assert model.network.about["bounds"] == "2 <= x_dim0 <= 8, 0 <= x_dim1 <= 3, 9 <= x_dim2"
    assert_facts_hold(model, model.sample_inputs())
    model.run(model.sample_inputs())
    with pytest.raises(explorer.ExplorerError, match="axis 0 must have size 2 to 8"):
        model.run({"x": numbers(9, 1, 9, 1)})
    with pytest.raises(explorer.ExplorerError, match="can never hold"):
        model.infer(assume=["x_dim0 > 8"])


def test_a_bound_that_a_layer_cannot_meet_is_a_conflict(tmp_path):
    net = Net()
    model = net.load(tmp_path, net.layer("Add-1", net.parameter("x", shape=["2..8"]), numbers(9), name="y"))
    assert [conflict.node for conflict in model.infer().conflicts] == ["y"]


def test_an_input_may_have_any_rank(tmp_path):
    model = edited(tmp_path, 'shape="2"', 'shape="..."')
    assert model.infer()["y"].shape is None
    assert model.run({"x": numbers(2, 3)})["y"].shape == (2, 3)


@pytest.mark.parametrize(
    ("element_type", "data", "dtype", "expected"),
    [
        ("u4", b"\x21\x0f", ml_dtypes.uint4, [1, 2, 15]),
        ("i4", b"\x8f\x07", ml_dtypes.int4, [-1, -8, 7]),
        ("nf4", b"\x70\x0f", np.float32, [-1, 0, 1]),
        ("f4e2m1", b"\x42\x0d", ml_dtypes.float4_e2m1fn, [1, 2, -3]),
        ("u2", b"\x39", ml_dtypes.uint2, [1, 2, 3]),
        ("u1", b"\xa0", np.uint8, [1, 0, 1]),
        ("i8", b"\xff\x00\x7f", np.int8, [-1, 0, 127]),
        ("f8e4m3", b"\x38\xc0\x00", ml_dtypes.float8_e4m3fn, [1, -2, 0]),
        ("bf16", b"\x80\x3f\x00\xc0\x00\x00", ml_dtypes.bfloat16, [1, -2, 0]),
        ("boolean", b"\x00\x01\xff", bool, [0, 1, 1]),
    ],
)
def test_compressed_constants_are_unpacked(element_type, data, dtype, expected, tmp_path):
    net = Net()
    stored = net.stored(data, element_type, [3], "stored")
    model = net.load(tmp_path, stored, net.layer("Convert-1", stored, destination_type="f32", name="y"))
    results = model.run()
    assert (results["stored"].dtype, results["y"].tolist()) == (dtype, expected)
    assert_facts_hold(model, {})


def test_strings_are_read(tmp_path):
    net = Net()
    stored = net.stored(np.int32([3, 0, 2, 3, 3]).tobytes() + b"abc", "string", [3], "words")
    assert net.load(tmp_path, stored).run()["words"].tolist() == ["ab", "c", ""]


def test_the_bin_is_mapped(tmp_path):
    net = Net()
    (node,) = net.load(tmp_path, net.const(numbers(64, 64))).nodes
    array = node.op.weight.array
    while isinstance(array, np.ndarray):
        array = array.base
    assert isinstance(array.obj, mmap.mmap)


@pytest.mark.parametrize("offset", ["9", "4000000000000", "-4"])
def test_an_offset_beyond_the_bin_is_an_error(offset, tmp_path):
    model = edited(tmp_path, 'offset="8"', f'offset="{offset}"')
    assert str(model.infer()["y"]) == "float32[2]"
    with pytest.raises(explorer.ExplorerError, match=f"'model.bin' has 12 bytes, but 'two' lies at {offset} to"):
        model.run({"x": [1.0, 2.0]})


def test_an_unknown_layer_is_drawn_solved_around_and_can_be_taught(tmp_path, monkeypatch):
    monkeypatch.setattr(custom, "_registry", {})
    port = '<port id="2" precision="UNSPECIFIED" names="y" />'
    declared = '<port id="2" precision="FP32" names="y"><dim>2</dim></port>'
    model = edited(
        tmp_path, 'type="Multiply" version="opset1"><data', 'type="Boost" version="mine"><data by="3"', port, declared
    )
    model.draw().save(tmp_path / "graph.svg")
    fact = model.infer()["y"]
    assert (str(fact), fact.declared) == ("float32[2]", True)
    with pytest.raises(explorer.ExplorerError, match=r"register_op\('openvino', 'Boost'"):
        model.run({"x": [1.0, 2.0]})
    explorer.register_op("openvino", "Boost", lambda x, two, by: x * two * by)
    assert model.run({"x": [1.0, 2.0]})["y"].tolist() == [6, 12]


def test_a_version_from_the_future_is_not_guessed_at(tmp_path):
    model = edited(tmp_path, 'type="Multiply" version="opset1"', 'type="Multiply" version="opset99"')
    with pytest.raises(explorer.ExplorerError, match="no kernel"):
        model.run({"x": [1.0, 2.0]})


@pytest.mark.parametrize(
    "doctype",
    ['<!DOCTYPE net [<!ENTITY a "net"><!ENTITY b "&a;&a;">]>', '<!DOCTYPE net [<!ENTITY b SYSTEM "model.bin">]>'],
)
def test_entities_are_refused(doctype, tmp_path):
    with pytest.raises(explorer.ExplorerError, match="XML entities, and that is refused"):
        edited(tmp_path, '<net name="net"', f'{doctype}<net name="&b;"')


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</net>", "", "not valid XML, at line 1.*truncated"),
        ('version="11"', 'version="7"', "version 7, and only 10 and 11"),
        ("<layers>", "<pre-process/><layers>", "<pre-process> section"),
        ('<layer id="1"', '<layer id="0"', "have one id"),
        ('<layer id="1"', "<layer", "needs a whole number as its 'id'"),
        ('to-port="1"', 'to-port="9"', "to port 9 of layer 2, which does not exist"),
        ('to-port="1"', 'to-port="0"', "Two edges lead to input 0 of 'y'"),
        ('shape="2"', 'shape="two"', "Parameter 'x', the shape 'two' cannot be read"),
        ('shape="2"', 'shape="8..2"', "allows no size"),
        ('element_type="f32"', 'element_type="f33"', "no element type 'f33'"),
    ],
)
def test_a_damaged_file_says_what_is_wrong(old, new, message, tmp_path):
    with pytest.raises(explorer.ExplorerError, match=message):
        edited(tmp_path, old, new)


def test_other_xml_is_not_taken_for_a_model():
    with pytest.raises(explorer.ExplorerError, match="not OpenVINO IR"):
        explorer.load(b'<?xml version="1.0"?><svg/>')


@pytest.mark.parametrize(
    ("old", "new", "node", "message"),
    [
        ('size="4"', 'size="2"', "two", "it has 2 bytes, but f32[] takes 4"),
        ('<edge from-layer="1" from-port="0" to-layer="2" to-port="1" />', "", "y", "input 1 of y"),
    ],
)
def test_a_damaged_layer_is_a_conflict(old, new, node, message, tmp_path):
    (conflict,) = edited(tmp_path, old, new).infer().conflicts
    assert (conflict.node, message in str(conflict)) == (node, True)


def test_ir_is_not_written(tmp_path):
    model = doubling().load(tmp_path)
    for action in (model.fold, lambda: model.save(tmp_path / "out.onnx")):
        with pytest.raises(explorer.ExplorerError, match="Only ONNX models"):
            action()
