import pytest

import explorer
from tests.formats.tensorflow.writing import graph


@pytest.mark.parametrize(
    ("readers", "ranks"),
    [
        ("y = Neg(x)", [2]),
        ("axis = Const() 3 \n y = Sum(x, axis)", [4]),
        ("n = Neg(x) \n w = Const() [1.0,2.0,3.0] \n y = BiasAdd(n, w)", [2]),
        ("z = Placeholder() f \n axis = Const() 2 \n y = ConcatV2(x, z, axis)", [3, 3]),
    ],
)
def test_an_input_of_unknown_rank_gets_one_that_its_readers_accept(readers, ranks):
    model = graph(f"x = Placeholder() f \n {readers}")
    inputs = model.sample_inputs()
    assert [x.ndim for x in inputs.values()] == ranks
    assert model.run(inputs)["y:0"].size


def test_no_rank_is_guessed_for_an_unknown_op():
    with pytest.raises(explorer.ExplorerError, match="too little is known"):
        graph("x = Placeholder() f \n y = Mystery(x)").sample_inputs()


@pytest.mark.parametrize("op_type", ["DecodeJpeg", "DecodePng", "DecodeGif", "DecodeBmp", "DecodeImage"])
def test_a_string_that_is_decoded_gets_an_image_file(op_type):
    model = graph(f"x = Placeholder() f[] dtype=DT_STRING \n y = {op_type}(x)")
    assert model.run(model.sample_inputs())["y:0"].shape[-3:] == (64, 64, 3)
