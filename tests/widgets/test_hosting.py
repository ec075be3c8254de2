"""What hosts other than JupyterLab need from the widgets' Python side."""

import anywidget
import ipywidgets
import numpy as np
import pytest

import explorer
from tests.widgets.driving import explore, press

MODEL = explorer.examples.load("oscillator")


def stepped():
    view = explore(MODEL)
    press(view, "Step")
    return view


MAKERS = {
    "explore": stepped,
    "replay": lambda: explorer.replay(MODEL),
    "graph": lambda **options: explorer.GraphView(MODEL, **options),
    "timeline": lambda **options: explorer.Timeline(MODEL.debug({"start": [[0.5, 0.0]]}), **options),
    "tensor": lambda **options: explorer.TensorView(np.eye(3), **options),
}


def parts(widget):
    return [widget, *(part for child in getattr(widget, "children", ()) for part in parts(child))]


def leaves(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, list) else [value]


@pytest.mark.parametrize("name", MAKERS)
def test_every_part_is_an_anywidget_that_sends_only_plain_values(name):
    widget = MAKERS[name]()
    for part in parts(widget):
        assert isinstance(part, anywidget.AnyWidget)
        assert {type(leaf) for leaf in leaves(part.get_state())} <= {str, int, float, bool, bytes, type(None)}
    widget.close()


@pytest.mark.parametrize("name", ["graph", "timeline", "tensor"])
@pytest.mark.parametrize("make_layout", [dict, ipywidgets.Layout])
def test_a_lone_part_takes_a_layout_and_goes_in_an_ipywidgets_box(name, make_layout):
    widget = MAKERS[name](layout=make_layout(width="400px"))
    assert ipywidgets.HBox([widget]).children[0].layout.width == "400px"
    widget.close()


@pytest.mark.parametrize(
    "data", [None, np.zeros((0, 3)), np.array(["$a^", "<b>"]), np.float32([np.nan, np.inf]), [], {1: 2.0}, 1j], ids=repr
)
def test_any_value_has_a_still_picture(data, monkeypatch):
    outputs = []
    monkeypatch.setattr("explorer.widgets.box.publish_display_data", lambda bundle, *_: outputs.append(bundle))
    explorer.TensorView(data)._ipython_display_()
    live, still = outputs
    assert "application/vnd.jupyter.widget-view+json" in live
    assert "Run the cell" in still["text/html"] and ("<img" in still["text/html"]) == (data is not None)
