"""A session's calls are the outermost row of the timeline."""

import threading

import pytest

import explorer
from explorer.analysis.calls import values
from explorer.cancellation import check_cancelled
from explorer.errors import InputError
from tests.api.test_calls import branching_session
from tests.support import attending, decoders, loops
from tests.widgets.driving import explore, press, replies, slide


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


@pytest.mark.parametrize("is_generated", [True, False])
def test_the_call_after_a_language_models_last_is_its_next_token(tmp_path, is_generated):
    model = explorer.load(decoders.write_export(tmp_path, model=decoders.cached()))
    if is_generated:
        session = explorer.generate(model, decoders.PROMPT, tokens=1).session
    else:
        session = model.session(feedback=dict(zip(model.outputs[1:], model.inputs[3:], strict=True)))
        session.run(decoders.PROMPT)
    view, expected = explore(session), decoders.reference_ids(decoders.PROMPT_IDS, 3)
    for call, token in enumerate(expected[:2], 1):
        view._worker.call(view._calls.next_call)
        assert (view.call, view.debugger.inputs["input_ids"].tolist(), view.debugger.error) == (call, [[token]], None)
    slide(view, 0, 0)
    session.run(session.next_token_inputs())
    view.call = 3
    assert view.debugger.inputs["input_ids"].tolist() == [[expected[2]]] and not replies(view)


def test_a_language_model_that_is_full_stays_on_its_last_call():
    view = explore(explorer.generate(decoders.uncached(length=4), decoders.PROMPT_IDS, tokens=2).session)
    view._worker.call(view._calls.next_call)
    assert view.call == 1 and "room for only 4 tokens" in replies(view)


def test_the_timeline_alone_has_a_row_of_calls():
    debugger = branching_session().debug(call=0)
    debugger.goto("double")
    timeline = explorer.Timeline(debugger, "twice")
    assert (timeline._timeline.rows[0]["number"], timeline._timeline.bands["-1"]["range"]) == (4, "2 … 6")
    slide(timeline, 0, 3)
    assert (timeline.debugger.call, timeline.debugger["twice"], timeline._timeline.rows[0]["iteration"]) == (3, 6, 3)
    timeline.close()


def test_cancel_stops_the_replay_for_a_band(monkeypatch):
    view, is_replaying = explore(branching_session().debug(call=0)), threading.Event()

    def endless(*_):
        is_replaying.set()
        while True:
            check_cancelled()

    monkeypatch.setattr(values, "occurrences", endless)
    view._worker.submit(lambda: view.debugger.goto("double"))
    assert is_replaying.wait(30)
    view._worker.cancel()
    view._worker.wait()
    assert "-1" not in view._timeline.bands and view.debugger["twice"] == 2
    monkeypatch.undo()
    slide(view, 0, 3)
    assert view._timeline.bands["-1"]["range"] == "2 … 6"
