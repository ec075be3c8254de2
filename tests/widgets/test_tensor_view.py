"""The tensor view, driven by the messages that its script sends."""

import gc
import weakref
from unittest import mock

import ipywidgets
import numpy as np
import pytest

import explorer
from explorer.evaluator.readonly import read_only
from explorer.views.tensors import payloads
from tests.views.tensor_kinds import TENSORS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CUBE = np.arange(2 * 30 * 40.0).reshape(2, 30, 40)


def send(view, action, **details):
    view._handle_custom_msg({"action": action, **details}, [])
    return view._view


def cells(view):
    drawing = view._view["drawing"]
    return np.frombuffer(drawing["cells"]["bytes"], drawing["cells"]["dtype"]).reshape(drawing["shape"]).squeeze()


def ends(view):
    return view._view["scale"]["low"], view._view["scale"]["high"]


@pytest.mark.parametrize("name", TENSORS)
def test_any_tensor_shows_in_every_way_offered_on_any_axes(name):
    view = explorer.TensorView(TENSORS[name])
    for kind in view._view.get("kinds", ()):
        assert send(view, "kind", key=kind)["kind"] == kind
        for picker in view._view["pickers"]:
            for axis in picker["options"]:
                assert send(view, "axis", key=picker["place"], axis=axis)["kind"] == kind
    for statistic in view._view.get("statistics", ()):
        if statistic["find"]:
            assert send(view, "find", key=statistic["find"])["pointed"]
    assert view.plot().axes


@pytest.mark.parametrize(("data", "words"), [(None, "empty optional"), ([], "empty sequence"), ({}, "empty map")])
def test_values_without_a_tensor_are_put_in_words(data, words):
    view = explorer.TensorView(CUBE)
    view.show(data)
    assert words in view._view["words"] and view.plot().axes


def test_a_sequence_has_a_slider_for_its_elements_and_a_list_of_numbers_is_a_tensor():
    view = explorer.TensorView([np.ones(2), np.ones((0, 3)), {"a": 0.5}])
    assert "no elements" in send(view, "slide", key=-1, index=1)["words"]
    assert send(view, "slide", key=-1, index=2)["drawing"]["texts"] == [["'a'", "0.5"]]
    assert explorer.TensorView([[1, 2], [3, 4]])._view["type"] == "int64[2, 2]"


def test_the_figure_shows_what_the_view_does():
    view = explorer.TensorView(CUBE, axis_names=["batch", "seq", ""])
    send(view, "slide", key=0, index=1)
    send(view, "axis", key=0, axis=2)
    send(view, "zoom", spans=[[5, 9], [10, 20]])
    np.testing.assert_array_equal(cells(view), CUBE[1, 10:20, 5:9].T)
    axes = view.plot().axes[0]
    np.testing.assert_array_equal(axes.images[0].get_array(), cells(view))
    assert axes.get_xlabel() == "seq   (batch at 1)" and axes.images[0].get_clim() == ends(view)
    same = explorer.TensorView(CUBE, axes=(2, 1), at={0: 1, 2: slice(5, 9), 1: slice(10, 20)})
    np.testing.assert_array_equal(cells(same), cells(view))


def test_choices_outlast_an_iteration_whatever_its_shape_but_not_another_value():
    view = explorer.TensorView(CUBE)
    send(view, "kind", key="line")
    send(view, "slide", key=1, index=25)
    send(view, "zoom", spans=[[30, 40]])
    for other in (CUBE[:, :3, :5], CUBE[0, 0], np.array(1.0), CUBE[:0]):
        view.show(other, afresh=False)
    view.clear()
    view.show(CUBE, afresh=False)
    assert (view._view["kind"], view._view["index"][1], view._view["spans"]) == ("line", 25, [[30, 40]])
    view.show(CUBE)
    assert (view._view["kind"], view._view["index"]) == ("heatmap", [0, 0, 0])


def test_holding_freezes_the_scale_or_asks_once_for_that_of_all_iterations():
    view, extent = explorer.TensorView(CUBE), mock.Mock(return_value=(1, 9000))
    send(view, "hold", on=True)
    view.show(CUBE * 2, afresh=False)
    assert ends(view) == (0, CUBE.max()) and view._view["scale"]["ends"][1].startswith("≥")
    view.show(CUBE * 2, extent=extent)
    assert ends(view) == (0, 2 * CUBE.max()) and not extent.called
    send(view, "hold", on=True)
    view.show(CUBE * 3, afresh=False, extent=extent)
    assert ends(view) == (1, 9000) and extent.call_count == 1


def test_a_move_that_fails_is_still_answered():
    view = explorer.TensorView()
    view.show(CUBE, extent=mock.Mock(side_effect=explorer.ExplorerError("cancelled")))
    serial = view._view["serial"]
    with pytest.raises(explorer.ExplorerError):
        view._move(view._hold, on=True)
    assert view._view["serial"] > serial and not view._view["held"]


def test_a_tensor_is_summarised_once_unless_it_may_have_changed():
    array = CUBE.copy()
    with mock.patch.object(payloads, "Summary", wraps=payloads.Summary) as summary:
        view = explorer.TensorView(array)
        send(view, "slide", key=0, index=1)
        assert summary.call_count == 1
        array += 1
        view.show(array, afresh=False)
        assert ends(view)[0] == 1
        view.show(read_only(array), afresh=False)
        view.show(read_only(array), afresh=False)
        assert summary.call_count <= 3


def test_what_cannot_be_shown_is_refused_and_the_view_keeps_what_it_had():
    view = explorer.TensorView(CUBE)
    with pytest.raises(explorer.ExplorerError, match="neither numbers nor strings"):
        view.show(object())
    assert view._view["type"] == "float64[2, 30, 40]"
    with pytest.raises(explorer.ExplorerError, match="2 names"):
        explorer.TensorView(CUBE, axis_names=["a", "b"])
    with pytest.raises(explorer.ExplorerError, match="nothing to plot"):
        explorer.TensorView().plot()


def test_closing_leaves_no_widget_and_lets_go_of_the_tensor():
    before, array = set(ipywidgets.widgets.widget._instances), CUBE.copy()
    view, held = explorer.TensorView(array), weakref.ref(array)
    view.close()
    del array
    gc.collect()
    assert held() is None and set(ipywidgets.widgets.widget._instances) == before


def statistics(array):
    return {each["name"]: each["text"] for each in explorer.TensorView(array)._view["statistics"]}


def test_statistics_survive_rounding():
    for first in (np.int64(-(2**63)), np.int64(2**62), np.uint64(2**64 - 3)):
        assert statistics(first + np.array([0, 2], first.dtype))["std"] == "1"
    assert statistics(np.full(1000, 0.1))["std"] == "0"
    assert statistics(np.array([1, complex(np.inf, np.nan)]))["NaN"] == "1"


def test_numbers_in_a_narrow_range_get_the_digits_that_tell_them_apart():
    close = np.array([1000.1, 1000.4])
    assert statistics(close) == {"min": "1000.1", "max": "1000.4", "mean": "1000.25", "std": "0.15"}
    view = explorer.TensorView(close)
    assert view._view["drawing"]["texts"] == [["1000.1", "1000.4"]]
    assert send(view, "kind", key="heatmap")["scale"]["ends"] == ["1000.1", "1000.4"]
    assert explorer.TensorView([101, 30521], "heatmap")._view["scale"]["ends"] == ["101", "30521"]


def test_a_sequence_opens_at_its_nan_and_its_slider_is_marked():
    view = explorer.TensorView([np.ones(2), np.array([np.inf]), np.array([1, np.nan]), np.ones(3)])
    assert view._view["element"] == 2 and view._view["sliders"][0]["marks"] == [(1, "inf"), (2, "NaN")]
    assert view.plot().get_suptitle().startswith("element 2: float64[2]")
    assert explorer.TensorView([[1, 2], [3]])._view["sliders"][0]["size"] == 2


def test_a_map_is_not_called_a_tensor_of_strings():
    view = explorer.TensorView({"a": 0.5})
    assert view._view["type"].startswith("map") and view.plot().get_suptitle().startswith("map")


def test_names_are_dropped_when_the_rank_changes():
    view = explorer.TensorView(CUBE, axis_names=["batch", "seq", np.int64(40)])
    assert view._view["axes"][2]["label"] == "axis 2"
    view.show(CUBE[0], afresh=False)
    assert [axis["label"] for axis in view._view["axes"]] == ["axis 0", "axis 1"]


def test_a_zoom_does_not_take_colours_from_an_image():
    view = explorer.TensorView(np.zeros((20, 20, 3), np.uint8), "heatmap", axes=(1, 2))
    send(view, "zoom", spans=[[0, 10], [0, 2]])
    assert send(view, "kind", key="image")["drawing"]["shape"] == (3, 20, 10)


def test_the_figure_has_the_scale_of_the_view_though_its_blocks_differ():
    array = np.random.default_rng(0).standard_normal((700, 700), np.float32)
    array[5, 5] = 100
    view = explorer.TensorView(array)
    assert view.plot().axes[0].images[0].get_clim() == ends(view)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: explorer.TensorView(CUBE, CUBE), "no kind of plot"),
        (lambda: explorer.TensorView(CUBE, layout=3), "`layout`"),
        (lambda: explorer.TensorView(CUBE, scale="12"), "`scale`"),
        (lambda: explorer.TensorView(CUBE, at={0: 0, -3: 1}), "only once"),
        (lambda: explorer.TensorView(np.ma.masked_greater(CUBE, 5)), "masks"),
        (lambda: explorer.TensorView().show(CUBE, extent=(0, 1)), "`extent`"),
    ],
)
def test_a_mistake_is_named(mistake, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        mistake()
