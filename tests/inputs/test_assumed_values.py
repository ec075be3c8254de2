"""`assume` with the value of a bool or integer input."""

import numpy as np
import pytest

import explorer
from explorer.errors import InputError, NodeError
from tests.formats.tensorflow.writing import graph
from tests.support.models import from_text, proto_from_text
from tests.support.oracle import assert_same, onnxruntime_run

MERGED = """g (float[n, 7] x, float[p, 9] past, float[7, 9] w, %s) => (present) { %s
    [merged] present = If(%s) <
        then_branch = a () => (o) { k = MatMul(x, w)  o = Concat<axis = 0>(past, k) },
        else_branch = b () => (u) { u = MatMul(x, w) }> }"""
BY_FLAG = MERGED % ("bool[1] flag", "", "flag")
DATA = {name: np.ones(shape, np.float32) for name, shape in {"x": (2, 7), "past": (3, 9), "w": (7, 9)}.items()}


@pytest.mark.parametrize(
    ("assume", "rows"),
    [
        *(
            (text, "n + p")
            for text in ("flag == 1", "flag == True", "flag == true", "flag", "flag != 0", {"flag": True})
        ),
        *((text, "n") for text in ("flag == 0", "flag == False", "not flag", "n >= 1 and not flag", {"flag": False})),
    ],
)
def test_a_flag_chooses_the_branch(assume, rows):
    assert str(from_text(BY_FLAG).infer(assume=assume)["present"].shape[0]) == rows


@pytest.mark.parametrize("number", [0, 1])
@pytest.mark.parametrize(
    ("declared", "nodes", "dtype", "shape"),
    [
        ("bool[1] flag", "test = Identity(flag)", bool, (1,)),
        ("bool flag", "test = Not(flag)", bool, ()),
        ("bool[1] flag = {1}", "test = Identity(flag)", bool, (1,)),
        ("bool[?] flag", "test = Identity(flag)", bool, (1,)),
        ("int64[1] flag", "test = Cast<to = 9>(flag)", np.int64, (1,)),
        ("int32 flag = {1}", "test = Cast<to = 9>(flag)", np.int32, ()),
        ("uint8[1, 1] flag", "test = Cast<to = 9>(flag)", np.uint8, (1, 1)),
        ("bool[1] flag", None, bool, (1,)),
    ],
)
@pytest.mark.filterwarnings("ignore:The bool input 'flag' is taken to be")
def test_a_model_is_solved_costed_and_folded_for_one_branch(declared, nodes, dtype, shape, number, tmp_path):
    proto = proto_from_text(MERGED % (declared, nodes or "", "test" if nodes else "flag"))
    model, assume = explorer.load(proto), [f"flag == {number}"]
    inputs = DATA | {"flag": np.full(shape, number, dtype)}
    expected = onnxruntime_run(proto, inputs)
    assert model.infer(DATA, assume)["present"].shape == expected["present"].shape
    assert model.infer(assume=assume).sample_inputs()["flag"].item() == number
    stated = {"x": "float32[2, 7]", "past": "float32[3, 9]"}
    assert model.cost(stated, assume).activation_bytes == model.cost(inputs).activation_bytes

    folded = model.fold(assume=assume)
    assert "If" not in [node.op_type for node in folded.nodes]
    folded.save(tmp_path / "folded.onnx")
    assert_same(onnxruntime_run(tmp_path / "folded.onnx", inputs), expected)
    with pytest.raises(NodeError, match=f"folded on the assumption that flag == {number}"):
        folded.run(inputs | {"flag": np.full(shape, 1 - number, dtype)})


@pytest.mark.parametrize(("assume", "rows"), [("is/training:0 == 1", 4), ("not is/training", 2), ("is_training", 4)])
def test_a_switch_is_chosen_by_any_name_of_its_input(assume, rows):
    model = graph("""x = Placeholder() f[2] \n is/training = Placeholder() b \n axis = Const() 0
        switch = Switch(x, is/training) \n twice = ConcatV2(switch:1, switch:1, axis) \n out = Merge(switch, twice)""")
    with pytest.warns(UserWarning, match=r"taken to be bool\[\]"):
        assert model.infer(assume=assume)["out:0"].shape == (rows,)


@pytest.mark.parametrize(
    ("declared", "assume", "problem"),
    [
        ("bool[1] flag", "flag == 2", "can never hold"),
        ("bool[1] flag", ["flag", "not flag"], "can never hold"),
        ("bool[1] flag", "x == 1", r"of one element, but 'x' is float32\[n, 7\]"),
        ("bool[n] flag", "flag == 1", r"State that it is bool\[1\]"),
    ],
)
def test_what_cannot_be_assumed_is_refused(declared, assume, problem):
    with pytest.raises(InputError, match=problem):
        from_text(MERGED % (declared, "", "flag")).infer(assume=assume)


def test_samples_and_data_keep_to_the_assumed_value():
    model = from_text(BY_FLAG)
    assert explorer.InputSpec(assume="not flag").resolve(model).values["flag"].tolist() == [False]
    with pytest.raises(InputError, match="cannot hold together"):
        explorer.InputSpec({"flag": [True]}, assume="not flag").resolve(model)
    lookup = from_text("g (float[9] table, int64 at) => (y) { y = Gather(table, at) }")
    assert explorer.InputSpec(assume="at == -3").resolve(lookup).values["at"] == -3
