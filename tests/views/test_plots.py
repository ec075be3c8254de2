import io

import numpy as np
import pytest
from matplotlib.colors import to_hex, to_rgb
from matplotlib.image import imread

import explorer
from explorer.views import palette
from explorer.views.tensors import history
from explorer.views.tensors.history import plot_history
from explorer.views.tensors.plot_kinds import ROLES
from tests.views.markup_model import MARKUP
from tests.views.tensor_kinds import TENSORS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def legend(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def plotted(values, kind=None):
    figure = plot_history("u", values, [(at,) for at in range(len(values))], kind)
    figure.draw_without_rendering()
    return figure


@pytest.mark.parametrize("name", TENSORS)
def test_any_tensor_can_be_plotted_in_every_way(name):
    explorer.plot(TENSORS[name], title=MARKUP).draw_without_rendering()
    for kind in ROLES:
        figure = explorer.plot(TENSORS[name], kind)
        if name == "widest range":
            figure.draw_without_rendering()


def test_the_plot_suits_the_shape_and_displays_without_pyplot():
    assert explorer.plot(np.zeros((1, 9))).axes[0].lines
    figure = explorer.plot(np.zeros((2, 3, 4, 1)))
    assert figure.axes[0].images[0].get_array().shape == (3, 4)
    assert "axis 0 at 0" in figure.axes[0].get_xlabel()
    assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("bad", [{"a": 1}, None, [np.zeros(2), np.zeros(3)]])
def test_what_is_not_a_tensor_is_refused(bad):
    with pytest.raises(explorer.ExplorerError, match="Give one array"):
        explorer.plot(bad)


def test_an_unknown_kind_lists_the_known():
    with pytest.raises(explorer.ExplorerError, match="'histogram'"):
        explorer.plot([1, 2], "pie")


def test_axes_are_picked_by_number_or_name_and_the_others_stand_where_asked():
    array, names = np.arange(2 * 3 * 4 * 5.0).reshape(2, 3, 4, 5), ["batch", "$head$", "seq", ""]
    axes = explorer.plot(array, axes=(-1, "$head$"), at={"batch": 1, 2: -1}, axis_names=names).axes[0]
    np.testing.assert_array_equal(axes.images[0].get_array(), array[1, :, 3].T)
    assert (axes.get_ylabel(), axes.get_xlabel()) == ("axis 3", "$head$   (batch at 1, seq at 3)")
    line = explorer.plot(array, "line", at={0: 1, 1: 2, 3: 0, 2: slice(1, 3)}).axes[0].lines[0]
    assert (list(line.get_xdata()), list(line.get_ydata())) == ([1, 2], list(array[1, 2, 1:3, 0]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"axes": (0, 0)}, "only once"),
        ({"axes": 7}, "rank 3 has no axis 7"),
        ({"axes": "sq", "axis_names": ["", "seq", ""]}, "Did you mean 'seq'"),
        ({"axes": "n", "axis_names": ["n", "n", ""]}, "all called"),
        ({"axis_names": ["a"]}, "1 name"),
        ({"axis_names": "abc"}, "a name for each axis"),
        ({"kind": "line", "axes": (0, 1)}, "at most"),
        ({"kind": "image", "axes": (0, 1, 2)}, "not 3 or 4"),
        ({"kind": "histogram", "at": {0: 0}}, "whole tensor"),
        ({"at": {0: 2}}, "has size 2"),
        ({"at": {2: slice(0, 4, 2)}}, "no step"),
        ({"at": {0: slice(1)}}, "Choose it in `axes`"),
        ({"at": 3}, "maps axes"),
        ({"axes": (1, 2), "at": {1: 0}}, "is shown"),
        ({"scale": (1, 0)}, "lower first"),
    ],
)
def test_a_choice_that_does_not_fit_is_explained(options, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        explorer.plot(np.zeros((2, 5, 6)), **options)


def test_signed_data_diverges_from_zero_and_a_scale_can_be_given():
    def image(array, **options):
        return explorer.plot(np.array(array), "heatmap", **options).axes[0].images[0]

    assert image([[-1, 4, np.nan]]).get_clim() == (-4, 4)
    assert to_hex(image([[-1, 4]]).cmap(0.0)) == palette.DIVERGING[0]
    assert image([[1, 4]]).get_clim() == (1, 4)
    assert to_hex(image([[1, 4]]).cmap(0.0)) == palette.SEQUENTIAL[0]
    assert image([[1, 4]], scale=(0, 10)).get_clim() == (0, 10)


def test_an_outlier_does_not_wash_out_the_colours_and_is_ringed():
    axes = explorer.plot(np.append(np.linspace(-1, 1, 999), 190).reshape(25, 40)).axes[0]
    assert axes.images[0].get_clim()[1] == pytest.approx(1, abs=0.02)
    assert axes.lines[0].get_xydata().tolist() == [[39, 24]]


@pytest.mark.parametrize("layout", [(0, 1, 2), (2, 0, 1)])
def test_an_image_keeps_its_colours_wherever_its_channels_are(layout):
    photo = TENSORS["photo"]
    shown = explorer.plot(photo.transpose(layout)[np.newaxis]).axes[0].images[0].get_array()
    np.testing.assert_allclose(shown, photo / 255)


def test_a_grid_has_a_tile_for_each_channel():
    maps = TENSORS["feature maps"]
    mosaic = explorer.plot(maps, at={0: 1}).axes[0].images[0].get_array()
    np.testing.assert_array_equal(mosaic[:6, 7:13], maps[1, 1])
    np.testing.assert_array_equal(np.sort(mosaic.compressed()), maps[1].ravel())


def test_a_table_opens_at_the_first_nan():
    array = np.ones((3, 500, 500))
    array[2, 321, 123] = np.nan
    axes = explorer.plot(array, "table").axes[0]
    ((x, y),) = (text.get_position() for text in axes.texts if text.get_text() == "NaN")
    assert (axes.get_yticklabels()[y].get_text(), axes.get_xticklabels()[x].get_text()) == ("321", "123")


@pytest.mark.parametrize("kind", ["heatmap", "line", "histogram", "image", "channels"])
def test_one_nan_among_a_million_colours_some_pixels(kind):
    array = np.zeros((4, 500, 500), np.float32)
    array[3, 77, 401] = np.nan
    figure = explorer.plot(array, kind)
    figure.legends.clear()  # which have that colour too
    if kind == "line":
        figure.axes[0].get_legend().remove()
    pixels = imread(io.BytesIO(figure._repr_png_()))[..., :3]
    assert (np.abs(pixels - to_rgb(palette.NAN)).max(axis=-1) < 0.1).any()


def test_a_history_suits_the_size_of_its_values():
    assert legend(plotted([np.ones(2)] * 3).axes[0]) == ["[0]", "[1]"]
    assert plotted([np.ones(20)] * 3).axes[0].images[0].get_array().shape == (20, 3)
    assert legend(plotted([np.ones(999)] * 3).axes[0]) == ["min to max", "mean"]


def test_a_history_marks_nan():
    axes = plotted([np.array(value) for value in (1.0, 2.0, np.nan)]).axes[0]
    assert legend(axes) == ["NaN"] and list(axes.lines[-1].get_xdata()) == [2]


def test_a_history_shows_a_shape_that_changes():
    _, shapes = plotted([np.ones((1, size)) for size in (3, 4, 5)]).axes
    assert list(shapes.lines[1].get_ydata()) == [3, 4, 5]


@pytest.mark.parametrize("kind", [None, *history.KINDS])
def test_a_history_of_anything_can_be_plotted(kind):
    for values in ([], [None, {"a": 1}, [np.ones(2), np.ones(3)], TENSORS["strings"], TENSORS["all NaN"]]):
        plotted(values, kind)


@pytest.mark.parametrize("kind", ["lines", "band"])
def test_a_history_that_overflows_can_be_drawn(kind):
    figure = plotted([np.full(2, each) for each in (1, -1.7e308, 1.7e308, np.inf)], kind)
    assert figure.axes[0].get_ylabel() == "value / 1e+300"


def test_a_history_names_what_it_draws_and_leaves_nothing_out():
    figure = plotted([np.full((2, 2), 1j)] * 2)
    assert legend(figure.axes[0]) == ["[0, 0]", "[0, 1]", "[1, 0]", "[1, 1]"] and "magnitude" in figure.get_suptitle()
    with pytest.raises(explorer.ExplorerError, match="300 elements are too many"):
        plotted([np.ones(300)], "lines")


def test_subnormals_get_colours_of_their_own():
    image = explorer.plot(np.arange(9).reshape(3, 3) * 5e-324).axes[0].images[0]
    np.testing.assert_allclose(image.norm(image.get_array()).ravel(), np.arange(9) / 8)


def test_a_torch_tensor_may_have_a_gradient_and_low_precision():
    torch = pytest.importorskip("torch")
    figure = explorer.plot(torch.arange(9.0, requires_grad=True).bfloat16())
    assert figure.get_suptitle().startswith("bfloat16[9]") and list(figure.axes[0].lines[0].get_ydata()) == [*range(9)]
