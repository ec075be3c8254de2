import ml_dtypes
import numpy as np
import pytest

import explorer
from explorer.views import history, palette, tensors
from explorer.views.history import plot_history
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
def test_any_tensor_can_be_plotted(name):
    explorer.plot(TENSORS[name], title=MARKUP).draw_without_rendering()
    for kind in ("heatmap", "histogram", "line"):
        explorer.plot(TENSORS[name], kind)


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


def test_statistics_are_of_the_finite_elements_and_exact_for_integers():
    found = tensors.statistics(np.array([1, 3, np.nan, -np.inf], ml_dtypes.bfloat16))
    assert found == {"min": 1, "max": 3, "mean": 2, "std": 1, "NaN": 1, "inf": 1}
    assert tensors.statistics(np.array([0, 2**63 - 1]))["max"] == 2**63 - 1


def test_shrinking_hides_no_outlier_and_no_nan():
    matrix = np.full((1001, 703), 5, np.float32)
    matrix[1000, 702], matrix[3, 4], matrix[500, 9], matrix[70, 70] = 9, 1, np.nan, -np.inf
    cells, (down, across) = tensors.shrink(matrix, 64, 64)
    assert max(cells.shape) <= 64
    for row, column in np.argwhere(matrix != 5):
        np.testing.assert_equal(cells[row // down, column // across], matrix[row, column])


def test_signed_data_diverges_from_zero():
    assert tensors.Scale.of(np.array([-1, 4, np.nan])) == (-4, 4, palette.DIVERGING, False)
    assert tensors.Scale.of(np.array([1, 4])) == (1, 4, palette.SEQUENTIAL, False)


def test_an_outlier_does_not_wash_out_the_colours():
    scale = tensors.Scale.of(np.append(np.linspace(-1, 1, 999), 190))
    assert scale.saturates and scale.high == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("name", [name for name, array in TENSORS.items() if tensors.is_numeric(array)])
def test_a_histogram_counts_every_finite_element(name):
    assert tensors.histogram(TENSORS[name])[0].sum() == tensors.finite_part(TENSORS[name]).size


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
