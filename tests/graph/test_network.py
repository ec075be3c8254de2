"""A network cannot be changed, and what a reader says about its nodes and values survives extracts and folds."""

import dataclasses

import pytest

from explorer.formats.onnx import reader
from explorer.graph import Quantisation, SourceLocation
from tests.support.models import from_text

TEXT = """
    g (int8[2] x) => (int8[2] y) <bool p = {1}> {
        a = Neg(x)
        b = If(p) <then_branch = t () => (int8[2] up) { up = Abs(a) },
                   else_branch = e () => (int8[2] down) { down = Identity(a) }>
        y = local.twice(b)
    }
    <domain: "local", opset_import: ["" : 21]>
    twice (v) => (r) { a = Sign(v) \n r = Add(a, v) }
"""
LINES = {"Neg": 1, "If": 2, "Abs": 3, "Identity": 4, "twice": 5, "Sign": 6, "Add": 7}


def location_of(op_type):
    return SourceLocation("net.py", LINES[op_type], "encoder")


def quantisation_of(op_type):
    return Quantisation((0.5, 0.25), (LINES[op_type], 0), axis=0)


@pytest.fixture
def model(monkeypatch):
    """As read by a reader that fills in locations and quantisation."""
    build = reader.build

    def annotating(draft, **details):
        for graph in draft.walk():
            for node in graph.nodes:
                node.location = location_of(node.op_type)
                graph.quantisation[node.outputs[0]] = quantisation_of(node.op_type)
        return build(draft, **details)

    with monkeypatch.context() as patch:
        patch.setattr(reader, "build", annotating)
        return from_text(TEXT, local=1)


def assert_annotated(network, op_types):
    nodes = [node for node in network.nodes if node.op_type in op_types]
    assert sorted(node.op_type for node in nodes) == sorted(op_types)
    for node in nodes:
        assert node.location == location_of(node.op_type)
        assert network.values[node.outputs[0]].quantisation == quantisation_of(node.op_type)


def test_a_network_cannot_be_patched(model):
    for field in (*(each.name for each in dataclasses.fields(model.network)), "nodes", "anything_new"):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(model.network, field, None)


def test_a_file_that_says_nothing_has_no_locations_or_quantisation():
    network = from_text(TEXT, local=1).network
    assert (
        {node.location for node in network.nodes} == {value.quantisation for value in network.values.values()} == {None}
    )


def test_the_builder_keeps_them(model):
    assert_annotated(model.network, list(LINES))
    location = model.network.producer("a").location
    assert (location.file, location.line, location.module, str(location)) == ("net.py", 1, "encoder", "net.py:1")


def test_an_extract_keeps_them(model):
    part = model.extract("y", start="b").network
    assert_annotated(part, ["twice", "Sign", "Add"])
    assert part.value("b").quantisation == quantisation_of("If")
    assert_annotated(model.extract("up").network, ["Neg", "Abs"])


def test_a_fold_keeps_them_in_inlined_branches_and_in_functions(model):
    folded = model.fold().network
    assert "If" not in [node.op_type for node in folded.nodes]
    assert_annotated(folded, ["Neg", "Abs", "twice", "Sign", "Add"])
    assert folded.producer("b").location == location_of("If")
