"""What the reader makes of a file: names, types, state, unknown ops, unusual storage, and damage."""

import contextlib
import gzip

import numpy as np
import pytest

import explorer
from explorer.cli import main
from explorer.errors import InputError, ModelError
from tests.formats.tflite.writing import Operator, Table, Tensor, fed, model_bytes, one_operator, stored
from tests.support.corpus import case

X = np.float32([1, 2, 3])


def adding(weight, **options):
    return one_operator(Operator("ADD", [fed(X), weight], [Tensor(np.float32)]), **options)[0]


def result(content, *inputs):
    model = explorer.load(content)
    return model.run(dict(zip(model.inputs, inputs, strict=True)))[model.outputs[0]]


def test_a_signature_names_the_inputs_and_the_outputs_and_must_be_chosen_among_several():
    path = case("two_signatures").path
    with pytest.raises(InputError, match="Give one of 'decode', 'encode' as `signature`"):
        explorer.load(path)
    model = explorer.load(path, signature="encode")
    assert (list(model.inputs), list(model.outputs)) == tuple(map(list, case("two_signatures").runs[0]))
    assert model.network.value("encode_x:0").name == "x"


@pytest.mark.parametrize("command", ["facts", "run", "compare", "diff"])
def test_a_command_takes_a_signature(command, capsys):
    arguments = [command, *[str(case("two_signatures").path)] * (1 + (command in ("compare", "diff")))]
    assert main(arguments) == 2 and "Give one of" in capsys.readouterr().err
    assert main([*arguments, "--signature", "decode"]) == 0


@pytest.mark.parametrize(
    ("name", "fact"),
    [("mobilenet_float", "float32[x_dim0, 10]"), ("lstm_fused", "float32[1, 6, 3]")],
)
def test_facts_follow_the_open_sizes_of_the_inputs(name, fact):
    assert str(explorer.load(case(name).path).infer()["y"]) == fact


def test_values_carry_the_quantisation_that_the_file_states():
    weights = stored([[1, 2, 3], [4, 5, 6]], np.int8, scale=[0.5, 0.25], name="w")
    content, _ = one_operator(Operator("DEQUANTIZE", [weights], [Tensor(np.float32)]))
    quantisation = explorer.load(content).network.value("w").quantisation
    assert quantisation == explorer.Quantisation(np.float32([0.5, 0.25]), axis=0, dtype=np.dtype("int8"))


@pytest.mark.parametrize("name", ["resource_variables", "lstm_fused"])
def test_state_lasts_through_a_session_and_each_plain_run_starts_anew(name):
    model, ((inputs, first), (later, second), _) = explorer.load(case(name).path), case(name).runs
    session = model.session()
    session.run(inputs, outputs=list(first))
    for output in first:
        np.testing.assert_allclose(session.run(later)[output], second[output], 1e-4, 1e-5)
        np.testing.assert_allclose(model.run(inputs, [output])[output], first[output], 1e-4, 1e-5)


def test_weights_may_follow_the_flatbuffer():
    content = adding(stored([10, 20, 30], np.float32), outside_at=4096)
    assert result(content, X).tolist() == result(gzip.compress(content), X).tolist() == [11, 22, 33]
    with pytest.raises(ModelError, match="has 4,104 bytes, but refers to data that ends at 4,108"):
        explorer.load(content[:-4])


def test_a_pruned_tensor_is_unfolded():
    def vector(name, values):
        return {f"{name}Type": 1, name: Table("Int32Vector", Values=np.int32(values))}

    columns = Table(
        "DimensionMetadata", Format=1, **vector("ArraySegments", [0, 1, 2]), **vector("ArrayIndices", [1, 0])
    )
    levels = [Table("DimensionMetadata", DenseSize=2), columns, Table("DimensionMetadata", DenseSize=2)]
    sparsity = Table(
        "SparsityParameters", TraversalOrder=np.int32([0, 1, 2]), BlockMap=np.int32([1]), DimMetadata=levels
    )
    weight = stored([1, 2, 3, 4], np.float32, fields={"Shape": np.int32([2, 4]), "Sparsity": sparsity})
    assert result(one_operator(Operator("DENSIFY", [weight], [Tensor(np.float32)]))[0]).tolist() == [
        [0, 0, 1, 2],
        [3, 4, 0, 0],
    ]


@pytest.mark.parametrize(("op_type", "options"), [("FlexErf", b"\x03Erf\0"), ("MyScale", {"factor": 2.5})])
def test_an_unknown_op_is_drawn_and_solved_around_and_can_be_supplied(op_type, options):
    x, inner, y = fed(X, name="x"), Tensor(np.float32, (3,), name="inner"), Tensor(np.float32, name="y")
    model = explorer.load(
        model_bytes(([x], [y], [Operator(op_type, [x], [inner], options), Operator("NEG", [inner], [y])]))
    )
    assert model.infer()["y"].shape == (3,) and op_type in model.draw().svg
    with pytest.raises(explorer.ExplorerError, match=f"register_op\\('tflite', '{op_type}'"):
        model.run({"x": X})
    explorer.register_op("tflite", op_type, lambda x, factor=1: x * np.float32(factor))
    assert model.run({"x": X})["y"].tolist() == (-X * (2.5 if op_type == "MyScale" else 1)).tolist()


def test_an_op_without_a_kernel_for_codes_does_not_run_its_float_kernel_on_them():
    content, inputs = one_operator(Operator("SIN", [fed(np.int8([1]), scale=0.1)], [Tensor(np.int8, scale=0.1)]))
    assert not explorer.load(content).infer().conflicts
    with pytest.raises(explorer.ExplorerError, match="SIN on int8 codes is not implemented"):
        result(content, *inputs)


def looping(body):
    x, y = fed(X), Tensor(np.float32)
    return (
        [x],
        [y],
        [Operator("WHILE", [x], [y], Table("WhileOptions", CondSubgraphIndex=body, BodySubgraphIndex=body))],
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (adding(stored(X))[:100], "damaged or truncated TFLite file"),
        (b"\xff\xff\xff\x7fTFL3", "damaged or truncated TFLite file"),
        (adding(stored(X, fields={"Shape": np.int32([4])})), "has 12 of its 16 bytes"),
        (adding(stored(X, fields={"Buffer": 9})), "refers to buffer 9, but has only 2"),
        (adding(stored([1, 2, 3], np.int8, scale=[1, 2])), "has 2 scales for axis 0"),
        (adding(stored([1, 2, 3], np.int8, scale=np.nan)), "a scale or a zero point that no quantiser gives"),
        (model_bytes(looping(4)), "refers to subgraph 4, but has only 1"),
        (model_bytes(looping(0)), "'subgraph 0' calls itself"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_damage_is_named(content, message):
    with pytest.raises(ModelError, match=message):
        explorer.load(content)


def mutated(content, rng):
    """A few bytes or words get other values, or the end is cut off. Most of a small file is structure."""
    data = bytearray(content)
    if not rng.integers(10):
        return content[: rng.integers(8, len(data))]
    for at in rng.integers(8, len(data) - 4, rng.integers(1, 4)):
        if rng.integers(2):
            data[at] = rng.choice([0, 1, 2, 3, 127, 255, rng.integers(256)])
        else:
            data[at & ~3 : (at & ~3) + 4] = np.int32(rng.choice([0, 1, 2, 5, -1, -2, 2**31 - 1])).tobytes()
    return bytes(data)


@pytest.mark.parametrize(
    "name", ["detector_head", "lstm_fused", "resource_variables", "unet_uint8_ends", "while_if_collatz"]
)
def test_a_mutated_file_gives_results_or_an_explorer_error(name):
    rng, content, inputs = np.random.default_rng(0), case(name).path.read_bytes(), case(name).inputs
    for _ in range(25):
        with contextlib.suppress(explorer.ExplorerError):
            model = explorer.load(mutated(content, rng))
            model.infer()
            model.run(inputs, max_steps=2000)


@pytest.mark.parametrize("name", ["lstm_fused", "resource_variables"])
def test_a_model_with_state_does_not_differ_from_itself(name):
    assert "No difference" in str(explorer.diff(case(name).path, case(name).path))


@pytest.mark.parametrize(("at", "words"), [(0, "The input 't0'"), (1, "Its weight 't2'"), (2, "Its output 't1'")])
def test_another_scale_is_a_difference(at, words):
    def quantised(scales):
        inputs = [fed(np.int8([1, 2]), scale=scales[0]), stored([3, 4], np.int8, scale=scales[1])]
        return one_operator(Operator("ADD", inputs, [Tensor(np.int8, scale=scales[2])]))[0]

    found = str(explorer.diff(quantised([0.5] * 3), quantised(np.where(np.arange(3) == at, 0.25, 0.5))))
    assert f"{words} has int8 codes, scale 0.5" in found and "scale 0.25" in found


def test_a_hash_table_is_filled_once_and_then_read():
    keys, found, size = Tensor("string", (3,)), Tensor(np.int64), Tensor(np.int64)
    handle, options = Tensor("resource"), Table("HashtableOptions", TableId=7, KeyDtype=5, ValueDtype=4)
    wanted, values = Tensor("string", (1, 2)), Tensor(np.int64, (3,))
    operators = [
        Operator("HASHTABLE", [], [handle], options),
        Operator("HASHTABLE_IMPORT", [handle, keys, values], []),
        Operator("HASHTABLE_FIND", [handle, wanted, stored([-1], np.int64)], [found]),
        Operator("HASHTABLE_SIZE", [handle], [size]),
    ]
    session = explorer.load(model_bytes(([keys, values, wanted], [found, size], operators))).session()
    for entries in (["a", "b", "a"], ["z", "y", "x"]):
        assert [each.tolist() for each in session.run([entries, [1, 2, 3], [["a", "z"]]]).values()] == [[[1, -1]], [2]]
