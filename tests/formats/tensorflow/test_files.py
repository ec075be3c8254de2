"""Each kind of file, and damaged ones."""

import contextlib
import random
import shutil
import subprocess
import sys

import numpy as np
import pytest

import explorer
from tests.formats.tensorflow.writing import floats, graph, text_of
from tests.support.corpus import case

SAVED = case("saved_model_variables")


@pytest.mark.parametrize("name", ["v1_counter_loop", "v1_text_format", "v1_resource_variables", "v2_if_case_call"])
def test_a_file_is_known_by_its_content(name, tmp_path):
    data, expected = case(name).path.read_bytes(), len(explorer.load(case(name).path).nodes)
    (tmp_path / "model.onnx").write_bytes(data)
    assert len(explorer.load(data).nodes) == len(explorer.load(tmp_path / "model.onnx").nodes) == expected


def test_tensorflow_is_never_imported():
    code = f"import explorer, sys; explorer.load({str(SAVED.path)!r}).session(); assert 'tensorflow' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_saved_model_has_its_signatures_names():
    model = explorer.load(SAVED.path / "saved_model.pb", signature="serving_default", tags=["serve"])
    assert (model.inputs, model.outputs) == (("steps", "x"), ("hidden", "label"))
    assert model.infer()["serving_default_x:0"] == model.infer()["x"]
    assert model.run(model.sample_inputs())["hidden"].shape == (1, 4)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("saved_model_variables", {"signature": "serving"}, "no signature 'serving'. Did you mean 'serving_default'"),
        ("saved_model_variables", {"tags": ["train"]}, r"Give one of \['serve'\] as `tags`"),
        ("v1_counter_loop", {"signature": "any"}, "Leave `signature` out"),
        ("bert_legacy", {"signature": "any"}, "Only a TensorFlow or TFLite model"),
    ],
)
def test_a_signature_or_tag_that_is_not_there(name, options, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        explorer.load(case(name).path, **options)


@pytest.mark.parametrize("file", ["variables.index", "variables.data-00000-of-00001"])
@pytest.mark.parametrize("is_missing", [False, True])
def test_a_damaged_checkpoint_stops_a_run_and_nothing_else(tmp_path, file, is_missing):
    path = shutil.copytree(SAVED.path, tmp_path / "model") / "variables" / file
    path.unlink() if is_missing else path.write_bytes(path.read_bytes()[:60])
    model = explorer.load(tmp_path / "model")
    assert model.infer()["label"].dtype == np.int64
    with pytest.raises(explorer.errors.ModelError, match=file):
        model.run(SAVED.inputs)


@pytest.mark.parametrize("name", ["v1_cond_in_loop", "v2_stateful_functions"])
def test_a_damaged_file_gives_only_our_own_errors(name):
    data, rng = case(name).path.read_bytes(), random.Random(0)
    for attempt in range(80):
        damaged = bytearray(data if attempt % 8 else data[: rng.randrange(len(data))])
        damaged[rng.randrange(len(damaged))] = rng.randrange(128)
        with contextlib.suppress(explorer.ExplorerError):
            model = explorer.load(damaged)
            model.infer()
            model.run(case(name).inputs, max_steps=2000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("node { name: 'a' op: 'Neg' inptu: 'b' }", "line 1, column 28.*inptu"),
        ("node { name: 'a'", "not valid TensorFlow text, at line 1"),
        ("versions { producer: 5 }", "holds no nodes"),
        (text_of("a = NoOp() \n a = NoOp()"), "Two nodes are called 'a'"),
    ],
)
def test_bad_text_is_an_error(text, message):
    with pytest.raises(explorer.errors.ModelError, match=message):
        explorer.load(text.encode())


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("dtype: DT_FLOAT float_val: [1, 2]", np.array([1, 2, 2], np.float32)),
        ("dtype: DT_INT8", np.zeros(3, np.int8)),
        ("dtype: DT_HALF half_val: 15360", np.ones(3, np.float16)),
        ("dtype: DT_UINT8 tensor_content: 'abc'", np.array([97, 98, 99], np.uint8)),
        ("dtype: DT_COMPLEX64 scomplex_val: [1, 2]", np.full(3, 1 + 2j, np.complex64)),
        ("dtype: DT_STRING string_val: ['a', 'b']", np.array(["a", "b", "b"], object)),
        (r"dtype: DT_STRING tensor_content: '\001\000\002abc'", np.array(["a", "", "bc"], object)),
    ],
)
def test_each_way_to_store_a_tensor(fields, expected):
    tensor = f"tensor {{ {fields} tensor_shape {{ dim {{ size: 3 }} }} }}"
    found = explorer.load(
        f"node {{ name: 'c' op: 'Const' attr {{ key: 'value' value {{ {tensor} }} }} }}".encode()
    ).run()
    assert (found["c:0"].dtype, found["c:0"].tolist()) == (expected.dtype, expected.tolist())


def test_a_placeholder_with_a_default_may_be_left_out():
    model = graph("usual = Const() [2.0] \n rate = PlaceholderWithDefault(usual) f[1] \n y = Neg(rate)")
    assert (model.run()["y:0"], model.run({"rate:0": floats(5)})["y:0"]) == (-2, -5)


def function(body):
    arguments = "input_arg { name: 't' type_attr: 'T' } output_arg { name: 'r' type_attr: 'T' }"
    return (
        f"library {{ function {{ signature {{ name: 'F' {arguments} }} {body} ret {{ key: 'r' value: 'n:y:0' }} }} }}"
    )


def test_a_function_is_called_by_its_name_with_attributes():
    library = function("node_def { name: 'n' op: 'Cast' input: 't' attr { key: 'DstT' value { placeholder: 'to' } } }")
    assert graph("x = Const() 2.5 \n y = F(x) to=DT_INT32", library).run()["y:0"] == 2


def test_a_function_that_calls_itself_is_an_error():
    with pytest.raises(explorer.errors.ModelError, match="functions that call themselves"):
        graph("x = Const() 2.5 \n y = F(x)", function("node_def { name: 'n' op: 'F' input: 't' }"))


def test_only_onnx_can_be_folded_or_saved(tmp_path):
    model = explorer.load(case("v1_counter_loop").path)
    for action in (model.fold, lambda: model.save(tmp_path / "model.onnx")):
        with pytest.raises(explorer.ExplorerError, match="Only ONNX models"):
            action()
