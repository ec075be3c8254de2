"""A sensitivity study in the Analyse tab."""

import onnx

import explorer
from tests.support.quantised import INPUTS, float_model, quantised_model, write_study_files
from tests.widgets.driving import click, explore, replies, send, words
from tests.widgets.test_analysis_tab import label_of


def test_a_study_colours_the_graph_and_lists_nodes_to_exclude(tmp_path):
    write_study_files(tmp_path, "4_bits")
    view = explore(tmp_path / "float.onnx", INPUTS)
    click(view, view._drawer, "Analyse")
    send(view, view._drawer, "sensitivity", fields={"other": "", "samples": ""})
    assert "needs the quantised model" in replies(view)
    fields = {"other": str(tmp_path / "quantised.onnx"), "samples": str(tmp_path / "samples")}
    send(view, view._drawer, "sensitivity", fields=fields)
    worst = view.analysis.ranking[0].name
    assert view.analysis.samples == 2 and label_of(view, worst).startswith("error &gt;")
    send(view, view._drawer, "exclude", fields={"count": "1"})
    assert f"nodes_to_exclude=['{worst}']" in words(view._drawer)
    assert 'alt="The most harmful nodes"' in view._drawer.html


def test_unnamed_nodes_get_their_names_in_a_saved_copy(tmp_path):
    model, quantised = float_model(), quantised_model("4_bits")
    for node in model.graph.node:
        node.name = ""
    view = explore(explorer.sensitivity(model, quantised, INPUTS))
    send(view, view._drawer, "exclude", fields={"count": "1"})
    assert "Save a copy with these names" in words(view._drawer)
    send(view, view._drawer, "name_nodes", fields={"copy": str(tmp_path / "named.onnx")})
    (name,) = view.analysis.exclusion
    assert name in [node.name for node in onnx.load(tmp_path / "named.onnx").graph.node]
    assert "would ignore this list" not in words(view._drawer)


def test_the_widget_opens_on_a_study():
    study = explorer.sensitivity(float_model(), quantised_model("4_bits"), INPUTS)
    view = explore(study)
    assert view.analysis is study and "had one sample" in words(view._drawer)
