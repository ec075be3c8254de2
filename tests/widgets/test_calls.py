"""A session's calls are the outermost row of the timeline."""

import pytest

from explorer.errors import InputError
from tests.api.test_calls import branching_session
from tests.support import attending, loops
from tests.widgets.driving import explore, press, slide


def test_sliding_goes_to_the_same_node_in_another_call():
    session = branching_session()
    view = explore(session, {"x": 10})
    assert (view.call, view._timeline.rows[0]["number"]) == (4, 5)
    view.debugger.goto("double")
    slide(view, 0, 0)
    assert view.debugger["twice"] == 2 and view._timeline.bands["-1"]["range"] == "2 … 6"
    slide(view, 0, 1)  # which takes the other branch
    assert view.selected == "double" and view.debugger.inputs["x"] == -1
    slide(view, 0, 3)
    assert view.debugger["twice"] == 6
    press(view, "Continue")
    assert view.debugger["next"] == 5 and session.calls == 4
    slide(view, 0, 4)
    assert view.debugger.inputs == {"total": 5, "x": 10}


def test_calls_come_above_loops_and_follow_python():
    session = loops.doubling().model.session()
    for start in (1, 5):
        session.run({"x": [start, 0], "n": 3})
    view = explore(session.debug(call=0))
    view.debugger.goto("double", 2)
    view.call = 1
    assert [row["iteration"] for row in view._timeline.rows] == [1, 2] and view.debugger["d"][0] == 40
    session.run({"x": [1, 1], "n": 1})
    assert view.call == 1
    session.reset()
    assert view.call == 0 and session.is_next_call(view.debugger)


def test_a_past_call_keeps_its_inputs_on_another_engine_and_in_code():
    view = explore(branching_session().debug(call=2))
    assert view._timeline.rows[0]["number"] == 4  # the widget has no inputs for a next call
    with pytest.raises(InputError, match="Call 2 has been made"):
        view.inputs = {"x": 7}
    with pytest.raises(InputError, match="no call 9"):
        view.call = 9
    view.engine = "onnxruntime"
    assert view.call == 2 and view.debugger.value("next") == -1
    scope = {"model": view.model}
    exec(view.as_python(), scope)
    assert scope["view"].debugger.value("next") == -1


def test_the_inspector_shows_tokens_and_the_top_scores(tmp_path):
    view = explore(attending.session(attending.write(tmp_path)).debug(call=0))
    view.select("softmax")
    assert view._inspector.tensor._view["labels"] == [["cat", "sat", "on"]] * 2
    view.select("head")
    shown, best = view._inspector.tensor._view, view.debugger.value("logits")[0, -1].argmax()
    assert (shown["kind"], shown["index"][1], shown["drawing"]["names"][0]) == ("top", 2, attending.WORDS[best])


def test_a_language_model_opens_on_its_last_call(tmp_path):
    view = explore(attending.session(attending.write(tmp_path)))
    assert (view.call, view._timeline.rows[0]["name"]) == (2, "“mat”")
    view.inputs = view.inputs  # which changes nothing
    assert view.call == 2
