"""`plot` and `TensorView` take labels."""

import numpy as np
import pytest

import explorer
from explorer.errors import InputError
from tests.support import attending

NAMES = ["cat", "$\\bad$", "\n", " "]
SHOWN = ["cat", "$\\bad$", "\\n", "·"]


def ticks(figure):
    figure._repr_png_()
    return [
        [label.get_text() for label in axis.get_ticklabels()] for axis in (figure.axes[0].yaxis, figure.axes[0].xaxis)
    ]


@pytest.mark.parametrize("kind", [None, "table"])
def test_rows_and_columns_have_their_labels(kind):
    figure = explorer.plot(
        np.ones((2, 4, 4)),
        kind,
        axis_roles=["head", "time", "time"],
        labels={1: NAMES, -1: list("abcd")},
        at={2: slice(1, 3)},
    )
    assert ticks(figure) == [SHOWN, ["b", "c"]]


@pytest.mark.parametrize("labels", [NAMES, np.array(NAMES), dict(enumerate(NAMES)), {1: NAMES}])
def test_scores_show_the_greatest_first_and_a_nan_before_them(labels):
    scores = np.array([[-np.inf, 3, np.nan, 7]], np.float32)
    assert ticks(explorer.plot(scores, labels=labels))[0] == SHOWN[2:] + SHOWN[1::-1]


def test_a_tokenizer_names_a_vocabulary(tmp_path):
    tokenizer = explorer.load(attending.write(tmp_path)).tokenizer
    view = explorer.TensorView(-np.arange(30.0).reshape(3, 10), labels=tokenizer)
    assert view._view["drawing"]["names"] == ticks(view.plot())[0] == attending.WORDS[:8]
    view.show(np.ones((3, 10)), afresh=False)
    assert view._view["labels"] == [None, None]


@pytest.mark.parametrize(
    ("labels", "text"),
    [
        (["a"], "size 3, but"),
        ({2: NAMES}, "no axis 2"),
        ("abc", "a list or"),
        (5, "a list or"),
        ({1: "b"}, "keys 0 to 2"),
    ],
)
@pytest.mark.parametrize("show", [explorer.plot, explorer.TensorView])
def test_labels_that_do_not_fit_are_refused(show, labels, text):
    with pytest.raises(InputError, match=text):
        show(np.eye(3), labels=labels)
