"""The replay, driven as the browser drives it."""

import pytest

import explorer
from tests.support.corpus import case
from tests.support.models import from_text

WAITING = from_text("g (float[n] x, b) => (z) { [relu] r = Relu(b)  [cat] z = Concat<axis = 0>(x, r) }")


def written(view):
    """The facts on show that differ from the final ones."""
    return {view._graph.outline.items[key].name: text for key, text in view._graph._fact_texts.items()}


def marked(view, style):
    return {view._graph.outline.items[key].name for key in view._graph.marks[style]}


def test_it_starts_knowing_nothing_and_goes_either_way_on_one_layout():
    view = explorer.replay(WAITING)
    picture = view._graph.svg
    assert written(view) == dict.fromkeys("xbrz", "?")
    view.step = -1
    assert view.step == len(WAITING.infer().steps) and written(view) == {} and "Fixed point" in view._caption.html
    view._player.step = 3
    assert view.step == 3 and written(view) == {"b": "?", "r": "float32[...]", "z": "?"}
    assert (marked(view, "current"), marked(view, "read"), marked(view, "lit")) == ({"cat"}, {"x"}, {"relu"})
    assert "backwards" in view._caption.html and "tgx-backward" in view._caption.html
    assert view._graph.svg == picture


def test_a_conflict_shows_only_once_it_is_met():
    view = explorer.replay(case("wrong_transpose").path)
    met = [step.kind for step in view.facts.steps].index("conflict") + 1
    view.step = met - 1
    assert not marked(view, "conflict") and "flag" not in view._graph.svg
    view.step = met
    assert marked(view, "conflict") == {"project"} and "Look first at 'to_channels_last'" in view._caption.html


@pytest.mark.parametrize("name", ["script_nested_loops", "v1_cond_in_loop", "v2_if_case_call", "loop_growing_shape"])
def test_every_step_of_loops_and_branches_shows(name):
    view, badges = explorer.replay(case(name).path), set()
    picture = view._graph.svg
    for _ in view.facts.steps:
        view.step += 1
        badges |= set(view._graph.badges.values())
        assert view._graph.svg == picture
    assert written(view) == {} and ("pass 2" in badges) == ("loop" in name)


def test_scopes_open_only_when_followed_and_then_show_the_facts_so_far():
    view = explorer.replay(case("bert_legacy").path)
    view.step = next(at for at, step in enumerate(view.facts.steps, 1) if "Softmax" in (step.node or ""))
    node = view.facts.steps[view.step - 1].node
    assert marked(view, "current") != {node}
    before = written(view)
    view._player.follows = True
    assert marked(view, "current") == {node}
    assert "?" in {text for name, text in written(view).items() if name not in before}


def test_a_selected_node_links_to_its_steps():
    view = explorer.replay(WAITING)
    view._graph._handle_custom_msg({"action": "select", "key": "n0"}, [])
    assert 'data-key="2"' in view._caption.html and 'data-key="1"' not in view._caption.html
    view._caption._handle_custom_msg({"action": "go", "key": "2"}, [])
    assert view.step == view._player.step == 2


def test_stated_inputs_are_replayed_and_a_step_out_of_range_is_refused():
    view = explorer.replay(WAITING, {"b": "float32[m]"}, assume=["m == 2"])
    assert str(view.facts["z"]) == "float32[n + 2]"
    for wrong in (99, "3", 1.5):
        with pytest.raises(explorer.ExplorerError, match="There is no step"):
            view.step = wrong


def test_names_stay_text():
    view = explorer.replay(from_text('g (float[n] "<img>") => (y) { ["</style><img>"] y = Neg("<img>") }'))
    view.step = 2
    assert "&lt;img&gt;" in view._caption.html and "<img" not in view._caption.html
