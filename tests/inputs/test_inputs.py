"""Inputs in every form reach the model unchanged, or with the change stated, or are refused."""

import io
import json
import pickle
import sys
import types
import warnings

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import explorer
from explorer.errors import InputError
from explorer.inputs.files.reading import read_tensors
from explorer.inputs.files.writing import to_json
from tests.formats.tensorflow.writing import graph
from tests.formats.test_loading import IR, LFS
from tests.io.packing import write
from tests.support.models import from_text

pytestmark = pytest.mark.filterwarnings("error")

A, B = np.float32([[1, 2], [3, 4.5]]), np.float32([10, 20])
DIFFERENCE = [[-9, -18], [-7, -15.5]]
SUBTRACT = from_text("g (float[n, 2] a, float[2] b) => (y) { y = Sub(a, b) }")


def received(declared, given):
    """What a model with one input of that type gets."""
    return from_text(f"g ({declared} x) => (y) {{ y = Identity(x) }}").run(given)["y"]


def saved(save, *arrays, **named):
    save(stream := io.BytesIO(), *arrays, **named)
    return stream.getvalue()


def proto(array, name=""):
    return numpy_helper.from_array(array, name).SerializeToString()


@pytest.mark.parametrize("inputs", [{"b": B, "a": A}, [A, B], (A, B), [A.tolist(), [10, 20]]])
def test_a_dict_or_a_list_in_order(inputs):
    assert SUBTRACT.run(inputs)["y"].tolist() == DIFFERENCE


@pytest.mark.parametrize(
    ("declared", "given", "expected"),
    [
        ("float[n, 2]", A, A.tolist()),
        ("float[n, 2]", [A], A.tolist()),
        ("float[n, 2]", [[1, 2]], [[1, 2]]),
        ("float[n]", [[1, 2]], [1, 2]),
        ("float[n]", [7], [7]),
        ("float", [7], 7),
        ("float", 0.5, 0.5),
        ("int32", 3.0, 3),
        ("bool[2]", [1, 0], [True, False]),
        ("string[1]", ["é"], ["é"]),
        ("string", {"x": "a.npy"}, "a.npy"),
        ("string", "é".encode(), "é"),
        ("float[2]", B.astype(">f4"), [10, 20]),
        ("seq(float)", [np.float32(1), np.float32(2)], [1, 2]),
        ("seq(float)", [[np.float32(1), np.float32(2)]], [1, 2]),
    ],
)
def test_one_value_for_the_only_input(declared, given, expected):
    assert np.asarray(received(declared, given)).tolist() == expected


FILES = {
    "npz": {"in": saved(np.savez, b=B, a=A)},
    "npz in order": {"in": saved(np.savez_compressed, A, B)},
    "npz of a run": {"in": saved(np.savez, **{"in/a": A, "in/b": B, "out/y": A})},
    "json": {"in": json.dumps({"a": A.tolist(), "b": [10, 20]}).encode("utf-16")},
    "json in order": {"in": json.dumps([A.tolist(), [10, 20]]).encode("utf-8-sig")},
    "json records": {"in": json.dumps({"inputs": to_json({"a": A, "b": B})}).encode()},
    "npy folder": {"in/a.npy": saved(np.save, np.asfortranarray(A)), "in/b.npy": saved(np.save, B), "in/._a.npy": b"?"},
    "test data by name": {"in/input_0.pb": proto(B, "b"), "in/input_1.pb": proto(A, "a"), "in/output_0.pb": proto(A)},
    "test data by number": {"in/input_0.pb": proto(A), "in/input_1.pb": proto(B)},
    "test data with stale names": {
        "in/test_data_set_0/input_0.pb": proto(A, "p"),
        "in/test_data_set_0/input_1.pb": proto(B, "q"),
    },
}


@pytest.mark.parametrize("form", FILES)
def test_a_file_or_folder_of_all_inputs(form, tmp_path):
    path = write(tmp_path, FILES[form]) / "in"
    assert SUBTRACT.run(path)["y"].tolist() == SUBTRACT.session().run(str(path))["y"].tolist() == DIFFERENCE
    assert SUBTRACT.debug(path).value("y").tolist() == DIFFERENCE and SUBTRACT.sizes(path) == {"n": 2}


def test_test_data_go_by_number_not_by_spelling(tmp_path):
    names = [f"x{at}" for at in range(11)]
    model = from_text(
        f"g ({', '.join(f'int64[1] {name}' for name in names)}) => (y) {{ y = Concat<axis = 0>({', '.join(names)}) }}"
    )
    write(tmp_path, {f"input_{at}.pb": proto(np.int64([at])) for at in range(11)})
    assert model.run(tmp_path)["y"].tolist() == list(range(11))


def test_test_data_may_hold_sequences_and_optionals(tmp_path):
    def through(declared, message):
        return received(declared, write(tmp_path, {"input_0.pb": message.SerializeToString()}))

    assert [each.tolist() for each in through("seq(float[2])", numpy_helper.from_list([B, -B], "x"))] == [
        [10, 20],
        [-10, -20],
    ]
    assert through("optional(float[2])", numpy_helper.from_optional(B, "x")).tolist() == [10, 20]
    assert through("optional(float[2])", numpy_helper.from_optional(None, "x", onnx.OptionalProto.TENSOR)) is None


# As tf.make_tensor_proto writes it: the dtype, the shape, and the bytes.
TENSORFLOW_TENSOR = b'\x08\x01\x12\x04\x12\x02\x08\x02"\x08' + B.tobytes()


@pytest.mark.parametrize(
    "data",
    [saved(np.save, B), saved(np.savez, b=B, other=A), proto(B), proto(B, "stale"), TENSORFLOW_TENSOR, b"[10, 20]"],
    ids=range(6),
)
def test_a_file_for_one_input(data, tmp_path):
    path = write(tmp_path, {"b.dat": data}) / "b.dat"
    assert SUBTRACT.run({"a": A, "b": path})["y"].tolist() == SUBTRACT.run([A, str(path)])["y"].tolist() == DIFFERENCE


def test_what_tgx_prints_as_json_reads_back(tmp_path):
    stored = {
        "f": np.float16([np.nan, -np.inf]),
        "low": np.array([1.5], ml_dtypes.bfloat16),
        "none": np.empty((0, 3), np.int8),
    }
    stored |= {"s": np.array("é", object), "c": np.complex64([1j]), "u": np.uint64([2**64 - 1]), "b": np.array(True)}
    (tmp_path / "out").write_text(json.dumps({"model": "m", "outputs": to_json(stored)}))
    assert repr(read_tensors(tmp_path / "out")) == repr(stored)


def test_tensors_are_read_without_a_model(tmp_path):
    assert read_tensors(IR.folder / "run0.npz").keys() == IR.runs[0][1].keys()
    write(tmp_path, {"input_0.pb": proto(A), "output_0.pb": proto(B)})
    assert list(read_tensors(tmp_path)) == ["output_0"]
    assert read_tensors(tmp_path, ["y"])["y"].tolist() == [10, 20]


def test_a_tensor_answers_to_its_other_names():
    model = graph("x = Placeholder() f[2] \n y = Neg(x)")
    assert model.run({"x": B})["y:0"].tolist() == [-10, -20]
    with pytest.raises(InputError, match="given twice"):
        model.run({"x": B, "x:0": B})


class Trap:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (pickle.dumps(Trap()), "pickle.*refused"),
        (pickle.dumps(Trap(), 2), "pickle.*refused"),
        (pickle.dumps(Trap(), 0), "holds a pickle"),
        (b"1, 2; 3", "in no format that can be read"),
        (saved(np.save, np.array([Trap()])), "pickle.*refused"),
        (saved(np.savez, x=np.array([Trap()])), "pickle.*refused"),
        (saved(np.save, B)[:-1], "truncated file"),
        (saved(np.savez, x=B)[:-9], "truncated file"),
        (proto(B)[:-1], "truncated file"),
        (saved(np.save, B).replace(b"(2,), }" + b" " * 12, b"(2000000000000,), }"), "over the limit"),
        (b"", "an empty file"),
        (LFS, "git-LFS pointer"),
        (IR.path.read_bytes(), "a model, not data"),
        (b'{"x": [1,\n 2,]}', "line 2, column"),
        (b'{"x": [1, 2],}', r"(?i)comma.*\. Correct it:"),
        (b'{"x": [1, 2]}}', r"\. Correct it:"),
        (b'{"x": [1, 2', "may be a truncated file"),
        (b'// exported\n{"x": [1, 2]}', "not valid JSON, at line 1, column 1"),
        (b'{"x": [1, 2], "x": [3, 4]}', "the key 'x' twice"),
        (b'{"x": [1e999, 2]}', "too large for any float"),
        (b'{"x": ["1", "2"]}', "Give it numbers, without quotes"),
        (b'{"x": "other.npy"}', "Give it numbers"),
        (b'{"x": [1, null]}', "such as None"),
        (b'{"x": {"dtype": "int8", "shape": [2], "values": [1.5, 2]}}', "do not make int8"),
        (b'{"x": {"dtype": "float32", "shape": [3], "values": [1, 2]}}', r"do not make float32\[3\]"),
        (b"[" * 100_000, "not valid JSON"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_file_is_refused(data, words, tmp_path):
    with pytest.raises(InputError, match=words):
        received("float[2]", write(tmp_path, {"in.npy": data}) / "in.npy")


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        (A, "One value was given, with no name"),
        ([A], "has 1, but the model takes 2"),
        ("absent.npz", "There is no file 'absent.npz'"),
        ({"a": A, "b": "absent.npy"}, r"Input 'b' \(float32\[2\]\) is given as a path. There is no file"),
        (np.load(io.BytesIO(saved(np.savez, a=np.array([Trap()])))), "cannot be read"),
    ],
)
def test_inputs_that_cannot_be_matched(inputs, words):
    with pytest.raises(InputError, match=words):
        SUBTRACT.run(inputs)


@pytest.mark.parametrize(
    ("declared", "given", "dtype"),
    [("float", np.float64(0.1), "float32"), ("int64", np.int32(-7), "int64"), ("uint8", np.int64(255), "uint8")],
)
def test_another_width_is_converted_and_noted_at_the_callers_line(declared, given, dtype):
    with pytest.warns(UserWarning, match=f"'x' was converted from {given.dtype} to {dtype}") as noted:
        found = received(declared, given)
    assert found.dtype == dtype and found == given.astype(dtype) and noted[0].filename == __file__


@pytest.mark.parametrize(
    ("declared", "given"),
    [
        ("int32", np.int64(2**31)),
        ("uint8", -1),
        ("int64", np.uint64(2**63)),
        ("int64", 1.5),
        ("int64", 2**64),
        ("int64[2]", [2**53 + 1, 1.0]),
        ("float", 2**24 + 1),
        ("float", np.float64(1e39)),
        ("bool", 2),
        ("string", 5),
    ],
)
def test_a_conversion_that_changes_a_value_is_refused(declared, given):
    with pytest.raises(InputError, match="Input 'x'"):
        received(declared, given)


@pytest.mark.parametrize(
    ("declared", "shape", "words"),
    [
        ("float[b, 3, 8, 8]", (3, 8, 8), r"batch axis seems to be missing: try array\[None\]\."),
        ("float[b, seq]", (5,), "batch axis seems to be missing"),
        ("float[b, 3, h, w]", (1, 8, 6, 3), r"it is NHWC, and the model's NCHW: try array\.transpose\(0, 3, 1, 2\)"),
        ("float[b, 8, 6, 3]", (1, 3, 8, 6), r"it is NCHW, and the model's NHWC: try array\.transpose\(0, 2, 3, 1\)"),
        ("float[1, 3, 8, 6]", (8, 6, 3), r"batch axis to be missing: try array\[None\]\.transpose\(0, 3, 1, 2\)"),
        ("float[3, 8]", (1, 3, 8), "a batch axis too many"),
        ("float[b, 1, 8, 8]", (2, 8, 8), r"expand_dims\(array, 1\)"),
        ("float[b, 3]", (2, 4), r"axis 1 must have size 3\.$"),
    ],
)
def test_a_likely_slip_gets_a_hint(declared, shape, words):
    with pytest.raises(InputError, match=words):
        received(declared, np.zeros(shape, np.float32))


class Tensor:
    """Refuses what torch's does."""

    def __init__(self, array, dtype="float32"):
        self.array, self.dtype = array, f"torch.{dtype}"

    def __array__(self, *arguments, **options):
        raise RuntimeError("Can't call numpy() on Tensor that requires grad")

    def float(self):
        return Tensor(self.array)

    def numpy(self, *, force=False):
        return self.array if force and self.dtype != "torch.bfloat16" else self.__array__()


def test_torch_tensors(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(Tensor=Tensor))
    assert SUBTRACT.run([Tensor(A), Tensor(B)])["y"].tolist() == DIFFERENCE
    assert received("float[2, 2]", [Tensor(B), Tensor(B)]).tolist() == [[10, 20]] * 2
    assert received("bfloat16[2]", Tensor(B, "bfloat16")).dtype == ml_dtypes.bfloat16


def test_inputs_are_noted_once_though_they_pass_the_gate_twice():
    with warnings.catch_warnings(record=True, action="always") as noted:
        explorer.load(SUBTRACT).debug([A.astype(float), B]).resume()
    assert len(noted) == 1


def test_infer_fold_and_cost_take_the_forms_that_run_takes(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(Tensor=Tensor))
    write(tmp_path, {"all.npz": saved(np.savez, a=A, b=B), "a.npy": saved(np.save, A)})
    for inputs in (
        [Tensor(A), Tensor(B)],
        {"a": Tensor(A)},
        {"a": numpy_helper.from_array(A)},
        {"a": str(tmp_path / "a.npy")},
        str(tmp_path / "all.npz"),
        ["float32[2, 2]", B],
        {"y": A},
    ):
        assert str(SUBTRACT.infer(inputs)["y"]) == str(SUBTRACT.fold(inputs).infer()["y"]) == "float32[2, 2]"
        assert SUBTRACT.cost(inputs).activation_bytes == 16


def test_the_only_input_is_stated_without_its_name():
    model = graph("x = Placeholder() dtype=DT_FLOAT \n y = Neg(x) T=DT_FLOAT")
    for inputs in ("float32[2]", B, [10, 20], {"x": "float32[2]"}):
        assert str(model.infer(inputs)["y:0"]) == "float32[2]"
    for mistake in ({"x": "float32[2"}, {"y:0": "y.npy"}):
        with pytest.raises(InputError, match="Cannot read the fact"):
            model.infer(mistake)


def test_infer_converts_and_hints_as_run_does():
    with pytest.warns(UserWarning, match="from float64 to float32"):
        facts = SUBTRACT.infer({"a": A.astype(float)})
    assert str(facts["y"]) == "float32[2, 2]" and not facts.conflicts
    with pytest.warns(UserWarning, match="batch axis seems to be missing"):
        assert str(SUBTRACT.infer({"a": B})["a"]) == "float32[2]"
    assert SUBTRACT.infer({"a": A.astype(np.int32)}).conflicts


def test_what_numpy_would_change_arrives_whole_or_is_refused():
    assert received("uint64[n]", [2**63 + 1, 1]).tolist() == [2**63 + 1, 1]
    assert received("string[n]", ["a\0", b"b\0"]).tolist() == ["a\0", "b\0"]
    assert received("string[n]", np.array([b"a"], object)).tolist() == ["a"]
    assert received("float[2]", numpy_helper.from_array(B)).tolist() == [10, 20]
    with pytest.raises(InputError, match="such as 'a'; give only strings, or only numbers"):
        received("string[n]", ["a", 1])
    with pytest.raises(InputError, match="masked elements"):
        received("float[2]", np.ma.array(B, mask=[0, 1]))


@pytest.mark.parametrize("form", ["protobuf", "textproto", "json"])
def test_a_tensor_proto_in_each_form_that_onnx_saves(form, tmp_path):
    onnx.save_tensor(numpy_helper.from_array(A, "x"), tmp_path / "x", format=form)
    assert received("float[n, 2]", tmp_path / "x").tolist() == A.tolist()
    write(tmp_path, {"x": (tmp_path / "x").read_bytes()[:-4]})
    with pytest.raises(InputError, match="truncated file"):
        received("float[n, 2]", tmp_path / "x")
