"""Comparisons, forecasts and costs in the widget."""

import re

import numpy as np
import pytest

import explorer
from tests.support import loops
from tests.support.corpus import case
from tests.support.models import from_text, proto_from_text
from tests.views.markup_model import MARKUP, assert_only_text, marked_up_model
from tests.widgets.driving import click, explore, key, plain, send, words

INPUTS = {"x": np.array([1, 3], np.float32), "n": np.array(20)}
CHANGED = loops.DOUBLING.replace("Neg(d)", "Abs(d)")


def current_rows(view):
    return [plain(row) for row in re.findall(r'<tr aria-current="true">(.*?)</tr>', view._drawer.html)]


def label_of(view, name):
    colours = view._graph._colours
    colour = colours["palette"][colours["tints"][key(view, name)]["place"]]
    return re.search(rf'{colour}"></i>([^<]*)', colours["legend"])[1]


def test_a_comparison_opens_on_its_first_divergence():
    comparison = explorer.compare(from_text(loops.DOUBLING), from_text(CHANGED), INPUTS)
    view = explore(comparison)
    assert view.analysis is comparison and loops.where(view.debugger) == ("negate", 0)
    assert "first" in label_of(view, "negate") and "agree" in label_of(view, "double")
    assert [row[:4] for row in current_rows(view)] == ["seen"] and 'alt="Both sides of seen' in view._drawer.html
    view.selected = None
    assert not current_rows(view) and 'alt="Error against depth' in view._drawer.html
    with pytest.raises(explorer.ExplorerError, match="has its inputs already"):
        explorer.explore(comparison, INPUTS)


def test_a_comparison_of_a_session_is_shown_in_that_call():
    counter = from_text(
        """g (float x) => (y) <float zero = {0}> {
            before = tract.Load<id = "acc">(zero)  after = Add(before, x)  y = tract.Store<id = "acc">(after, after)
        }""",
        tract=1,
    )
    (session := counter.session()).run({"x": 2})
    view = explore(explorer.compare(session, {"y": np.float32(4)}, {"x": 2}))
    assert view.analysis.agrees and view.debugger.value("y") == 4
    view = explore(session, {"x": 2})
    send(view, view._drawer, "tab", key="Analyse")
    send(view, view._drawer, "cost")
    assert "from fresh state, not of call 1" in words(view._drawer)


def test_each_analysis_starts_from_the_tab_and_ends_with_its_inputs(tmp_path):
    (tmp_path / "other.onnx").write_bytes(proto_from_text(CHANGED).SerializeToString())
    view = explore(from_text(loops.DOUBLING), INPUTS)
    send(view, view._drawer, "tab", key="Analyse")
    send(view, view._drawer, "compare", fields={"other": str(tmp_path / "other.onnx")})
    assert view.analysis.first.node == view.selected == "negate"
    send(view, view._drawer, "compare", fields={"other": "absent.onnx"})
    assert "absent.onnx" in view._drawer.reply and not words(view._banner)
    assert view.analysis is None and "They diverge" not in words(view._drawer) and "tints" not in view._graph._colours

    click(view, view._drawer, "Forecast float16")
    assert label_of(view, "double") == "overflows"
    click(view, view._drawer, "double")
    assert loops.where(view.debugger) == ("double", 14)  # 3 * 2**15 is the first beyond 65,504

    click(view, view._drawer, "Cost")
    assert current_rows(view)[0].startswith("doubleAdd") and len(view._graph._options["colourings"]) == 5
    send(view, view._drawer, "apply", fields={"seed": "1"})
    assert view.analysis is None and "tints" not in view._graph._colours


def test_a_data_set_opens_its_worst_sample_at_the_worst_culprit(tmp_path):
    text = "g (float[2] x) => (y) <float k = {%s}, float top = {%s}> { [nudge] a = Mul(x, k) [limit] y = Min(a, top) }"
    (tmp_path / "other.onnx").write_bytes(proto_from_text(text % (1.01, 5)).SerializeToString())
    for name, number in (("a", 1), ("b", 50), ("c", 2)):
        np.save(tmp_path / f"{name}.npy", np.float32([number, 1]))
    view = explore(from_text(text % (1, 99)))
    send(view, view._drawer, "tab", key="Analyse")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        send(view, view._drawer, "compare", fields={"other": "other.onnx", "samples": "."})
    assert view.debugger.inputs["x"].tolist() == [50, 1] and view.selected == "limit"
    assert (label_of(view, "nudge"), label_of(view, "limit")) == ("first divergence", "does the most harm")
    assert "The worst is sample 1 ('b.npy')" in words(view._drawer)


def test_with_nothing_typed_it_compares_with_onnxruntime():
    view = explore(case("cond_dynamo").path)
    send(view, view._drawer, "tab", key="Analyse")
    send(view, view._drawer, "compare", fields={"other": ""})
    assert view.analysis.agrees and "onnxruntime" in repr(view.analysis)


def test_names_in_findings_stay_text():
    model = explorer.load(marked_up_model())
    view = explore(model.cost())
    assert MARKUP[:10] in words(view._drawer)
    assert_only_text(view._drawer.html)


def test_a_comparison_names_the_other_file_and_gives_its_causes_and_notes(tmp_path):
    text = "g (float[2] x) => (y, z) <float[2] w = {1, %s}> { [add] y = Add(x, w)  z = Neg(y) }"
    other = tmp_path / "other.onnx"
    other.write_bytes(
        proto_from_text((text % 5).replace("float[2] x", "float[2] u").replace("(x,", "(u,")).SerializeToString()
    )
    view = explore(from_text(text % 2), {"x": [1, 1]})
    view.debugger.set("x", [0, 0])
    send(view, view._drawer, "tab", key="Analyse")
    send(view, view._drawer, "compare", fields={"other": str(other)})
    shown, record = words(view._drawer), view.analysis.to_dict()
    assert (
        f"Compared with {other}. They diverge at Add 'add'" in shown and "The weight 'w' differs: absolute 3" in shown
    )
    assert record["causes"] and record["notes"] and all(each in shown for each in record["causes"] + record["notes"])
    assert "without your edits" in shown


def test_a_forecast_saves_its_converted_model(tmp_path):
    view = explore(from_text(loops.DOUBLING), INPUTS)
    click(view, view._drawer, "Analyse")
    send(view, view._drawer, "forecast", key="float16")
    assert "Save converted model" in words(view._drawer) and "was run on onnxruntime" in words(view._drawer)
    send(view, view._drawer, "convert", fields={"path": str(tmp_path / "half.onnx")})
    converted = explorer.load(tmp_path / "half.onnx")
    assert len(converted.nodes) == len(view.analysis.convert().nodes) > len(view.analysis.model.nodes)
    send(view, view._drawer, "cost")
    assert "Save converted model" not in words(view._drawer)
