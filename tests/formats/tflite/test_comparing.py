"""A SavedModel or a float file against its conversions."""

import pytest

import explorer
from tests.support.corpus import case

FLOAT, INT8 = case("mobilenet_float"), case("mobilenet_int8")
SOURCES = pytest.mark.parametrize("source", [FLOAT.path, FLOAT.folder / "source"], ids=["float file", "SavedModel"])


def test_a_saved_model_agrees_with_its_float_conversion_in_every_layer():
    converted = explorer.load(FLOAT.path)
    comparison = explorer.compare(explorer.load(FLOAT.folder / "source"), converted, FLOAT.inputs)
    assert comparison.first is None and len(comparison.values) >= len(converted.nodes)


@SOURCES
@pytest.mark.parametrize("form", ["int8", "dynamic_range"])
def test_every_layer_is_paired_with_its_quantised_form_and_so_are_its_weights(source, form):
    comparison = explorer.compare(explorer.load(source), explorer.load(case(f"mobilenet_{form}").path), FLOAT.inputs)
    assert len(comparison.values) >= 16
    assert min(value.sqnr for value in comparison.values.values()) > 20  # two different layers would be near 0 dB
    assert sum(value.weight_error is not None for value in comparison.values.values()) >= 9


def test_a_name_that_the_converter_renumbered_is_not_paired_with_a_bias():
    comparison = explorer.compare(
        explorer.load(FLOAT.path), explorer.load(case("mobilenet_float16").path), FLOAT.inputs
    )
    assert len(comparison.values) == 16 and min(value.sqnr for value in comparison.values.values()) > 50


@pytest.mark.parametrize(
    ("source", "softmax", "listed"),
    [(FLOAT.path, "y", "StatefulPartitionedCall:0"), (FLOAT.folder / "source", *["model/dense/Softmax"] * 2)],
)
def test_a_study_finds_the_softmax_whose_rounding_wipes_out_small_probabilities(source, softmax, listed):
    study = explorer.sensitivity(explorer.load(source), explorer.load(INT8.path), [FLOAT.inputs, FLOAT.inputs])
    assert study.ranking[0] == softmax and study.exclude(count=1) == [listed]
    assert "simulation_disagrees" not in [note.kind for note in study.notes]
