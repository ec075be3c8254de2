"""Plots are laid out by the roles of axes, and a chosen view is kept from node to node."""

import numpy as np
import pytest

import explorer
from explorer.report import document
from tests.support.corpus import case
from tests.support.models import from_text
from tests.widgets.driving import explore, send

NHWC = ("batch", "height", "width", "channel")


def shown(tensor_view):
    return tensor_view._view["kind"], tensor_view._view["shown"]


@pytest.mark.parametrize(
    ("shape", "roles", "expected"),
    [
        ((1, 24, 32, 3), NHWC, ("image", [3, 1, 2])),
        ((1, 12, 16, 16), NHWC, ("channels", [3, 1, 2])),
        ((1, 3, 20, 20), NHWC, ("channels", [3, 1, 2])),
        ((3, 20, 30, 1), NHWC, ("heatmap", [1, 2])),
        ((2, 30, 20, 8), ("batch", "width", "height", "channel"), ("channels", [3, 2, 1])),
        ((2, 3, 20, 20), ("batch", "head", "time", "time"), ("channels", [1, 2, 3])),
        ((2, 9, 4, 8), ("batch", "time", "head", None), ("channels", [2, 1, 3])),
        ((9, 2, 5, 5), ("time", None, "batch", None), ("heatmap", [0, 3])),
        ((3, 20, 20), ("batch", "time", None), ("heatmap", [1, 2])),
        ((3, 8, 50), ("batch", "channel", None), ("heatmap", [1, 2])),
    ],
)
def test_roles_decide_the_default_plot(shape, roles, expected):
    view = explorer.TensorView(np.zeros(shape, np.float32), axis_roles=roles)
    assert shown(view) == expected
    for kind in view._view["kinds"]:
        send(None, view, "kind", key=kind)
        assert view._view["kind"] == kind and view.plot().axes


def test_an_axis_can_be_chosen_by_its_role_and_keeps_a_name_of_its_own():
    options = {"axis_names": ["n", "x_dim1", "w // 2", ""], "axis_roles": NHWC}
    figure = explorer.plot(np.zeros((2, 5, 6, 7)), axes=("height", "width"), at={"channel": 4}, **options)
    assert figure.axes[0].get_ylabel() == "height"
    assert figure.axes[0].get_xlabel() == "width   (n at 0, channel at 4)"


@pytest.mark.parametrize("roles", ["NC", ["batch"], ["batch", "colour"], 2, [[], None]])
def test_wrong_roles_are_refused(roles):
    for make in (explorer.plot, explorer.TensorView):
        with pytest.raises(explorer.ExplorerError, match="axis_roles"):
            make(np.eye(3), axis_roles=roles)


def test_a_picture_that_is_not_square_shows_its_channels_in_the_inspector_and_the_report():
    model = explorer.load(case("keras_mobilenet_frozen").path)
    picture = np.random.default_rng(0).random((1, 240, 320, 3), np.float32)
    view = explore(model, [picture])
    made = next(node for node in model.nodes if node.op_type == "Conv2D").outputs[0]
    view.select(made)
    view._worker.wait()
    assert shown(view._inspector.tensor) == ("channels", [3, 1, 2])
    (figure,) = document._figures_of({made: view.debugger.value(made)}, view.facts)
    assert figure.axes[0].get_xlabel().startswith("each tile: ↓ height, → width")


def test_a_comparison_shows_the_plane_of_height_and_width():
    text = """g (float[1, 6, 10, 14] x) => (y) {
        pooled = MaxPool<kernel_shape = [2, 2]>(x)
        y = Transpose<perm = [0, 2, 3, 1]>(pooled)
    }"""
    model, other = from_text(text), from_text(text.replace("MaxPool", "AveragePool"))
    figure = explorer.compare(model, other, model.sample_inputs()).plot("y")
    assert figure.axes[0].images[0].get_array().shape == (9, 13)


def test_a_chosen_view_follows_the_roles_from_node_to_node():
    model = from_text(
        """g (float[1, 6, 10, 14] x) => (last, size, broken) <float zero = {0}> {
            pooled = MaxPool<kernel_shape = [2, 2]>(x)
            size = Size(pooled)
            last = Transpose<perm = [0, 2, 3, 1]>(pooled)
            broken = Log(x)
        }"""
    )
    x = np.ones((1, 6, 10, 14), np.float32)
    x[0, 2, 3, 3] = -1
    view = explore(model, {"x": x})
    tensor = view._inspector.tensor

    def select(name):
        view.select(name)
        view._worker.wait()

    select("pooled")
    send(view, tensor, "tile", index=4)
    select("size")
    assert tensor._view["kind"] == "table"
    select("last")
    assert shown(tensor) == ("heatmap", [1, 2]) and tensor._view["index"][3] == 4
    select("broken")
    assert shown(tensor) == ("heatmap", [2, 3]) and tensor._view["index"][1] == 2  # at its NaN


def test_without_roles_axes_are_kept_only_for_the_same_shape_and_afresh_forgets_them():
    view = explorer.TensorView(np.zeros((4, 5, 6)))
    send(None, view, "axis", key=0, axis=0)
    view.show(np.ones((7, 8, 9)), keep_view=True)
    assert shown(view) == ("heatmap", [1, 2])
    view.show(np.ones((4, 5, 6)), keep_view=True)
    assert shown(view) == ("heatmap", [0, 2])
    view.show(np.ones((4, 5, 6)))
    view.show(np.ones((4, 5, 6)), keep_view=True)
    assert shown(view) == ("heatmap", [1, 2])
