import pytest

from explorer.views.picture.search import Index
from tests.support.models import from_text

LAYERS = " ".join(
    f"""["/layer.{n}/scale/Constant"] "/layer.{n}/scale/Constant_output_0" = Constant<value_float = 2.0>()
    ["/layer.{n}/scale/Mul_3"] "/layer.{n}/Mul_output_0" = Mul(v{n}, "/layer.{n}/scale/Constant_output_0")
    ["/layer.{n}/Softmax"] v{n + 1} = Softmax("/layer.{n}/Mul_output_0")"""
    for n in range(14)
)
MODEL = from_text(f"g (float[batch, 384] v0) => (v14) {{ {LAYERS} }}")
INDEX = Index(MODEL.network, MODEL.infer())


def names(query):
    return [item.name for item in INDEX.find(query)]


@pytest.mark.parametrize("layer", [0, 1, 3, 13])
def test_a_number_finds_its_own_layer_first(layer):
    for query in (f"layer {layer} softmax", f"softmax layer.{layer}"):
        assert names(query)[0] == f"/layer.{layer}/Softmax"
    assert names(f"layer {layer} op:mul")[0] == f"/layer.{layer}/scale/Mul_3"


def test_a_number_matches_a_whole_size_and_never_part_of_a_dtype():
    assert names("32") == names("38") == []
    assert len(names("384 softmax")) == len(names("float32 softmax")) == 14


def test_a_prefix_may_be_followed_by_a_space():
    assert names("op: Softmax") == names("op:Softmax") == [f"/layer.{n}/Softmax" for n in range(14)]


def test_constants_come_after_nodes_unless_they_are_named_exactly():
    assert names("layer.2 scale") == ["/layer.2/scale/Mul_3", "/layer.2/scale/Constant"]
    assert names("/layer.2/scale/Constant") == ["/layer.2/scale/Constant"]
